"""CLOFAI's schema: parquet files with the columns image, label and task, named after their split."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clofai_core.atomic import replacing
from clofai_core.data import MAX_SIZE
from clofai_core.data.benchmark import CLASSES, FAKE, REAL, SPLITS, Split, Task
from clofai_core.data.files import File, list_files, natural
from clofai_core.data.images import decode, encode, fit
from clofai_core.data.labels import class_named, split_named
from clofai_core.data.listing import Listing, Record
from clofai_core.errors import ClofaiError

COLUMNS = ["image", "label", "task"]
DECISIVE = 2  # how many times sharper one class must be before it is taken for the real one
CARD = """---
configs:
- config_name: default
  data_files:
  - {split: train, path: train*.parquet}
  - {split: test, path: test*.parquet}
---

# A real-versus-fake benchmark in CLOFAI's schema

Columns: `image` (lossless PNG), `label` (0 is real, 1 is fake) and `task`.

## Tasks

"""


def read_parquet(files: Sequence[File]) -> Listing:
    splits = {file: _split_of(file) for file in files}
    tasks = {file: _column(file, "task") for file in files}
    tested = {task for file in files if splits[file] == "test" for task in tasks[file]}
    # A validation file stands for the test split of tasks that have none.
    used = {f: s.replace("val", "test") for f, s in splits.items() if s != "val" or tested.isdisjoint(tasks[f])}
    for needed in SPLITS:
        if needed not in used.values():
            raise ClofaiError(f"The dataset has no {needed} split among its files.")
    listing = Listing(count=sum(len(tasks[file]) for file in used))

    labels = {file: _column(file, "label") for file in used}
    found = {value for column in labels.values() for value in column}
    meaning = {value: class_named(value) for value in found}
    if found >= {"0", "1"} and all(meaning[value] is not None for value in found - {"0", "1"}):
        unnamed = [file for file, split in used.items() if split == "train" and set(labels[file]) <= {"0", "1"}]
        meaning |= _settle_by_blur(unnamed, tasks, labels, listing)
    if set(meaning.values()) != {REAL, FAKE}:
        shown = ", ".join(sorted(found)[:6]) or "missing"
        raise ClofaiError(f"The labels must be 0 and 1, or named real and fake, but they are {shown}.")

    first = next(file for file in used if labels[file])
    listing.fit = (_open(first).schema_arrow.metadata or {}).get(b"clofai_fit", b"resize").decode()
    width, height = decode(next(_images(first))).size
    if width == height <= MAX_SIZE:
        listing.size = width
    listing.records = (
        Record(task, split, int(meaning[label] == FAKE), image)
        for file, split in used.items()
        for task, label, image in zip(tasks[file], labels[file], _images(file), strict=True)
    )
    return listing


def append_task(folder: Path, task: Task, description: str, fit: str = "resize") -> str:
    """Write `task` after those in `folder` and add it to the dataset card. Returns its name there."""
    folder.mkdir(parents=True, exist_ok=True)
    training = [f for f in list_files(folder) if f.suffix == ".parquet" and _split_of(f) == "train"]
    names = {name for file in training for name in _column(file, "task")}
    name = f"task{len(names) + 1}"
    if names and natural(last := max(names, key=natural)) >= natural(name):
        name = f"{last}+"  # tasks are ordered by name, so the new one must sort last
    stem = f"{len(names):05d}-{re.sub(r'[^A-Za-z0-9]', '_', name)}.parquet"
    with replacing(folder / f"train-{stem}") as train, replacing(folder / f"test-{stem}") as test:
        _write_split(train, task.train, name, fit)
        _write_split(test, task.test, name, fit)
    card = folder / "README.md"
    text = card.read_text(encoding="utf-8") if card.exists() else CARD
    with replacing(card) as draft:
        counts = f"{len(task.train):,} training and {len(task.test):,} test images"
        draft.write_text(f"{text}- **{name}**: {description} ({counts})\n", encoding="utf-8")
    return name


def _write_split(path: Path, split: Split, task: str, fit: str) -> None:
    features = {
        "image": {"_type": "Image"},
        "label": {"names": list(CLASSES), "_type": "ClassLabel"},
        "task": {"dtype": "string", "_type": "Value"},
    }
    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    metadata = {"huggingface": json.dumps({"info": {"features": features}}), "clofai_fit": fit}
    schema = pa.schema([("image", image), ("label", pa.int64()), ("task", pa.string())], metadata)
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, len(split), 500):
            part = slice(start, start + 500)
            rows = [
                {"image": {"bytes": encode(pixels)}, "label": int(label), "task": task}
                for pixels, label in zip(split.images[part], split.labels[part], strict=True)
            ]
            writer.write_table(pa.Table.from_pylist(rows, schema))


def _split_of(file: File) -> str:
    for part in reversed(file.parts):
        for word in re.findall("[a-z]+", part.casefold()):
            if split := split_named(word):
                return split
    raise ClofaiError(f"Cannot tell the split of {file.name}; put train or test in its name.")


def _open(file: File) -> pq.ParquetFile:
    try:
        table = pq.ParquetFile(file.open())
    except (pa.ArrowException, OSError) as error:
        raise ClofaiError(f"{file.name} is not a whole parquet file.") from error
    if missing := [name for name in COLUMNS if name not in table.schema_arrow.names]:
        raise ClofaiError(f"{file.name} has no {missing[0]!r} column; the schema is {', '.join(COLUMNS)}.")
    return table


def _cells(file: File, column: str) -> Iterator[Any]:
    try:
        for batch in _open(file).iter_batches(256, columns=[column]):
            yield from batch[column].to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise ClofaiError(f"{file.name} is damaged: its {column} column cannot be read.") from error


def _column(file: File, column: str) -> list[str]:
    """A column as text, with class numbers replaced by their names where the file has any."""
    described = json.loads((_open(file).schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    names = dict(enumerate(described.get("info", {}).get("features", {}).get(column, {}).get("names", [])))
    values = list(_cells(file, column))
    if None in values:
        raise ClofaiError(f"{file.name} has no {column} in row {values.index(None) + 1}.")
    text = {v: str(names.get(v, f"{v:g}" if isinstance(v, int | float) else v)) for v in set(values)}
    return [text[value] for value in values]


def _images(file: File) -> Iterator[File]:
    for row, cell in enumerate(_cells(file, "image"), 1):
        content = cell.get("bytes") if isinstance(cell, dict) else cell
        if not isinstance(content, bytes | None):
            raise ClofaiError(f"The image column of {file.name} does not hold image files' bytes.")
        yield File.in_memory(f"{file.name} row {row}", content or b"")


def _settle_by_blur(
    files: Sequence[File], tasks: dict[File, list[str]], labels: dict[File, list[str]], listing: Listing
) -> dict[str, int | None]:
    """Unnamed labels: in CLOFAI the first task's fakes come from a VAE, and are by far the blurrier class."""
    first = min((task for file in files for task in set(tasks[file])), key=natural, default="")
    detail: dict[str, list[float]] = {"0": [], "1": []}
    for file in (file for file in files if first in tasks[file]):
        for task, label, image in zip(tasks[file], labels[file], _images(file), strict=True):
            if task == first and len(detail[label]) < 200:
                pixels = fit(decode(image), 32, "resize").astype(np.float32)
                detail[label].append(float(np.square(np.diff(pixels, 2, axis=1)).mean()))
    if all(detail.values()):
        (low, fake), (high, real) = sorted((np.median(values), label) for label, values in detail.items())
        if high > DECISIVE * low:
            listing.notes.append(
                f"The labels have no names. Label {fake} is taken as fake, because in {first} "
                f"its images have {low / high:.0%} of the fine detail of label {real}'s."
            )
            return {fake: FAKE, real: REAL}
    raise ClofaiError(
        f"The labels have no names and neither class of {first} is clearly the blurrier, so which one is "
        "fake cannot be told; store the labels as the words real and fake."
    )
