"""Decodes an image set once, into a view: flat files of fitted pixels that later loads map into memory.

A view's folder has, for each task and split, its pixels, their keys, the labels, and each file's origin and name.
`index.json` is written last, so a folder without it is unfinished.
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from clofai_core.atomic import write_json
from clofai_core.data import images
from clofai_core.data.benchmark import CLASSES, KEY, ORIGIN, SPLITS, Benchmark, Split, Task, digest, joint_fingerprint
from clofai_core.data.image_set import ImageSet, SeededSplit, read_original
from clofai_core.data.listing import Record
from clofai_core.data.threads import map_files
from clofai_core.data.views import degraded_views, is_reducible
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress

Item = TypeVar("Item")

INDEX = "index.json"
BUFFER_BYTES = 2**24  # held in memory, over all of a view's files, before they are written


@dataclass(frozen=True)
class View:
    """What is asked of an image set. A size of 0 and the fit `auto` leave the choice to the set."""

    size: int = 0
    fit: str = "auto"
    copies: int = 0

    def settled(self, size: int, fit: str) -> "View":
        """With the set's own size and fit where none was chosen."""
        own = "shrink" if fit == "resize" else fit
        return replace(self, size=self.size or size, fit=own if self.fit == "auto" else self.fit)


def decode_into(folder: Path, image_set: ImageSet, view: View, progress: Progress) -> None:
    """Write a view. Memory does not grow with the images."""
    progress("Reading the list of images", 0)
    listing = image_set.listing(progress)
    view = view.settled(listing.size, listing.fit)

    def read(record: Record) -> tuple[np.ndarray, list[np.ndarray]] | str:
        try:
            image, origin = read_original(record.file, view.fit)
        except ClofaiError as error:
            return str(error)
        count = 0 if record.split == "test" else view.copies
        copies = degraded_views(image, origin["digest"].tobytes(), count, view.size, view.fit)
        return origin, [images.fit(image, view.size, view.fit), *copies]

    files, tasks = _Files(folder), dict[str, _TaskWriter]()
    results = map_files(read, listing.records, lambda record: record.file.size)
    for record, result in reporting(results, listing.count, "Decoding images", progress):
        if record.task not in tasks:
            tasks[record.task] = _TaskWriter(files, len(tasks), image_set.split_seed)
        if isinstance(result, str):
            listing.skipped.append(result)
        else:
            tasks[record.task].add(record, *result)
    if not tasks:
        raise ClofaiError("The dataset holds no images.")
    files.flush()
    index = {
        "tasks": [tasks[name].finish(name, listing.skipped) for name in image_set.in_order(tasks)],
        "photo_sides": {entry.name: entry.photo_sides for entry in image_set.entries()},
        "view": asdict(view),
        "reducible": any(is_reducible(np.fromfile(path, ORIGIN)) for path in folder.glob("*.origins")),
        "size": listing.size,
        "fit": listing.fit,
        **{key: list(map(as_text, getattr(listing, key))) for key in ("notes", "skipped", "reading")},
    }
    write_json(folder / INDEX, index)


def open_decoded(folder: Path, name: str, wanted: View) -> Benchmark | None:
    """The view in a folder, if it is whole and serves for the one that is wanted."""
    try:
        index = json.loads((folder / INDEX).read_text(encoding="utf-8"))
        stored, view = View(**index["view"]), wanted.settled(index["size"], index["fit"])
        alike = {stored.fit, view.fit} == {"shrink", "resize"} and not index["reducible"]
        if stored.size != view.size or stored.copies < view.copies or not (stored.fit == view.fit or alike):
            return None
        tasks = [
            Task(
                task["name"],
                _open_split(folder, f"{task['number']}-train", view.size, view.copies),
                _open_split(folder, f"{task['number']}-test", view.size, 0),
                task["fingerprint"],
                index["photo_sides"].get(task["name"], ()),
                task["split_by_seed"],
            )
            for task in index["tasks"]
        ]
    except (OSError, ValueError):  # unfinished, cut short, or being removed
        return None
    fit = index["fit"] if wanted.fit == "auto" and not index["reducible"] else view.fit
    return Benchmark(name, tasks, fit, index["notes"], index["skipped"], index["reading"])


