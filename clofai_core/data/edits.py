"""Everyday edits, at random strengths, after which a real photo is still real."""

import numpy as np
from PIL import Image, ImageFilter

from clofai_core.data.images import recompressed

RESAMPLERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def _recompressed(image: Image.Image, random: np.random.Generator) -> Image.Image:
    return recompressed(image, quality=int(random.integers(70, 101)), subsampling=int(random.choice((0, 2))))


def _softened(image: Image.Image, random: np.random.Generator) -> Image.Image:
    if random.random() < 0.3:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.4, 1.5)))
    side = max(1, round(image.width * 2 ** random.uniform(-2, 2)))
    return image.resize((side, side), random.choice(RESAMPLERS)).resize(image.size, random.choice(RESAMPLERS))


def _enlarged(image: Image.Image, random: np.random.Generator) -> Image.Image:
    side = image.width / 2 ** random.uniform(0.1, 2)
    return image.resize(image.size, random.choice(RESAMPLERS), (0, 0, side, side))


def edited(images: np.ndarray, seed: int) -> list[np.ndarray]:
    """The square images recompressed, softened and enlarged."""
    random = np.random.default_rng(seed)
    return [
        np.stack([np.asarray(edit(Image.fromarray(pixels), random)) for pixels in images])
        for edit in (_recompressed, _softened, _enlarged)
    ]
