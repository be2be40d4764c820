"""A run and a benchmark stored in format 1. These files never change, and must always open."""

import shutil
from pathlib import Path

import pytest

from clofai_core import api
from clofai_core.analysis.export import FORMATS
from clofai_core.data.sources import load_benchmark

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


def test_the_benchmark_opens():
    benchmark = load_benchmark(FIXTURES / "benchmark")
    assert (benchmark.fingerprint, benchmark.size) == ("b09657fb0497", 16)


def test_the_run_opens_scores_exports_and_goes_on(home):
    shutil.copytree(FIXTURES / "run", home / "runs" / "stored")
    result = api.result("stored")
    assert (result["status"], result["accuracy"]) == ("finished", [[0.5, 0.5], [0.5, 1.0]])
    image = load_benchmark(FIXTURES / "benchmark").tasks[0].test.images[0]
    assert api.score("stored", image)[0].p_fake == pytest.approx(0.001723, abs=1e-4)
    assert all(api.export("stored", kind) for kind in FORMATS)
    assert len(api.resume("stored", data=FIXTURES / "benchmark", tasks="1,2,3")["accuracy"]) == 3
