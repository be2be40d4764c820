import os

import pytest
import torch

from clofai_core import api
from clofai_core.devices import describe_device, resolve_device
from clofai_core.errors import ClofaiError
from clofai_core.jobs import worker
from clofai_core.runs.store import list_runs
from tests.devices.emulation import emulated

ADVICE = "\nCUDA kernel errors might be asynchronously reported at some other API call"
NO_KERNEL = torch.AcceleratorError(f"CUDA error: no kernel image is available for execution on the device{ADVICE}")
BUSY = torch.AcceleratorError(f"CUDA error: CUDA-capable device(s) is/are busy or unavailable{ADVICE}")


def failing(error, operation=None, times=None):
    """For `on_launch`: raises at every operation, or at one, for ever or a number of times."""
    raised = []

    def on_launch(name):
        if operation in (None, name) and len(raised) != times:
            raised.append(name)
            raise error

    return on_launch


def test_auto_takes_a_gpu_that_works(gpu):
    with gpu.present():
        device = resolve_device("auto")
        assert device.type == gpu.kind
        assert describe_device(device, "auto").endswith(f"({gpu.kind.upper()})")


@pytest.mark.parametrize(("error", "reason"), [(NO_KERNEL, "has no kernels for it"), (BUSY, "busy or unavailable")])
def test_auto_passes_over_a_gpu_that_cannot_run_and_the_run_says_why(least, error, reason):
    with emulated(on_launch=failing(error)):
        device = api.train(**least, tasks="1")["device"]
        with pytest.raises(ClofaiError, match=f"'cuda' cannot be used.*{reason}"):
            api.train(**least, device="cuda")
        assert ";" not in api.train(**least, tasks="1", device="cpu")["device"]
    assert device.startswith("CPU") and "passed over cuda:0" in device and reason in device and "\n" not in device
    assert len(list_runs()) == 2


def test_auto_goes_on_to_the_next_gpu():
    with emulated(on_launch=failing(BUSY, times=1)), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "device_count", lambda: 2)
        assert resolve_device("auto") == torch.device("cuda:1")


def test_auto_says_when_the_driver_lists_a_gpu_that_cuda_cannot_start():
    with emulated(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        assert "needs a driver for CUDA" in describe_device(resolve_device("auto"), "auto")
        with pytest.raises(ClofaiError, match="needs a driver for CUDA"):
            resolve_device("cuda")


@pytest.mark.parametrize(
    ("kind", "error", "explanation"),
    [
        (
            "mps",
            RuntimeError("MPS backend out of memory (MPS allocated: 8.91 GiB, max allowed: 9.07 GiB)."),
            "Out of memory",
        ),
        ("mps", RuntimeError("Invalid buffer size: 14.20 GiB"), "Out of memory"),
        ("cuda", torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), "Out of memory"),
        ("cuda", RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"), "Out of memory"),
        ("cuda", NO_KERNEL, "has no kernels for it"),
        (
            "cuda",
            torch.AcceleratorError(f"CUDA error: unspecified launch failure{ADVICE}"),
            r"launch failure\).*resume",
        ),
    ],
)
def test_a_gpus_failure_is_explained(least, kind, error, explanation):
    with emulated(kind, on_launch=failing(error, "conv2d")), pytest.raises(ClofaiError, match=explanation) as failure:
        api.train(**least)
    assert list_runs()[0].state().message == str(failure.value)


def test_every_kernel_of_a_run_is_deterministic_and_cublas_finds_its_workspace(least, monkeypatch):
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    seen = set()

    def settings():
        workspace = os.environ.get("CUBLAS_WORKSPACE_CONFIG")
        return torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark, workspace

    with emulated(on_launch=lambda name: name in ("linear", "conv2d", "matmul") and seen.add(settings())):
        worker.warm_up("auto")
        api.train(**least, tasks="1")
    assert seen == {(True, False, ":4096:8")}
    assert settings() == (False, True, None)


@pytest.fixture
def queued(least, monkeypatch):
    """Queues a run for a worker that the test itself is."""
    monkeypatch.setattr("clofai_core.jobs.queue.ensure_worker", lambda device: None)
    monkeypatch.setattr(worker, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(worker, "IDLE_SECONDS", 0)
    return lambda: api.submit(**least, tasks="1")


def test_a_worker_whose_warm_up_fails_still_serves(queued, monkeypatch):
    def warm_up(device):
        queued()
        raise NO_KERNEL

    monkeypatch.setattr(worker, "warm_up", warm_up)
    worker.serve("auto", os.getpid())
    assert list_runs()[0].state().status == "finished"


def test_after_a_gpu_fails_the_next_run_gets_a_new_process(queued):
    """An error in a kernel spoils CUDA for the rest of its process."""
    first, second = queued(), queued()
    with emulated(on_launch=failing(torch.AcceleratorError("CUDA error: unspecified launch failure"), "conv2d")):
        assert worker.serve("auto", os.getpid()) is True
    assert [api.result(run)["status"] for run in (first, second)] == ["failed", "queued"]
