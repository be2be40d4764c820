"""Choosing the device that computes, and setting it up."""

import ctypes
import os
import platform

import torch

from clofai_core.errors import ClofaiError


def resolve_device(name: str) -> torch.device:
    """`auto` takes CUDA, then Apple's MPS, then the CPU. Any other choice is met or refused."""
    usable = ["cpu"]
    if torch.backends.mps.is_available():
        usable.insert(0, "mps")
    if torch.cuda.is_available():
        usable[:0] = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    wanted = {"auto": usable[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in usable:
        raise ClofaiError(f"Device {name!r} is not available; this machine has {', '.join(usable)}.")
    return torch.device(wanted)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} (CUDA)"
    if device.type == "mps":
        return "Apple GPU (MPS)"
    return f"CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"


def prepare_device(device: torch.device) -> None:
    """Set this process up for repeatable, fast training on `device`."""
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False
    elif platform.libc_ver()[0] == "glibc":
        # glibc hands large blocks back to the kernel, so each step would page-fault its activations in anew.
        trim_threshold, mmap_max = -1, -4  # from <malloc.h>
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)


def use_one_thread() -> None:
    """For short jobs beside a training run: a team of threads would keep waiting for the busy cores."""
    import numba

    torch.set_num_threads(1)
    numba.set_num_threads(1)
