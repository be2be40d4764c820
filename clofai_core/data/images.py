"""The one reader of image files, for datasets and for scoring: any format in, upright 8-bit sRGB out."""

import io
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from clofai_core.data.files import File, in_natural_order, list_files
from clofai_core.errors import ClofaiError

MAX_BYTES = 200 * 10**6
MAX_PIXELS = 80 * 10**6
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".gif", ".bmp"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif"),
}
GRID = 16  # crops start on this grid, which keeps JPEG blocks and upsampling patterns in phase

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is stricter


def encode(pixels: np.ndarray | Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, kind, **options)
    return stream.getvalue()


def recompressed(pixels: np.ndarray | Image.Image, **jpeg_options: int) -> Image.Image:
    return Image.open(io.BytesIO(encode(pixels, "JPEG", **jpeg_options)), formats=["JPEG"])


def image_files(folder: Path) -> list[Path]:
    return [folder.joinpath(*file.parts) for file in in_natural_order(list_files(folder)) if file.suffix in SUFFIXES]


def read_image(source: Path | File) -> Image.Image:
    """Decode a file, or its first frame, to RGB."""
    return to_srgb(decode(source))


def decode(source: Path | File) -> Image.Image:
    """Decode a file as it is stored. Limits are checked from its header, before any pixel is read."""
    try:
        size = source.size if isinstance(source, File) else source.stat().st_size
        if size == 0:
            raise ClofaiError(f"{source.name} is empty.")
        if size > MAX_BYTES:
            raise ClofaiError(f"{source.name} is past the limit of {MAX_BYTES // 10**6} MB for an image.")
        with source.open() if isinstance(source, File) else source.open("rb") as stream:
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
        return image
    except ClofaiError:
        raise
    except FileNotFoundError as error:
        raise ClofaiError(f"{source.name} does not exist.") from error
    except Image.DecompressionBombError as error:
        raise ClofaiError(f"{source.name} is past the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except UnidentifiedImageError as error:
        raise ClofaiError(f"{source.name} is not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC image.") from error
    except PermissionError as error:
        raise ClofaiError(f"{source.name} cannot be read: permission denied.") from error
    except Exception as error:  # decoders raise many kinds on a damaged file
        raise ClofaiError(f"{source.name} is truncated or damaged ({str(error).strip()}).") from error


def to_srgb(image: Image.Image, size: int | None = None, mode: str = "resize") -> Image.Image:
    """8-bit sRGB, with transparency over white; fitted to `size` first if given, which is much cheaper."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's convert would clip these to white
        values = np.asarray(image, dtype=np.float32)
        white = (
            65535 if image.mode.startswith("I;16") else next((top for top in (1, 255) if values.max() <= top), 65535)
        )
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.mode == "CMYK" and (inks := _profile_transform(profile, "CMYK")):
        image = inks.apply(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode != "RGB":
        image = image.convert("RGB")
    if size:
        image = _fitted(image, size, mode)
    colours = _profile_transform(profile, "RGB")
    return colours.apply(image) if colours else image


def fit(image: Image.Image, size: int, mode: str) -> np.ndarray:
    """uint8 [size, size, 3]: the central square resized, or a central crop at native resolution."""
    return np.asarray(to_srgb(image, size, mode))


def _fitted(image: Image.Image, size: int, mode: str) -> Image.Image:
    width, height = image.size
    side = min(width, height)
    if width == height == size:
        return image
    if mode == "crop" and side >= size:
        left, top = ((extent - size) // 2 // GRID * GRID for extent in image.size)
        return image.crop((left, top, left + size, top + size))
    left, top = (width - side) // 2, (height - side) // 2
    square = (left, top, left + side, top + side)
    return image.resize((size, size), Image.Resampling.BICUBIC, square, reducing_gap=3)


@lru_cache(maxsize=16)
def _profile_transform(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to apply: no profile, one for another mode, or sRGB under another name."""
    if not profile:
        return None
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # viewers, too, ignore a profile that they cannot use
        return None
    if mode == "RGB":
        cube = np.stack(np.meshgrid(*[np.arange(0, 256, 51, dtype=np.uint8)] * 3), -1).reshape(1, -1, 3)
        if np.abs(np.asarray(transform.apply(Image.fromarray(cube))) - cube.astype(int)).max() <= 2:
            return None  # converting would only add rounding noise, which detectors see
    return transform
