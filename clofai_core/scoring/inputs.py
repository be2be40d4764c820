"""What can be scored, and the views of it that a model is shown."""

import base64
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from clofai_core.data.files import File, in_natural_order, list_files, list_zip
from clofai_core.data.images import FORMATS, GRID, SUFFIXES, encode, fit, to_srgb
from clofai_core.data.views import open_for
from clofai_core.errors import ClofaiError
from clofai_core.provenance.reading import Provenance, read_provenance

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


Scorable = str | os.PathLike[str] | Image.Image | np.ndarray | File | Item


@dataclass(frozen=True)
class Views:
    tiles: np.ndarray  # uint8 [rows, columns, S, S, 3]
    side: int  # the image's own short side
    centre: np.ndarray  # uint8 [S, S, 3]: the one view that training takes

    @property
    def picture(self) -> np.ndarray:
        """The tiles side by side, uint8 [H, W, 3]."""
        return np.concatenate(np.concatenate(list(self.tiles), 1), 1)

    def thumbnail(self, side: int) -> str:
        """The picture, no larger than `side`, as a data URL."""
        image = Image.fromarray(self.picture)
        image.thumbnail((side, side))
        kind = "png" if max(image.size) <= 64 else "jpeg"
        return f"data:image/{kind};base64,{base64.b64encode(encode(image, kind)).decode()}"


def expand(images: Scorable | Iterable[Scorable]) -> Iterator[Item]:
    """One item for each image, in order. A folder or a zip stands for the image files in it."""
    single = isinstance(images, str | os.PathLike | Image.Image | File | Item | bytes)
    if single or not isinstance(images, Iterable) or (isinstance(images, np.ndarray) and images.ndim < 4):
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
            yield image if isinstance(image, Item) else Item(f"image {number}", image)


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
    image = opened(item, mode)
    is_file = isinstance(item.content, Path | File)  # which may have been decoded at a fraction of its size
    side, centre = item.side or min(image.info["full_size"] if is_file else image.size), fit(image, size, mode)
    if mode != "crop" or min(image.size) < size or max(image.size) < 2 * size:
        return Views(centre[None, None], side, centre)
    image = to_srgb(image)
    lefts, tops = (
        (np.linspace(0, extent - size, min(MAX_TILES, extent // size)).astype(int) // GRID * GRID).tolist()
        for extent in image.size
    )
    tiles = [[np.asarray(image.crop((x, y, x + size, y + size))) for x in lefts] for y in tops]
    return Views(np.array(tiles), side, centre)


def provenance_of(item: Item) -> Provenance | None:
    """Only a file has one. Call it once the file is known to decode."""
    content = item.content
    if isinstance(content, Path | File):
        with content.open() if isinstance(content, File) else content.open("rb") as stream:
            return read_provenance(stream.read())
    return None


def opened(item: Item, mode: str) -> Image.Image:
    """Upright, and decoded no larger than the fit `mode` needs."""
    content = item.content
    if isinstance(content, ClofaiError):
        raise content
    if isinstance(content, Path | File):
        return open_for(content, mode)
    if isinstance(content, np.ndarray):
        shaped = content.ndim == 2 or (content.ndim == 3 and content.shape[2] in (1, 3, 4))
        if content.dtype != np.uint8 or not shaped or not content.size:
            raise ClofaiError(
                f"{item.name} is a {content.dtype} array of shape {content.shape}; give uint8 height × width × 3."
            )
        return Image.fromarray(content[..., 0] if content.shape[2:] == (1,) else content)
    if not isinstance(content, Image.Image):
        raise ClofaiError(f"{item.name} is a {type(content).__name__}; give a path, a PIL image or a NumPy array.")
    if not content.width * content.height:
        raise ClofaiError(f"{item.name} has no pixels.")
    try:
        return ImageOps.exif_transpose(content)
    except (OSError, ValueError) as error:
        raise ClofaiError(f"{item.name} is truncated or damaged ({error}).") from error
