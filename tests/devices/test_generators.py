import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from clofai_core import api
from clofai_core.devices import resolve_device
from clofai_core.generators import ddim, loop
from clofai_core.generators.fakes import make_fakes
from clofai_core.generators.pipeline import load_pipeline, sample_pipeline
from clofai_core.generators.registry import FAMILIES
from tests.generators.conftest import pipeline_folder  # noqa: F401 (a fixture)
from tests.synthetic import pictures

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def two_small_steps(monkeypatch):
    """A second passes with each step, and the CPU computes in float32 as the emulated GPU does."""
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(loop.Job, "batch", lambda job, count, batch=loop.Job.batch: batch(job, 2))
    monkeypatch.setattr(ddim, "SAMPLING_STEPS", 2)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)


def assert_like_the_cpus(gpu, draw):
    with gpu.present():
        fakes = draw(resolve_device(gpu.kind))
    assert (fakes.shape, fakes.dtype) == ((2, 32, 32, 3), np.uint8) and fakes.std() > 0
    if not gpu.real:  # hardware has random streams of its own
        np.testing.assert_allclose(fakes.astype(int), draw(CPU), atol=1)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_trains_and_draws_on_a_gpu(gpu, name):
    reals = pictures("real", 4, 0)
    assert_like_the_cpus(gpu, lambda device: make_fakes(name, reals, 2, seconds=2, seed=0, device=device))


def test_a_pipeline_is_sampled_on_a_gpu(gpu, pipeline_folder):  # noqa: F811
    def draw(device):
        return sample_pipeline(load_pipeline(str(pipeline_folder)), 2, size=32, seconds=1e-9, seed=0, device=device)[0]

    assert_like_the_cpus(gpu, draw)


def test_a_benchmark_is_built_and_ordered_on_a_gpu(gpu, tmp_path):
    (tmp_path / "reals").mkdir()
    for number, pixels in enumerate(pictures("real", 40, 0)):
        Image.fromarray(pixels).save(tmp_path / "reals" / f"{number}.png")
    with gpu.present():
        build = api.build_data(
            tmp_path / "reals", tmp_path / "out", generators=["vae", "gan"], per_class=5, seconds=1, order=True
        )
    assert {task.generator for task in build.tasks} == {"vae", "gan"}
    assert build.tasks[0].accuracy >= build.tasks[1].accuracy
