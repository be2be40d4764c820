"""What can be scored, and the views of it that a model is shown."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from clofai_core.data.files import File, in_natural_order, list_files, list_zip
from clofai_core.data.images import FORMATS, GRID, SUFFIXES, decode, fit, to_srgb
from clofai_core.errors import ClofaiError

Scorable = str | os.PathLike[str] | Image.Image | np.ndarray | File
MAX_TILES = 8  # along each side


@dataclass(frozen=True)
class Item:
    name: str
    content: Path | File | Image.Image | np.ndarray | ClofaiError
    side: int = 0  # the short side that it had, if it has been fitted already

    @property
    def size(self) -> int:
        """In bytes, as far as it is known without reading."""
        if isinstance(self.content, Path):
            return self.content.stat().st_size if self.content.is_file() else 0
        return self.content.size if isinstance(self.content, File) else 0


@dataclass(frozen=True)
class Views:
    tiles: np.ndarray  # uint8 [rows, columns, S, S, 3]
    side: int  # the image's own short side


def expand(images: Scorable | Iterable[Scorable]) -> Iterator[Item]:
    """One item for each image, in order. A folder or a zip stands for the image files in it."""
    single = isinstance(images, str | os.PathLike | Image.Image | File)
    if single or (isinstance(images, np.ndarray) and images.ndim < 4):
        images = [images]  # type: ignore[list-item]
    for number, image in enumerate(images, 1):  # type: ignore[arg-type]
        if isinstance(image, str | os.PathLike):
            name, path = os.fspath(image), Path(image).expanduser()
            if path.is_dir() or (path.suffix.lower() == ".zip" and path.is_file()):
                yield from _members(name, path)
            else:
                yield Item(name, path)
        elif isinstance(image, File):
            yield from _members(image.name, image) if image.suffix == ".zip" else [Item(image.name, image)]
        else:
            yield Item(f"image {number}", image)


def _members(name: str, container: Path | File) -> Iterator[Item]:
    try:
        files = list_files(container) if isinstance(container, Path) else list_zip(container.open(), name)
        # A file with an unusual ending may still be an image, but a folder's notes and labels are not errors.
        files = [file for file in in_natural_order(files) if file.suffix in SUFFIXES or _is_image(file)]
        if not files:
            raise ClofaiError(f"{name} holds no images.")
    except (ClofaiError, OSError) as error:
        yield Item(name, ClofaiError(str(error)))
        return
    yield from (Item(os.path.join(name, *file.parts), file) for file in files)  # noqa: PTH118 (keeps it as typed)


def _is_image(file: File) -> bool:
    try:
        with file.open() as stream:
            Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError:
        return True
    except Exception:  # decoders raise many kinds on what is not theirs
        return False
    return True


def views_of(item: Item, size: int, mode: str) -> Views:
    """The image fitted as the run's own were; or, for a run on native crops, tiles from all over it."""
    image = _opened(item)
    side = item.side or min(image.size)
    if mode != "crop" or min(image.size) < size or max(image.size) < 2 * size:
        return Views(fit(image, size, mode)[None, None], side)
    image = to_srgb(image)
    lefts, tops = (
        np.linspace(0, extent - size, min(MAX_TILES, extent // size)).astype(int) // GRID * GRID
        for extent in image.size
    )
    tiles = [[np.asarray(image.crop((x, y, x + size, y + size))) for x in lefts] for y in tops]
    return Views(np.array(tiles), side)


def _opened(item: Item) -> Image.Image:
    content = item.content
    if isinstance(content, ClofaiError):
        raise content
    if isinstance(content, Path | File):
        return decode(content)
    if isinstance(content, np.ndarray):
        shaped = content.ndim == 2 or (content.ndim == 3 and content.shape[2] in (1, 3, 4))
        if content.dtype != np.uint8 or not shaped or not content.size:
            raise ClofaiError(
                f"{item.name} is a {content.dtype} array of shape {content.shape}; give uint8 height × width × 3."
            )
        return Image.fromarray(content[..., 0] if content.shape[2:] == (1,) else content)
    if not isinstance(content, Image.Image):
        raise ClofaiError(f"{item.name} is a {type(content).__name__}; give a path, a PIL image or a NumPy array.")
    try:
        return ImageOps.exif_transpose(content)
    except (OSError, ValueError) as error:
        raise ClofaiError(f"{item.name} is truncated or damaged ({error}).") from error
