"""Knows the paper's dataset by its content, and which of its labels is fake."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.columns import Rows
from clofai_core.data.files import File, natural
from clofai_core.data.hub import ORIGINALS
from clofai_core.data.images import decode, fit
from clofai_core.data.listing import Listing
from clofai_core.errors import ClofaiError
from clofai_core.home import home

# How many rows each split and task has, by the paper. Its labels are 0 and 1, and its images 32 pixels wide.
SHAPE = {(split, f"task{n}"): rows for split, rows in (("train", 8000), ("test", 2000)) for n in range(1, 6)}
DECISIVE = 2  # how many times sharper one class must be before it is taken for the real one


def has_published_shape(tasks: Sequence[str], splits: Sequence[str | None]) -> bool:
    return Counter(zip(splits, tasks, strict=True)) == SHAPE


def settle_by_blur(
    rows: Rows, labels: Sequence[str], tasks: Sequence[str], splits: Sequence[str | None], listing: Listing
) -> dict[str, int]:
    """Its labels are not documented, but its first task's fakes come from a VAE, and are by far the blurrier class."""
    unnamed = [row for row, label in enumerate(labels) if label in ("0", "1") and splits[row] == "train"]
    first = min({tasks[row] for row in unnamed}, key=natural, default="")
    detail: dict[str, list[float]] = {"0": [], "1": []}
    chosen = [[row for row in unnamed if (tasks[row], labels[row]) == (first, label)][:200] for label in detail]
    for row, image in rows.images([*chosen[0], *chosen[1]]):
        with suppress(ClofaiError):
            pixels = fit(decode(image), 32, "resize").astype(np.float32)
            detail[labels[row]].append(float(np.square(np.diff(pixels, 2, axis=1)).mean()))
    if not all(detail.values()):
        return {}
    (low, fake), (high, real) = sorted((np.median(values), label) for label, values in detail.items())
    if high <= DECISIVE * low:
        return {}
    listing.notes.append(
        f"The labels have no names. Label {fake} is taken as fake, because in {first} "
        f"its images have {low / high:.0%} of the fine detail of label {real}'s."
    )
    return {fake: FAKE, real: REAL}


def are_downloaded_files(files: Sequence[File]) -> bool:
    """Whether these parquet files are, byte for byte, those that came from the hub or that were made of them."""
    folder = home() / "downloads" / "clofai"
    if all(file.path and file.path.parent == folder for file in files):
        return True
    try:
        known = [set(line.split()) for line in (folder / ORIGINALS).read_text(encoding="ascii").splitlines()]
    except OSError:
        return False
    found: set[str] = set()
    for file in files:
        if not any(len(digests) == len(files) and found <= digests for digests in known):
            return False
        with file.open() as stream:
            found.add(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]
    return found in known
