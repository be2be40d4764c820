"""Adds tasks to a benchmark folder, as parquet files in CLOFAI's schema: all of an addition, or none of it."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from clofai_core.atomic import replacing
from clofai_core.data.benchmark import CLASSES, SPLITS, Task
from clofai_core.data.image_set import ImageSet
from clofai_core.data.images import encode
from clofai_core.data.labels import split_named
from clofai_core.data.manifest import LEDGER, MANIFEST, Entry, Manifest, is_vacant, read_manifest
from clofai_core.data.sources import load_benchmark
from clofai_core.data.waiting import holding
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress, silent

LOCK = ".clofai.lock"
BUFFER_BYTES = 2**24  # of images, held before they are written as row groups
TITLE = "# A real-versus-fake benchmark in CLOFAI's schema"
CARD = f"""---
configs:
- config_name: default
  data_files:
  - {{split: train, path: train*.parquet}}
  - {{split: test, path: test*.parquet}}
---

{TITLE}

Columns: `image` (each file as it was given or made), `label` (0 is real, 1 is fake) and `task`.

## Tasks

"""


@dataclass
class NewTask:
    name: str
    description: str
    photo_sides: Sequence[int] = ()
    counts: Counter[str] = field(default_factory=Counter)  # of images, by split


class Addition:
    """Tasks on their way into a folder. No reader sees them before `adding` ends."""

    def __init__(self, folder: Path, manifest: Manifest, names: Sequence[str], stack: ExitStack) -> None:
        self.folder, self.manifest, self.names, self._stack = folder, manifest, list(names), stack
        self.tasks: dict[str, NewTask] = {}
        self.files: dict[tuple[str, str], str] = {}  # by task and split
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._rows: dict[str, list[dict[str, Any]]] = {}
        self._held = 0

    def begin(self, names: Sequence[str], description: str, photo_sides: Sequence[int] = ()) -> str:
        """Start the next task, under the first of `names` that is free, or else the last with a number."""
        taken = {name.casefold() for name in self.names}
        numbered = (f"{names[-1]}-{number}" for number in count(2))
        name = next(name for choices in (names, numbered) for name in choices if name.casefold() not in taken)
        self.names.append(name)
        self.tasks[name] = NewTask(name, description, photo_sides)
        return name

    def add(self, task: str, split: str, label: int, content: bytes, file_name: str | None = None) -> None:
        if (task, split) not in self.files:
            self._open(task, split)
        row = {"image": {"bytes": content, "path": file_name}, "label": label, "task": task}
        self._rows.setdefault(self.files[task, split], []).append(row)
        self.tasks[task].counts[split] += 1
        self._held += len(content)
        if self._held > BUFFER_BYTES:
            self.flush()

    def add_pixels(self, task: Task, description: str) -> str:
        """Add a task that was made in memory, as PNG files. Returns its name here, such as task3."""
        name = self.begin([f"task{len(self.names) + 1}"], description, task.photo_sides)
        for kind, split in zip(SPLITS, (task.train, task.test), strict=True):
            for pixels, label in zip(split.images, split.labels.tolist(), strict=True):
                self.add(name, kind, label, encode(pixels))
        return name

    def flush(self) -> None:
        for name, rows in self._rows.items():
            self._writers[name].write_table(pa.Table.from_pylist(rows, self._writers[name].schema))
        self._rows.clear()
        self._held = 0

    def _open(self, task: str, split: str) -> None:
        stem = f"{split}-{self.names.index(task):05d}-{re.sub(r'[^A-Za-z0-9]', '_', task)[:40]}"
        names = (f"{stem}{'_' * tries}.parquet" for tries in count())
        self.files[task, split] = name = next(name for name in names if not (self.folder / name).exists())
        replace(self.manifest, pending=list(self.files.values())).save(self.folder)  # before the file is there
        file = self._stack.enter_context((self.folder / name).open("xb"))
        self._stack.callback(os.fsync, file.fileno())
        self._stack.callback(file.flush)
        writer = pq.ParquetWriter(
            file, _schema(self.manifest.fit), use_dictionary=["label", "task"], write_statistics=False
        )
        self._writers[name] = self._stack.enter_context(writer)


@contextmanager
def claiming(folder: Path, progress: Progress = silent) -> Iterator[None]:
    """Be the only writer of a benchmark folder. One that was made for this is removed if it stays empty."""
    if not (is_vacant(folder) or is_extensible(folder)):
        raise ClofaiError(f"{folder} is neither an empty folder nor a benchmark of parquet files; name a new folder.")
    made = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with holding(folder / LOCK, lambda: progress(f"Waiting for another change to {folder.name}", 0)):
            try:
                _roll_back(folder)
                yield
            finally:
                if is_vacant(folder):
                    with suppress(OSError):
                        (folder / LOCK).unlink()
    except OSError as error:
        raise ClofaiError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    finally:
        if made:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def adding(folder: Path, size: int, fit: str, layout: str = "") -> Iterator[Addition]:
    """Add tasks to a folder that the caller is `claiming`. Its first addition records the size, fit and layout."""
    manifest = read_manifest(folder) or Manifest(size, "crop" if fit == "crop" else "resize", layout)
    names = task_names(folder, layout)
    try:
        with ExitStack() as stack:
            addition = Addition(folder, manifest, names, stack)
            yield addition
            addition.flush()
        entries = [
            Entry(name, [addition.files[name, s] for s in SPLITS if task.counts[s]], list(task.photo_sides))
            for name, task in addition.tasks.items()
        ]
        if entries:
            kept = [entry for entry in manifest.tasks if entry.name in names]
            replace(manifest, tasks=kept + entries).save(folder)
            _extend_card(folder, list(addition.tasks.values()))
    finally:
        _roll_back(folder)


def append_task(folder: Path, task: Task, description: str, fit: str = "resize") -> str:
    """Write a task that was made in memory after those in `folder`. Returns its name there."""
    with claiming(folder), adding(folder, task.train.images.shape[1], fit) as addition:
        return addition.add_pixels(task, description)


def is_extensible(folder: Path) -> bool:
    """Whether a folder is itself a parquet benchmark, and not one that has a benchmark somewhere inside it."""
    if not folder.is_dir():
        return False
    if (folder / MANIFEST).is_file() or any(folder.glob("*.parquet")):
        return True
    # As the hub lays it out: a card, and the files in data/ or in a folder for each split.
    inside = [path for path in folder.iterdir() if not path.name.startswith(".") and not is_credit(path.name)]
    return bool(inside) and all((p.name == "data" or split_named(p.name)) and any(p.glob("*.parquet")) for p in inside)


def is_credit(name: str) -> bool:
    return name.casefold().startswith(("readme", "license", "licence"))


def task_names(folder: Path, layout: str = "") -> list[str]:
    if is_vacant(folder):
        return []
    image_set = ImageSet.at(folder, folder.name)
    if image_set.manifest and not image_set.first_files():
        return [entry.name for entry in image_set.entries()]
    return [task.name for task in load_benchmark(folder, layout=layout).tasks]


def _roll_back(folder: Path) -> None:
    if (manifest := read_manifest(folder)) and manifest.pending:
        for name in manifest.pending:
            (folder / name).unlink(missing_ok=True)
        replace(manifest, pending=[]).save(folder)
    if manifest and not manifest.tasks:
        (folder / MANIFEST).unlink()
        if [path.name for path in folder.glob("[!.]*")] == [LEDGER]:
            (folder / LEDGER).unlink()


def _extend_card(folder: Path, tasks: Sequence[NewTask]) -> None:
    """List the tasks in the dataset card, unless the README is someone's own."""
    card = folder / "README.md"
    text = card.read_bytes() if card.exists() else CARD.encode()
    if TITLE.encode() not in text:
        return
    for task in tasks:
        train, test = (task.counts[split] for split in SPLITS)
        counts = f"{train:,} training and {test:,} test images" if test else f"{train:,} images, with no test split"
        text += f"- **{task.name}**: {task.description} ({counts})\n".encode(errors="replace")
    with replacing(card) as draft:
        draft.write_bytes(text)


def _schema(fit: str) -> pa.Schema:
    features = {
        "image": {"_type": "Image"},
        "label": {"names": list(CLASSES), "_type": "ClassLabel"},
        "task": {"dtype": "string", "_type": "Value"},
    }
    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    metadata = {"huggingface": json.dumps({"info": {"features": features}}), "clofai_fit": fit}
    return pa.schema([("image", image), ("label", pa.int64()), ("task", pa.string())], metadata)
