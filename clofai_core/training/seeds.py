"""Each stage draws from its own random streams, so that a resumed run needs no stored generator."""

from contextlib import AbstractContextManager
from zlib import crc32

import numpy as np

from clofai_core.randomness import drawing_from


def derive(seed: int, stage: int, purpose: str) -> int:
    return int(np.random.SeedSequence([seed, stage, crc32(purpose.encode())]).generate_state(1)[0])


def seeded(seed: int, stage: int, purpose: str) -> AbstractContextManager[None]:
    """Lends the global generators to one purpose of one stage, and then puts them back as they were."""
    return drawing_from(derive(seed, stage, purpose))


def balanced_sample(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` indices, in rising order, half from each class. Uses no shared random stream."""
    random = np.random.default_rng(seed)
    halves = ((count + 1) // 2, count // 2)
    picks = [random.permutation(np.flatnonzero(labels == label))[:n] for label, n in enumerate(halves)]
    return np.sort(np.concatenate(picks))
