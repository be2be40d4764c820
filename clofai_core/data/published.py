"""The paper's dataset: where it is kept, and how it is known under another name."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from clofai_core.data.files import File
from clofai_core.data.hub import ORIGINALS, PUBLISHED, download_dataset, is_here
from clofai_core.home import home
from clofai_core.progress import Progress, silent

SOURCE = f"hf:{PUBLISHED}"
NOTE = f"These are the files of the published dataset, {PUBLISHED}."
# How many rows each split and task has, by the paper. Its labels are 0 and 1, and its images 32 pixels wide.
SHAPE = {(split, f"task{n}"): rows for split, rows in (("train", 8000), ("test", 2000)) for n in range(1, 6)}


def is_downloaded() -> bool:
    return is_here(SOURCE)


def download_published(progress: Progress = silent) -> Path:
    return download_dataset(SOURCE, progress)


def is_published(source: str, notes: Iterable[str]) -> bool:
    """Whether the benchmark that a run's `data` setting led to, and that has these notes, is the paper's dataset."""
    return NOTE in notes or source == "clofai"


def are_downloaded_files(files: Sequence[File]) -> bool:
    """Whether these parquet files are, byte for byte, those that came from the hub or that were made of them."""
    folder = home() / "downloads" / "clofai"
    if all(file.path and file.path.parent == folder for file in files):
        return True
    try:
        known = [set(line.split()) for line in (folder / ORIGINALS).read_text(encoding="ascii").splitlines()]
    except OSError:
        return False
    found = set()
    for file in files:
        if not any(len(digests) == len(files) and found <= digests for digests in known):
            return False
        with file.open() as stream:
            found.add(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[arg-type]
    return found in known
