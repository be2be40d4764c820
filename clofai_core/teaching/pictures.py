"""The user's labelled images, read as a detector sees them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from clofai_core.data.benchmark import CLASSES, FAKE, ORIGIN, REAL, digest
from clofai_core.data.files import File
from clofai_core.data.image_set import jpeg_quality
from clofai_core.data.images import fit
from clofai_core.data.threads import map_files
from clofai_core.data.views import degraded_views
from clofai_core.detector.catalogue import Design
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.scoring.inputs import Item, Scorable, Views, expand, opened, views_of

Images = Scorable | Iterable[Scorable]
Labelled = list[tuple[Item, int]]


@dataclass(frozen=True)
class Picture:
    item: Item
    label: int
    views: Views
    copies: list[np.ndarray]  # views of it after a random rescaling and recompression
    origin: np.ndarray  # ORIGIN, whose digest is that of the pixels that the detector sees

    @property
    def key(self) -> bytes:
        return self.origin["digest"].tobytes()


def labelled(fakes: Images, reals: Images, most: int) -> Labelled:
    """Lists the files, and reads none."""
    items = [
        (item, label) for label, given in ((FAKE, fakes), (REAL, reals)) for item in islice(expand(given), most + 1)
    ]
    if len(items) > most:
        raise ClofaiError(f"That is more than the limit of {most:,} images at a time; give fewer.")
    return items


def read_pictures(items: Labelled, design: Design, skipped: list[str], copies: int = 0) -> Iterator[Picture]:
    """Each distinct image once. What cannot be read, or repeats another, is noted in `skipped`."""

    def read(given: tuple[Item, int]) -> Picture | str:
        try:
            return _picture(*given, design, copies)
        except (ClofaiError, OSError) as error:
            return str(error)

    seen: dict[bytes, tuple[str, int]] = {}
    for number, ((item, label), picture) in enumerate(map_files(read, items, lambda given: given[0].size)):
        beat("Reading the images", number / len(items))
        if isinstance(picture, str):
            skipped.append(picture)
        elif picture.key not in seen:
            seen[picture.key] = item.name, label
            yield picture
        elif (first := seen[picture.key])[1] == label:
            skipped.append(f"{item.name} is the same image as {first[0]}, and counts once.")
        else:
            raise ClofaiError(
                f"The same image is given as a {CLASSES[first[1]]} ({first[0]}) and as a {CLASSES[label]} "
                f"({item.name}); remove one."
            )


def _picture(item: Item, label: int, design: Design, copies: int) -> Picture:
    image = opened(item, design.fit)
    size = image.info["full_size"] if isinstance(item.content, Path | File) else image.size
    if design.fit == "crop":
        views = views_of(item, design.size, design.fit)
    else:  # there is one view, and no need to decode again for it
        centre = fit(image, design.size, design.fit)
        views = Views(centre[None, None], item.side or min(size), centre)
    key = digest(views.tiles.tobytes())
    origin = np.array((image.format or "", *size, jpeg_quality(image), key), ORIGIN)
    return Picture(item, label, views, degraded_views(image, key, copies, design.size, design.fit), origin)
