"""`clofai-benchmark.json`: the tasks that were written into a folder, in their order.

Replacing this one file is what adds tasks, so an addition is whole or absent. Parquet files that it does not name
were there first; they are read as any source is, and their tasks come first.
"""

import json
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from clofai_core.atomic import patiently, write_json
from clofai_core.data import MAX_SIZE
from clofai_core.errors import ClofaiError

MANIFEST = "clofai-benchmark.json"
LEDGER = "photo_splits.json"  # of a built benchmark: see `generators.reals`

FileName = Annotated[str, msgspec.Meta(pattern=r"^(train|test)-[\w-]+\.parquet$")]


class Entry(msgspec.Struct, frozen=True):
    name: str
    files: list[FileName]  # train and test; or train alone, where the split is left to `split_seed`
    photo_sides: list[int] = []


class Manifest(msgspec.Struct, frozen=True):
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_SIZE)]  # the view that is taken unless another is asked for
    fit: Literal["resize", "crop"]
    layout: str = ""  # the corrections with which the files that were there first are read
    tasks: list[Entry] = []
    pending: list[FileName] = []  # files of an addition that has not finished
    format: Literal[1] = 1

    def save(self, folder: Path) -> None:
        write_json(folder / MANIFEST, msgspec.to_builtins(self))


def parse_manifest(content: bytes, where: Path) -> Manifest:
    try:
        return msgspec.convert(json.loads(content), Manifest)  # json takes the encodings that editors save in
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise ClofaiError(
            f"{MANIFEST} in {where} is damaged, or from a newer version ({error}); "
            "restore it, or remove it to read the tasks in the order of their names."
        ) from error


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return parse_manifest(patiently((folder / MANIFEST).read_bytes), folder)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise ClofaiError(f"Cannot read {folder / MANIFEST}: {error.strerror}.") from error


def is_vacant(folder: Path) -> bool:
    """Whether there is nothing at this place, or only hidden files and what an unfinished first addition left."""
    if not folder.is_dir():
        return not folder.exists()
    manifest = read_manifest(folder)
    left = {MANIFEST, LEDGER, *manifest.pending} if manifest and not manifest.tasks else set()
    return all(path.name.startswith(".") or path.name in left for path in folder.iterdir())
