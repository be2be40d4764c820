"""The process's global random generators: torch's on each device, NumPy's and Python's."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

from clofai_core.devices import PROCESS


@contextmanager
def forked() -> Iterator[None]:
    """Whatever the block draws, the generators end as they began. Other threads that fork them wait."""
    with PROCESS, ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        for generator in _torch_generators():
            stack.callback(generator.set_state, generator.get_state())
        if torch.backends.mps.is_available():
            stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        yield


@contextmanager
def drawing_from(seed: int) -> Iterator[None]:
    """Forks the generators and seeds them. Choose the device first: that starts CUDA, and makes its generators."""
    with forked():
        random.seed(seed)
        np.random.seed(seed % 2**32)
        for generator in _torch_generators():  # torch.manual_seed would leave a seed queued for when CUDA starts
            generator.manual_seed(seed)
        if torch.backends.mps.is_available():
            torch.mps.manual_seed(seed)
        yield


def _torch_generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]
