"""The one reader of image files, for datasets and for scoring: any format in, upright 8-bit sRGB out."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pi_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from clofai_core.data.files import ARCHIVE, TABLES, File, in_natural_order, list_files
from clofai_core.data.mending import JPEG, PNG, can_be_mended, ends_early, mended
from clofai_core.errors import ClofaiError

MAX_BYTES = 200 * 10**6
MAX_PIXELS = 80 * 10**6
FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
CAMERA_RAW = {".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}
SUFFIXES = {  # of image files, including those that are not read, so that none is passed over without a word
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".webp", ".gif", ".bmp", ".dib"),
    *(".tif", ".tiff", ".avif", ".heic", ".heif", ".hif"),
    *(".jp2", ".j2k", ".jpf", ".jpx", ".jxl", ".jxr", ".psd", ".xcf", ".svg", ".ico", ".tga", ".pcx", ".dds"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".pfm", ".exr", ".hdr", ".qoi", ".dcm", *CAMERA_RAW),
}
NOT_IMAGES = {".txt", ".md", ".json", ".xml", ".yaml", ".yml", ".html", ".pdf", ".py", ".npy", ".mp4", ".xlsx", *TABLES}
GRID = 16  # crops start on this grid, which keeps JPEG blocks and upsampling patterns in phase
_REFUSALS = (OSError, SyntaxError, ValueError, RuntimeError, TypeError, struct.error)  # of Pillow's readers

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is stricter
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # about odd metadata


def encode(pixels: np.ndarray | Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, kind, **options)
    return stream.getvalue()


def recompressed(pixels: np.ndarray | Image.Image, **jpeg_options: int) -> Image.Image:
    return Image.open(io.BytesIO(encode(pixels, "JPEG", **jpeg_options)), formats=["JPEG"])


def may_be_image(file: File) -> bool:
    """Images are known by content, so only an ending that says otherwise rules one out."""
    return file.suffix in SUFFIXES or not (file.suffix in NOT_IMAGES or ARCHIVE.search(file.parts[-1]))


def image_files(folder: Path) -> list[Path]:
    return [folder.joinpath(*file.parts) for file in in_natural_order(list_files(folder)) if file.suffix in SUFFIXES]


def read_image(source: Path | File) -> Image.Image:
    """Decode a file, or its first frame, to RGB."""
    return to_srgb(decode(source))


def decode(source: Path | File, least_side: int = 0) -> Image.Image:
    """Decode a file as it is stored, but upright. Limits are checked from its header, before any pixel is read.

    With `least_side`, a JPEG is decoded at a half, quarter or eighth of its size if that leaves as many pixels.
    `info["full_size"]` is the size that it would have had.
    """
    mend = not isinstance(source, File) or source.mend
    with _opened(source) as stream:
        try:
            image = _loaded(_within_limit(Image.open(stream, formats=FORMATS)), least_side)
        except _REFUSALS:
            if not (mend and (readings := _mended(stream))):
                raise
            image, *others = (_loaded(reading, least_side) for reading in readings)
            if any(ends_early(image, other) for other in others):
                raise OSError("its pixels end early") from None
        stored = image.size
        # Pillow turns the pixels first and then rewrites the EXIF block, which is what fails if a tag is malformed.
        with suppress(Exception) if mend else nullcontext():
            ImageOps.exif_transpose(image, in_place=True)
        if image.size != stored:
            image.info["full_size"] = image.info["full_size"][::-1]
        return image


def read_header(source: Path | File) -> Image.Image:
    """A file's format, size and metadata, within the limits. Its pixels cannot be read from this."""
    with _opened(source) as stream:
        try:
            return _within_limit(Image.open(stream, formats=FORMATS))
        except _REFUSALS:
            if readings := _mended(stream):
                return readings[0]
            raise


def _within_limit(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _mended(stream: IO[bytes]) -> list[Image.Image]:
    stream.seek(0)
    start = stream.read(12)
    return [*map(_within_limit, mended(start + stream.read()))] if can_be_mended(start) else []


def _loaded(image: Image.Image, least_side: int) -> Image.Image:
    full_size = image.size
    reduced = least_side and image.format in ("JPEG", "MPO") and image.draft(None, (least_side, least_side))
    image.load()
    image.info["full_size"] = full_size if reduced else image.size
    return image


@contextmanager
def _opened(source: Path | File) -> Iterator[IO[bytes]]:
    """A file's content. Whatever goes wrong while it is read becomes an error that names the file and the cause."""
    try:
        size = source.size if isinstance(source, File) else source.stat().st_size
        if size == 0:
            raise ClofaiError(f"{source.name} is empty.")
        if size > MAX_BYTES:
            raise ClofaiError(f"{source.name} is past the limit of {MAX_BYTES // 10**6} MB for an image.")
        if source.suffix.lower() in CAMERA_RAW and getattr(source, "mend", True):  # Pillow would take its thumbnail
            raise ClofaiError(f"{source.name} is a camera's raw file, which is not read; export it as JPEG or TIFF.")
        with source.open() if isinstance(source, File) else source.open("rb") as stream:
            try:
                yield stream
            except UnidentifiedImageError as error:
                stream.seek(0)
                raise ClofaiError(f"{source.name} {_why_unknown(stream.read(32))}.") from error
    except ClofaiError:
        raise
    except FileNotFoundError as error:
        raise ClofaiError(f"{source.name} does not exist.") from error
    except Image.DecompressionBombError as error:
        raise ClofaiError(f"{source.name} is past the limit of {MAX_PIXELS // 10**6} megapixels.") from error
    except PermissionError as error:
        raise ClofaiError(f"{source.name} cannot be read: permission denied.") from error
    except Exception as error:  # decoders raise many kinds on a damaged file
        raise ClofaiError(f"{source.name} is truncated or damaged ({str(error).strip()}).") from error


def _why_unknown(start: bytes) -> str:
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "is a kind of TIFF that is not read, such as floating-point colour, or is damaged; save it as PNG"
    if start.startswith((JPEG, PNG, b"GIF8")) or start[8:12] in (b"WEBP", b"avif", b"heic"):
        return "is truncated or damaged, or a rare variant of its format (its header cannot be read)"
    if start.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer and not the image; run git lfs pull"
    return "is not a JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC image"


def to_srgb(image: Image.Image, size: int | None = None, mode: str = "resize") -> Image.Image:
    """8-bit sRGB, with transparency over white; fitted to `size` first if given, which is much cheaper."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's convert would clip these to white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
        overshoot = 2 if image.mode == "F" else 1  # resampling takes floats a little past white
        scales = () if image.mode.startswith("I;16") else (1, 255)
        white = next((top for top in scales if values.max() <= top * overshoot), 65535)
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
