"""Decodes a source's images once, into flat files that later loads map into memory."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from clofai_core.data.benchmark import CLASSES, SPLITS, Benchmark, Split, Task, joint_fingerprint
from clofai_core.data.files import File, natural
from clofai_core.data.images import decode, fit
from clofai_core.data.threads import map_files
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress

DEFAULT_SIZE = 32
# The sum of the JPEG standard's luminance table, which encoders scale by the quality setting.
_STANDARD_TABLE_SUM = 3688


@dataclass(frozen=True)
class Record:
    task: str
    split: str | None  # None: split by seed
    label: int
    file: File


@dataclass
class Listing:
    """What a reader found, before any image is decoded."""

    records: Iterable[Record] = ()
    count: int = 0  # of the records, where they come as a stream
    size: int = DEFAULT_SIZE
    fit: str = "resize"
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def decode_into(folder: Path, listing: Listing, split_seed: int, progress: Progress) -> None:
    """Write the pixels of each task's splits and an index. Memory does not grow with the images."""

    def read(record: Record) -> tuple[np.ndarray, dict[str, str]] | str:
        try:
            image = decode(record.file)
            return fit(image, listing.size, listing.fit), _traits(image)
        except ClofaiError as error:
            return str(error)

    total = len(listing.records) if isinstance(listing.records, list) else listing.count
    tasks: dict[str, _TaskWriter] = {}
    for done, (record, result) in enumerate(map_files(read, listing.records, lambda r: r.file.size)):
        if record.task not in tasks:
            tasks[record.task] = _TaskWriter(folder, len(tasks), split_seed)
        if isinstance(result, str):
            listing.skipped.append(result)
        else:
            tasks[record.task].add(record, *result)
        if done % max(1, total // 100) == 0:
            progress("Decoding images", done / total)
    if not tasks:
        raise ClofaiError("The dataset holds no images.")
    index = {
        "tasks": [tasks[name].finish(name, listing.skipped) for name in sorted(tasks, key=natural)],
        **{key: getattr(listing, key) for key in ("size", "fit", "notes", "skipped")},
    }
    (folder / "index.json").write_text(json.dumps(index, ensure_ascii=False), "utf-8", errors="replace")


def open_decoded(folder: Path, name: str) -> Benchmark:
    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))

    def split(stem: str) -> Split:
        labels = np.fromfile(folder / f"{stem}.labels", np.uint8)
        shape = (len(labels), index["size"], index["size"], 3)
        return Split(np.memmap(folder / f"{stem}.images", np.uint8, "c", shape=shape), labels)

    tasks = [
        Task(t["name"], split(f"{t['number']}-train"), split(f"{t['number']}-test"), t["hash"], t["traits"])
        for t in index["tasks"]
    ]
    return Benchmark(name, tasks, index["fit"], index["notes"], index["skipped"])


class _TaskWriter:
    def __init__(self, folder: Path, number: int, split_seed: int) -> None:
        self.folder, self.number = folder, number
        self.labels = {split: bytearray() for split in SPLITS}
        self.hashes = {split: hashlib.sha256() for split in SPLITS}
        self.traits: list[dict[str, Counter[str]]] = [defaultdict(Counter) for _ in CLASSES]
        self.seeded_splits = [_one_in_five(split_seed, label) for label in range(len(CLASSES))]

    def add(self, record: Record, pixels: np.ndarray, traits: dict[str, str]) -> None:
        split = record.split or next(self.seeded_splits[record.label])
        with (self.folder / f"{self.number}-{split}.images").open("ab") as file:
            file.write(pixels.data)
        self.hashes[split].update(pixels.tobytes() + bytes([record.label]))
        self.labels[split].append(record.label)
        for trait, value in traits.items():
            self.traits[record.label][trait][value] += 1

    def finish(self, name: str, skipped: list[str]) -> dict[str, object]:
        for split, labels in self.labels.items():
            for label, kind in enumerate(CLASSES):
                if label not in labels:
                    cause = f" ({len(skipped):,} files were left out; {skipped[0][:-1]})" if skipped else ""
                    raise ClofaiError(f"Task {name} has no {kind} images in its {split} split{cause}.")
            (self.folder / f"{self.number}-{split}.labels").write_bytes(labels)
        fingerprint = joint_fingerprint(digest.hexdigest() for digest in self.hashes.values())
        return {"name": name, "number": self.number, "hash": fingerprint, "traits": self.traits}


def _one_in_five(seed: int, label: int) -> Iterator[str]:
    """Splits for a stream of images: of each five, a random one is for testing."""
    random = np.random.default_rng([seed, label])
    while True:
        chosen = random.integers(5)
        yield from ("test" if place == chosen else "train" for place in range(5))


def _traits(image: Image.Image) -> dict[str, str]:
    traits = {"format": str(image.format), "size": f"{image.width}×{image.height}"}
    if tables := getattr(image, "quantization", None):
        scale = 100 * sum(tables[min(tables)]) / _STANDARD_TABLE_SUM
        traits["JPEG quality"] = str(round(100 - scale / 2 if scale <= 100 else 5000 / scale))
    return traits
