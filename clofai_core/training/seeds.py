"""Each stage draws from its own random streams, so that a resumed run needs no stored generator."""

from collections.abc import Iterator
from contextlib import contextmanager
from zlib import crc32

import numpy as np
import torch


def derive(seed: int, stage: int, purpose: str) -> int:
    return int(np.random.SeedSequence([seed, stage, crc32(purpose.encode())]).generate_state(1)[0])


@contextmanager
def seeded(seed: int, stage: int, purpose: str) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.manual_seed(derive(seed, stage, purpose))
        yield


def balanced_sample(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` indices, in rising order, half from each class. Uses no shared random stream."""
    random = np.random.default_rng(seed)
    halves = ((count + 1) // 2, count // 2)
    picks = [random.permutation(np.flatnonzero(labels == label))[:n] for label, n in enumerate(halves)]
    return np.sort(np.concatenate(picks))
