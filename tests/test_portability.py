"""What Windows and macOS do differently, as far as it can be brought about anywhere."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import CLOFAI
from clofai_core import api
from clofai_core.data.images import encode
from tests.synthetic import pictures

THREADS = """
from concurrent.futures import ThreadPoolExecutor
import torch
from clofai_core.detector.building import Design, build_network

model, images = build_network(Design("efficientnet_b0"), pretrained=False).eval(), torch.rand(32, 32, 32, 3)
results = list(ThreadPoolExecutor(3).map(model.logits_of, [images] * 30))
assert all(torch.equal(result, results[0]) for result in results)
"""


def test_training_waits_for_a_reader_that_blocks_a_rename(quick, monkeypatch):
    replace, denied = Path.replace, set()

    def as_on_windows(draft, target):
        if draft not in denied:
            denied.add(draft)
            raise PermissionError(13, "The file is being used by another process")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert api.train(**quick)["status"] == "finished" and denied


def test_output_survives_a_pipe_that_has_no_greek():
    done = subprocess.run([*CLOFAI, "settings"], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and b"ewc_lambda" in done.stdout


def test_threads_share_a_model_without_openmp():
    subprocess.run([sys.executable, "-c", THREADS], env=os.environ | {"NUMBA_THREADING_LAYER": "workqueue"}, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_a_name_that_is_not_unicode_leaves_the_run_readable(quick, tmp_path):
    task = tmp_path / "data" / os.fsdecode("café".encode("latin-1"))
    for kind in ("real", "fake"):
        (task / kind).mkdir(parents=True)
        for number, pixels in enumerate(pictures("real", 10, len(kind) + (kind == "fake"))):
            (task / kind / f"{number}.png").write_bytes(encode(pixels))
    result = api.train(**quick | {"data": task})
    assert (result["status"], result["tasks"]) == ("finished", ["caf?"])
