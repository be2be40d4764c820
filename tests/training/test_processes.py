"""Real worker and command processes: queued, stopped and killed."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.processes import CLOFAI
from clofai_core import api
from clofai_core.errors import ClofaiError
from clofai_core.jobs import queue
from clofai_core.runs.store import find_run, list_runs
from tests.waiting import KILLS, until, until_a_random_moment


def test_runs_queue_stop_resume_and_delete(quick, run):
    endless = quick | {"epochs": 10_000}
    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(lambda _: find_run(api.start(**endless)), range(4)))
    second, third = (find_run(api.submit(**quick)) for _ in range(2))
    until(lambda: first.log.exists())
    assert [r.state().status for r in (first, second, third)] == ["running", "queued", "queued"]
    with pytest.raises(ClofaiError, match="already running"):
        api.resume(first)
    third.stop()
    assert third.state().status == "stopped"
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(api.delete, [first] * 2))
    until(lambda: second.state().status == "finished")
    assert not first.folder.exists() and not third.log.exists()
    queue.enqueue(third)
    until(lambda: third.state().status == "finished")
    assert api.result(third)["accuracy"] == api.result(second)["accuracy"] == api.result(run)["accuracy"]


def test_a_worker_finishes_its_queue_and_ends_once_its_parent_is_gone(quick):
    script = f"from clofai_core import api; api.submit(**{quick!r})"
    subprocess.run([sys.executable, "-c", script], check=True)
    until(lambda: list_runs()[0].state().status == "finished")
    until(lambda: not queue.is_locked(queue.worker_lock("cpu")), 10)


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_kill_at_any_moment_loses_no_finished_task(quick, stored_runs, seed):
    settings = quick | {"strategy": ("gem", "ewc", "si", "der", "replay")[seed % 5], "epochs": 6}
    whole = stored_runs(**settings)
    if seed % 2:
        api.submit(**settings)
        (process,) = queue._workers.values()
    else:
        options = [f"--set={key}={value}" for key, value in settings.items()]
        process = subprocess.Popen([*CLOFAI, "train", *options])
    until(lambda: len(list_runs()) == 2)
    (victim,) = (run for run in list_runs() if run != whole)
    until_a_random_moment(victim, whole, seed)
    process.kill()
    process.wait()
    assert victim.state().status == "interrupted" or len(victim.stages()) == 3  # the kill may come too late
    assert api.resume(victim)["accuracy"] == api.result(whole)["accuracy"]
    assert victim.weights(2).read_bytes() == whole.weights(2).read_bytes()
