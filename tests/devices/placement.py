"""CPU tensors that behave as if they were on a GPU: their storage is marked, and the device's rules are enforced."""

from contextlib import nullcontext

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
BOOKKEEPING = {"__set__", "_parse_to", "_has_compatible_shallow_copy_type", "untyped_storage"}
READ_BY_THE_HOST = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__"}
NOT_ON_MPS = {
    "cholesky_solve",
    *(f"linalg_{name}" for name in ("eig", "eigh", "eigvalsh", "lstsq", "qr")),
}  # torch 2.11


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def on_gpu(tensor):
    return getattr(_storage(tensor), "on_gpu", False)


def mark(tree):
    for tensor in tensors(tree):
        _storage(tensor).on_gpu = True
    return tree


def _storage(tensor):
    return torch.func.debug_unwrap(tensor).untyped_storage()  # vmap's wrappers have none of their own


class Placement(TorchFunctionMode):
    """Sees every call of torch in this thread, runs it on the CPU, and decides where its result lies."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name in BOOKKEEPING:
            return function(*args, **kwargs)
        given = tensors((args, kwargs))
        there = [on_gpu(tensor) for tensor in given]
        if name == "__get__":
            return self._attribute(function, args[0]) if there[0] else function(*args)
        if name in ("to", "cpu"):
            return self._move(name, *args, **kwargs)
        lands_there = there[0] if name == "copy_" else any(there)
        if kwargs.get("device") is not None:
            lands_there, kwargs["device"] = torch.device(kwargs["device"]) != CPU, CPU
        if not (lands_there or any(there)):
            with _disable_current_modes() if self.gpu.capture else nullcontext():  # a graph records no host work
                return function(*args, **kwargs)
        self._check(name, given, there, kwargs)
        result = function(*args, **kwargs)
        return self._place(result, name) if lands_there else result

    def _attribute(self, getter, tensor):
        facts = {"device": self.gpu.device, "is_cpu": False, f"is_{self.gpu.device.type}": True}
        name = getter.__self__.__name__
        return facts[name] if name in facts else mark(getter(tensor))

    def _move(self, name, source, *args, copy=False, memory_format=torch.preserve_format, **kwargs):
        target, dtype, non_blocking, _ = (CPU, None, False, None) if name == "cpu" else self._parse(args, kwargs)
        lands_there = on_gpu(source) if target is None else target != CPU
        crosses = lands_there != on_gpu(source)
        if crosses:
            self.gpu.wait_for_the_host("a copy between the host and the device")
            if non_blocking and (self.gpu.device.type == "mps" or not lands_there):
                raise AssertionError("This copy may still be running when its host memory is next used.")
        result = source.to(dtype or source.dtype, copy=copy or crosses, memory_format=memory_format)
        return self._place(result, name) if lands_there else result

    def _parse(self, args, kwargs):
        target, *rest = torch._C._nn._parse_to(*args, **kwargs)
        return self.gpu.device if any(map(on_gpu, tensors(args))) else target, *rest

    def _check(self, name, given, there, kwargs):
        if name in ("numpy", "__array__"):
            raise TypeError(f"can't convert {self.gpu.device} device type tensor to numpy")
        if name in NOT_ON_MPS and self.gpu.device.type == "mps":
            raise NotImplementedError(f"The operator {name} is not currently implemented for the MPS device.")
        if name in READ_BY_THE_HOST:
            self.gpu.wait_for_the_host(name)
        if (generator := kwargs.get("generator")) and generator.device == CPU:
            raise RuntimeError(f"Expected a '{self.gpu.device.type}' device type for generator but found 'cpu'")
        indexes_the_device = name in ("__getitem__", "__setitem__") and there[0]
        if any(there) and not indexes_the_device and name != "copy_":
            # A scalar on the host may join in, unless it is what is written to.
            writes_first = name.endswith("_") and not name.startswith("_")
            strays = [tensor for tensor, placed in zip(given, there, strict=True) if not placed]
            if any(tensor.ndim or (writes_first and tensor is given[0]) for tensor in strays):
                raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")

    def _place(self, result, name):
        self.gpu.launch(name)
        if self.gpu.device.type == "mps" and any(tensor.dtype == torch.float64 for tensor in tensors(result)):
            raise TypeError(f"The MPS framework doesn't support float64, in {name}")
        return mark(result)
