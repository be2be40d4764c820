"""Cut many small images out of one photograph."""

import numpy as np
from PIL import Image

LARGEST_ZOOM = 16  # a photograph is first reduced to at most this many crop sides
SMALLEST_SHARE = 0.2  # of the photograph's short side
FLAT_CONTRAST = 12.0  # the standard deviation of grey levels below which a crop shows nothing
TRIES_PER_CROP = 4


def cut_crops(photo: Image.Image, size: int, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Up to `count` uint8 [size, size, 3] squares at random places and scales, none enlarged or flat."""
    if min(photo.size) < size:
        return []
    photo = photo.reduce(max(1, min(photo.size) // (LARGEST_ZOOM * size)))
    short = min(photo.size)
    smallest = max(size, SMALLEST_SHARE * short)
    crops: list[np.ndarray] = []
    for _ in range(count * TRIES_PER_CROP):
        side = int(smallest * (short / smallest) ** rng.random())
        left, top = (int(rng.integers(extent - side + 1)) for extent in photo.size)
        crop = photo.resize((size, size), Image.Resampling.BICUBIC, box=(left, top, left + side, top + side))
        if np.asarray(crop.convert("L")).std() >= FLAT_CONTRAST:
            crops.append(np.asarray(crop))
            if len(crops) == count:
                break
    return crops
