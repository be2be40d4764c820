"""An emulated GPU, under which the CUDA and MPS branches run on a CPU. It says nothing of real kernels or memory.

The device draws from the CPU's random stream and computes with its kernels, so a right result equals the CPU's.
"""

import itertools
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch._dynamo  # inspects the functions that are replaced below, so it must not load after them
from torch.nn.utils import clip_grad

from tests.devices.capture import Graph
from tests.devices.placement import Placement, on_gpu, tensors


class DeviceGenerator:
    """Keeps a state, so that tests see whether it is seeded and restored."""

    def __init__(self):
        self.state, self.capturing = 0, False

    def get_state(self):
        assert not self.capturing, "The generator believes that a capture is running."
        return self.state

    def set_state(self, state):
        assert not self.capturing, "The generator believes that a capture is running."
        self.state = state

    manual_seed = set_state
    clone_state = get_state

    def graphsafe_set_state(self, state):
        self.state, self.capturing = state, False


class Gpu:
    """What the device is doing and has done. `on_launch` is called with each operation's name, and may raise."""

    def __init__(self, kind, memory, on_launch):
        self.device, self.memory = torch.device(kind, 0), memory
        self.on_launch, self.generator = on_launch, DeviceGenerator()
        self.stream = self.capture = None
        self.pools, self.filling_pools = set(), set()
        self.launches = self.replays = 0

    def launch(self, name):
        self.launches += 1
        self.on_launch(name)

    def wait_for_the_host(self, cause):
        if self.capture:
            self.capture.aborted = True
            raise torch.AcceleratorError(f"CUDA error: operation not permitted when stream is capturing: {cause}")

    def stop_filling(self, index, pool):
        if pool not in self.filling_pools:
            raise RuntimeError("endAllocatePool: not currently recording to mempool_id")
        self.filling_pools.remove(pool)


class OnStream:
    """Stands in for `torch.cuda.stream`. Unlike a generator's, its exit runs only if it is called."""

    def __init__(self, gpu, stream):
        self.gpu, self.stream = gpu, stream

    def __enter__(self):
        self.before, self.gpu.stream = self.gpu.stream, self.stream

    def __exit__(self, *error):
        self.gpu.stream = self.before


@contextmanager
def emulated(kind="cuda", *, memory=2**33, on_launch=lambda name: None):
    """For the block, and in this thread, the machine has one GPU of `kind`: "cuda" or "mps"."""
    gpu = Gpu(kind, memory, on_launch)
    with ExitStack() as stack:
        for target, value in (_common(gpu) | (_cuda(gpu) if kind == "cuda" else _mps(gpu))).items():
            stack.enter_context(patch(f"torch.{target}", value, create=True))
        stack.enter_context(Placement(gpu))
        yield gpu
    assert gpu.stream is None and not gpu.filling_pools and not gpu.generator.capturing, "A capture was left open."


def _nothing(*args, **kwargs):
    return None


def _common(gpu):
    def grouped(lists, *args, group=clip_grad._group_tensors_by_device_and_dtype):
        """torch groups tensors in C++, where they are on the CPU."""
        placed = all(map(on_gpu, tensors(lists)))
        return {(gpu.device if placed else at, dtype): found for (at, dtype), found in group(lists, *args).items()}

    is_cuda = gpu.device.type == "cuda"
    return {
        "cuda.is_available": lambda: is_cuda,
        "cuda.device_count": lambda: int(is_cuda),
        "backends.mps.is_available": lambda: not is_cuda,
        "accelerator.current_accelerator": _nothing,
        "nn.utils.clip_grad._group_tensors_by_device_and_dtype": grouped,
    }


def _cuda(gpu):
    handles = itertools.count(1)
    return {
        "cuda.get_device_name": lambda device=None: "Emulated GPU",
        "cuda.get_device_properties": lambda device: SimpleNamespace(total_memory=gpu.memory),
        "cuda.mem_get_info": lambda device=None: (gpu.memory, gpu.memory),
        "cuda.is_bf16_supported": lambda **options: False,
        "cuda.default_generators": (gpu.generator,),
        "cuda.device": nullcontext,
        "cuda.synchronize": lambda device=None: gpu.wait_for_the_host("synchronize"),
        "cuda.empty_cache": _nothing,
        "cuda.Stream": lambda device=None: object(),
        "cuda.stream": lambda stream: OnStream(gpu, stream),
        "cuda.current_stream": lambda device=None: gpu.stream,
        "cuda.is_current_stream_capturing": lambda: gpu.capture is not None,
        "cuda.CUDAGraph": lambda: Graph(gpu),
        "cuda.graph_pool_handle": lambda: (0, next(handles)),
        "_C._host_emptyCache": _nothing,
        "_C._cuda_endAllocateToPool": gpu.stop_filling,
        "_C._cuda_releasePool": _nothing,
    }


def _mps(gpu):
    def adam(self, *args, start=torch.optim.Adam.__init__, **options):
        """The fused kernel, as on the CPU, since the other rounds differently."""
        start(self, *args, **options | {"fused": True})

    return {
        "optim.Adam.__init__": adam,
        "mps.get_rng_state": gpu.generator.get_state,
        "mps.set_rng_state": gpu.generator.set_state,
        "mps.manual_seed": gpu.generator.manual_seed,
        "mps.recommended_max_memory": lambda: gpu.memory,
        "mps.synchronize": _nothing,
        "backends.mps.is_macos_or_newer": lambda *version: True,
    }