def as_text(name: str) -> str:
    """A file's name need not be valid Unicode, but what goes to terminals, pages and logs must be."""
    return name.encode(errors="replace").decode()


def reporting(items: Iterable[Item], total: int, what: str, progress: Progress) -> Iterator[Item]:
    """Pass items on, and report a few times a second how far that is and how long the rest will take."""
    start = time.monotonic()
    text, report_due, estimate_due = what, start, start + 2
    for done, item in enumerate(items):
        if (now := time.monotonic()) >= estimate_due and done:
            left, estimate_due = (now - start) * max(0, total - done) / done, now + 5
            span = f"{left / 60:.0f} min" if left > 90 else f"{5 * (left // 5 + 1):.0f} s"
            text = f"{what}, about {span} left"
        if now >= report_due:
            report_due = now + 0.1
            progress(text, done / max(total, done + 1))
        yield item


def _open_split(folder: Path, stem: str, size: int, copies: int) -> Split:
    labels = np.fromfile(folder / f"{stem}.labels", np.uint8)
    origins = np.fromfile(folder / f"{stem}.origins", ORIGIN).reshape(len(labels))
    names = (folder / f"{stem}.names").read_bytes().decode().split("\0")[:-1]

    def version(number: int) -> Split:
        pixels = np.memmap(folder / f"{stem}-{number}.images", np.uint8, "c", shape=(len(labels), size, size, 3))
        keys = np.fromfile(folder / f"{stem}-{number}.keys", KEY).reshape(len(labels))
        return Split(pixels, labels, origins, names, stored_keys=keys)

    return replace(version(0), copies=[version(number + 1) for number in range(copies)])


class _Files:
    """Appends to any number of files, with none kept open."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.held = folder, 0
        self.pending: dict[str, list[bytes]] = defaultdict(list)

    def add(self, name: str, content: bytes) -> None:
        self.pending[name].append(content)
        self.held += len(content)
        if self.held > BUFFER_BYTES:
            self.flush()

    def flush(self) -> None:
        for name, parts in self.pending.items():
            with (self.folder / name).open("ab") as file:
                file.writelines(parts)
        self.pending.clear()
        self.held = 0


class _TaskWriter:
    def __init__(self, files: _Files, number: int, split_seed: int) -> None:
        self.files, self.number = files, number
        self.found: set[tuple[str, int]] = set()
        self.hashes = {split: hashlib.sha256() for split in SPLITS}
        self.splits, self.split_by_seed = SeededSplit(split_seed), True

    def add(self, record: Record, origin: np.ndarray, versions: list[np.ndarray]) -> None:
        """`versions` are the image's view, and then its degraded copies."""
        split = self.splits.of(record)
        self.split_by_seed &= record.split is None
        stem, label = f"{self.number}-{split}", bytes([record.label])
        self.found.add((split, record.label))
        self.hashes[split].update(versions[0].tobytes() + label)
        self.files.add(f"{stem}.labels", label)
        self.files.add(f"{stem}.origins", origin.tobytes())
        self.files.add(f"{stem}.names", as_text(record.file.name).replace("\0", "").encode() + b"\0")
        for number, pixels in enumerate(versions if split == "train" else versions[:1]):
            self.files.add(f"{stem}-{number}.images", content := pixels.tobytes())
            self.files.add(f"{stem}-{number}.keys", digest(content))

    def finish(self, name: str, skipped: list[str]) -> dict[str, Any]:
        for split in SPLITS:
            for label, kind in enumerate(CLASSES):
                if (split, label) not in self.found:
                    cause = f" ({len(skipped):,} files were left out; {skipped[0][:-1]})" if skipped else ""
                    raise ClofaiError(f"Task {name} has no {kind} images in its {split} split{cause}.")
        fingerprint = joint_fingerprint(hashed.hexdigest() for hashed in self.hashes.values())
        about = {"number": self.number, "fingerprint": fingerprint, "split_by_seed": self.split_by_seed}
        return {"name": as_text(name), **about}
