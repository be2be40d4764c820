import json
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from clofai_core import api
from clofai_core.errors import ClofaiError
from clofai_core.runs.store import find_run, list_runs
from tests.synthetic import pictures


def kill(node):
    with suppress(psutil.NoSuchProcess):
        for process in [*node.children(recursive=True), node]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    node.wait()


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    nodes = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, for Ray's socket paths
        monkeypatch.setenv("TMPDIR", folder)
        try:
            for role in (["head"], []):
                command = [sys.executable, Path(__file__).with_name("ray_node.py"), folder, port, *role]
                nodes.append(psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
                assert "ready\n" in nodes[-1].stdout
            yield f"127.0.0.1:{port}", nodes[1]
        finally:
            for node in nodes:
                kill(node)


def test_a_sweep_outlives_a_node_and_gives_the_local_results(cluster, quick):
    address, second_node = cluster
    command = [sys.executable, "-m", "clofai_core", "sweep", "--json", "--strategy=replay", "--seeds=2"]
    command += [f"--set={key}={value}" for key, value in (quick | {"epochs": 60, "eval_every": 0}).items()]
    sweep = subprocess.Popen([*command, "--ray", address], stdout=subprocess.PIPE)
    try:
        deadline = time.monotonic() + 120
        while [run.state().status == "running" and bool(run.stages()) for run in list_runs()] != [True, True]:
            assert time.monotonic() < deadline and sweep.poll() is None
            time.sleep(0.05)
        kill(second_node)
        results = json.loads(sweep.communicate(timeout=180)[0])
    finally:
        sweep.kill()
    runs = [find_run(result["run"]) for result in results]
    assert [result["status"] for result in results] == ["finished"] * 2
    assert sorted(sum(event["kind"] == "start" for event in run.events()) for run in runs) == [1, 2]
    remote = [run.weights(2).read_bytes() for run in runs]
    assert api.score(runs[0], pictures("real", 1, 0))[0].verdict  # every file that scoring needs has come back
    plan = api.plan_sweep(**quick | {"epochs": 60, "eval_every": 0}, strategy="replay", seeds=2)
    assert api.find_sweep(plan) == [run.id for run in runs]  # and so has the record of the code that they ran
    for run in runs:
        run.delete()
    local = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert [find_run(result["run"]).weights(2).read_bytes() for result in local] == remote


def test_no_cluster_is_ever_started(quick):
    with pytest.raises(ClofaiError, match="HOST:PORT"):
        api.sweep(**quick, ray="local")
