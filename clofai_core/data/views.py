"""From an image file to the square that a model sees. Training and scoring both come through here.

There are three fits. `resize` scales the central square, and `crop` cuts from the middle at native resolution.
`shrink` is `resize`, but has the JPEG decoder leave out the detail of a large photo that scaling would discard.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from clofai_core.data import images
from clofai_core.data.distortions import degrade
from clofai_core.data.files import File

REDUCED_SIDE = 720  # an image is halved only while its short side stays this long: about 3 times the largest view
LONGEST_COPY = 16_384  # pixels; JPEG cannot hold the longest panoramas


def open_for(source: Path | File, fit: str) -> Image.Image:
    """Decode a file, no larger than the fit needs. `info["full_size"]` is the size that it has as a file."""
    return images.decode(source, REDUCED_SIDE if fit == "shrink" else 0)


def view_pixels(source: Path | File, size: int, fit: str) -> np.ndarray:
    """uint8 [size, size, 3]"""
    return images.fit(open_for(source, fit), size, fit)


def is_reducible(origins: np.ndarray) -> bool:
    """Whether `shrink` and `resize` differ on any of these files."""
    sides = np.minimum(origins["width"], origins["height"])
    return bool(np.any((origins["quality"] > 0) & (sides >= 2 * REDUCED_SIDE)))


def degraded_views(image: Image.Image, content: bytes, count: int, size: int, fit: str) -> list[np.ndarray]:
    """Views of the image after `count` random trips through the web, which depend on the digest `content` alone."""
    if not count:
        return []
    image = images.to_srgb(image)
    if max(image.size) > LONGEST_COPY:
        width, height = (min(extent, LONGEST_COPY) for extent in image.size)
        left, top = (image.width - width) // 2, (image.height - height) // 2
        image = image.crop((left, top, left + width, top + height))
    # Every format is halved as a JPEG is by its decoder, so that the format does not show in what follows.
    if fit != "crop" and (halvings := (min(image.size) // REDUCED_SIDE).bit_length() - 1) > 0:
        image = image.reduce(2**halvings)
    seeds = ([int.from_bytes(content), number] for number in range(count))
    return [images.fit(degrade(image, np.random.default_rng(seed)), size, fit) for seed in seeds]
