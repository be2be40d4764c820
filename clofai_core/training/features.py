"""A frozen network's features of a split's images: from the cache, and computed where they are not there yet."""

import math
import time
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from clofai_core.data.benchmark import Split
from clofai_core.detector.backbones.cache import FeatureCache
from clofai_core.detector.network import Network
from clofai_core.heartbeat import beat

CHUNK_BYTES = 2**26  # of pixels that are in memory at once


def chunks(split: Split, count: int, size: int = CHUNK_BYTES) -> list[slice]:
    """Divides `count` of a split's images into parts of at most `size` bytes."""
    step = max(1, size // split.images[0].nbytes)
    return [slice(start, start + step) for start in range(0, count, step)]


class Features:
    """Use it only once the backbone has been prepared, or loaded."""

    def __init__(self, model: Network) -> None:
        self.model = model

    @cached_property
    def _cache(self) -> FeatureCache:
        backbone = self.model.backbone
        return FeatureCache(f"{backbone.identity()} {self.model.device.type}", backbone.width)

    def of(self, split: Split, rows: np.ndarray) -> Tensor:
        """float32 [rows, D], on the CPU. What is computed is stored as it comes, so a stop loses little."""
        keys = [bytes(key) for key in split.keys[rows]]
        features, missing = self._cache.read(keys)
        start = time.monotonic()
        for part in chunks(split, len(missing), 2**22):
            if (spent := time.monotonic() - start) > 2:
                left = spent / part.start * (len(missing) - part.start)
                beat(
                    f"Computing features, about {math.ceil(left / 60)} min left in this task", part.start / len(missing)
                )
            features[missing[part]] = self.model.encode(torch.from_numpy(split.take(rows[missing[part]]))).numpy()
            self._cache.write([keys[row] for row in missing[part]], features[missing[part]])
        return torch.from_numpy(features)
