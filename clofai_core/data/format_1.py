"""How folders were read for runs in the first stored format, so that those runs find the same images in the same order.

Such a run's data was accepted, so nothing is checked here.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.files import File, in_natural_order, member_parts, natural
from clofai_core.data.labels import shared_depth
from clofai_core.data.listing import Listing, Record

_CLASSES = {
    **dict.fromkeys(("real", "reals", "nature", "natural", "authentic", "genuine"), REAL),
    **dict.fromkeys(("fake", "fakes", "ai", "generated", "synthetic", "aigenerated"), FAKE),
}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")


def as_then(files: Sequence[File]) -> list[File]:
    """In order, with zips' names read as code page 437, and without the mending that lets more images in."""
    return in_natural_order(
        replace(file, parts=member_parts(file.raw_name) or file.parts, mend=False) for file in files
    )


def read_folders(files: Sequence[File], name: str, listing: Listing) -> None:
    def label(part: str) -> int | None:
        return _CLASSES.get(re.sub(r"^[01](?=[ _-])|[ _-]", "", part.casefold()))

    def split(part: str) -> str | None:
        return _SPLITS.get(part.strip().casefold())

    classed = [f for f in dict.fromkeys(file.parts[:-1] for file in files) if any(label(p) is not None for p in f)]
    wrapping = shared_depth(folder[:-1] for folder in classed)
    places = {}
    for folder in classed:
        if levels := [n for n in range(wrapping, len(folder)) if label(folder[n]) is not None]:
            rest = [part for part in folder[: levels[0]] if not split(part)]
            places[folder] = rest, next(filter(None, map(split, folder[wrapping:])), None), label(folder[levels[0]])
    shared = shared_depth(rest for rest, _, _ in places.values())
    tasks: dict[str, dict[str | None, list]] = defaultdict(lambda: defaultdict(list))
    spelling: dict[str, str] = {}
    for file in files:
        if place := places.get(file.parts[:-1]):
            task = (place[0][: shared + 1] or [name])[-1]
            tasks[spelling.setdefault(task.casefold(), task)][place[1]].append((place[2], file))
    records = []
    for task in sorted(tasks, key=natural):
        found = tasks[task]
        splits = {"train": found["train"], "test": found["test"] or found["val"]} if len(found) > 1 else found
        for kind, images in splits.items():
            images.sort(key=lambda image: (image[0], natural(image[1].parts[-1])))
            records += [Record(task, kind if len(splits) > 1 else None, *image) for image in images]
    listing.records, listing.count = records, len(records)
