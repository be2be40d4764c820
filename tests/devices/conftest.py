import gc
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import pytest
import torch

from tests.devices.emulation import emulated
from tests.synthetic import KINDS, write_benchmark

REAL = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


def machines(*kinds):
    """Each kind of GPU emulated, and for real where this machine has one. `-k hardware` picks the real ones."""
    for kind in kinds:
        yield pytest.param(
            SimpleNamespace(kind=kind, real=False, present=partial(emulated, kind)), id=f"emulated-{kind}"
        )
        if REAL[kind]:
            yield pytest.param(SimpleNamespace(kind=kind, real=True, present=nullcontext), id=f"hardware-{kind}")


@pytest.fixture(params=list(machines("cuda", "mps")))
def gpu(request):
    """Within `gpu.present()`, the device `gpu.kind` can be used."""
    return request.param


@pytest.fixture(params=list(machines("cuda")))
def cuda(request):
    return request.param


@pytest.fixture(scope="session")
def least(tmp_path_factory):
    """The smallest run with a short last batch and more than one earlier task."""
    data = write_benchmark(tmp_path_factory.mktemp("data") / "least", KINDS[:3], train=12, test=4, size=16)
    small = {"epochs": 1, "batch_size": 8, "fisher_images": 2, "eval_images": 2, "eval_every": 100}
    return {"data": str(data), "model": "small_cnn", "learning_rate": 1e-3, **small}


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Each run begins with a full collection, which would take longer than these runs do."""
    import clofai_core.training.gradient_learner  # noqa: F401

    gc.freeze()
    yield
    gc.unfreeze()
