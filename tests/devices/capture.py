"""CUDA graphs without CUDA: a tape of operations, replayed on the same memory with none of the model's Python."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.devices.placement import tensors


class Graph(TorchDispatchMode):
    """Stands in for `torch.cuda.CUDAGraph`. An aborted capture leaves behind what it does in torch 2.11."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu, self.tape, self.aborted = gpu, [], False

    def capture_begin(self, pool=None, **options):
        assert self.gpu.stream is not None, "CUDA graphs must be captured on a non-default stream."
        self.gpu.capture, self.gpu.generator.capturing = self, True
        self.gpu.pools.add(pool)
        self.gpu.filling_pools.add(pool)
        self.pool = pool
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)
        self.gpu.capture = None
        if self.aborted:
            raise torch.AcceleratorError("CUDA error: operation failed due to a previous error during capture")
        self.gpu.generator.capturing = False
        self.gpu.filling_pools.remove(self.pool)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            self.gpu.wait_for_the_host(operation)
        result = operation(*args, **kwargs or {})
        if not operation.is_view:
            self.tape.append((operation, args, kwargs or {}, tensors(result)))
        return result

    def replay(self):
        self.gpu.replays += 1
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for operation, args, kwargs, outputs in self.tape:
                for output, value in zip(outputs, tensors(operation(*args, **kwargs)), strict=True):
                    if output is not value:
                        output.data.copy_(value)

    def reset(self):
        self.tape = []

    def __del__(self):
        if self.gpu.capture and self.tape:  # destroying one graph aborts the capture of another
            self.gpu.capture.aborted = True
