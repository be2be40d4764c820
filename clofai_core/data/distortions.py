"""What happens to pictures on their way through the world. Used to test robustness, and to train for it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image, ImageFilter

from clofai_core.data.images import recompressed

Distortion = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _jpeg(quality: int, pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.asarray(recompressed(pixels, quality=quality))


def _rescale(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    image = Image.fromarray(pixels)
    smaller = image.resize((image.width * 3 // 4, image.height * 3 // 4), Image.Resampling.BICUBIC)
    return np.asarray(smaller.resize(image.size, Image.Resampling.BICUBIC))


def _blur(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(0.7)))


def _noise(pixels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (pixels + 4 * random.standard_normal(pixels.shape, np.float32)).round().clip(0, 255).astype(np.uint8)


DISTORTIONS: dict[str, Distortion] = {
    "Unchanged": lambda pixels, random: pixels,
    **{f"JPEG {quality}": partial(_jpeg, quality) for quality in (95, 75, 50)},
    "Rescaled to ¾ and back": _rescale,
    "Blur, σ 0.7": _blur,
    "Noise, σ 4": _noise,
}


def distort(images: np.ndarray, name: str | None, seed: int) -> np.ndarray:
    """Apply one distortion to all images, or with no name a random one to each. Labels play no part."""
    random = np.random.default_rng(seed)
    choices = [DISTORTIONS[name]] if name else list(DISTORTIONS.values())
    return np.stack([choices[random.integers(len(choices))](pixels, random) for pixels in images])


WEB_SIDES = (224, 768)  # the short sides that photos have once they have been shared


def degrade(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """An RGB image after a random trip through the web: shrunk, unless it is small already, and saved as JPEG."""
    least, most = WEB_SIDES
    if (side := min(image.size)) > least:
        scale = np.clip(min(side, 1.2 * most) * random.uniform(0.4, 1), least, most) / side
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return recompressed(image, quality=int(random.integers(55, 96)))
