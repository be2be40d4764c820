"""Deal a folder's images out to tasks: none is used twice, and no photo is in both train and test."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from clofai_core.atomic import write_json
from clofai_core.data.benchmark import REAL, SPLITS, Benchmark
from clofai_core.data.images import fit, read_image
from clofai_core.data.manifest import LEDGER
from clofai_core.errors import ClofaiError
from clofai_core.generators.crops import cut_crops
from clofai_core.progress import Progress

TEST_SHARE = 0.2
SPARE_CROPS = 25  # for each real of a task, this many more are cut for the generators to learn from
SPARE_CROP_BYTES = 200 * 10**6

Ledger = dict[str, str]
"""The split of every photo that a benchmark's builds have seen, by the digest of its pixels."""


@dataclass(frozen=True)
class Reals:
    train: np.ndarray  # uint8 [tasks, N, S, S, 3]
    test: np.ndarray  # uint8 [tasks, N, S, S, 3]
    lessons: np.ndarray  # uint8 [N, S, S, 3], all from training photos: what the generators learn from
    ledger: Ledger
    skipped: list[str]
    sides: tuple[int, int]  # the least and the greatest short side among the photos


def deal_reals(
    files: Sequence[Path],
    *,
    tasks: int,
    per_class: int,
    size: int,
    crops: bool,
    existing: Benchmark | None,
    ledger: Ledger,
    rng: np.random.Generator,
    progress: Progress,
) -> Reals:
    """Choose `per_class` reals for each new task, leaving out those that `existing` already holds."""
    tested = round(per_class * TEST_SHARE)
    needed = {"train": tasks * (per_class - tested), "test": tasks * tested}
    used = _reals_in(existing)
    spare = min(SPARE_CROPS * per_class, SPARE_CROP_BYTES // (3 * size**2))
    crops_each = -(-(2 * tasks * per_class + spare) // len(files))

    ledger, seen = dict(ledger), set(used)
    photos: dict[str, list[np.ndarray]] = {}  # the unused images of each photo
    known: list[np.ndarray] = []  # whole images that earlier tasks train on
    names: dict[str, str] = {}
    skipped: list[str] = []
    sides: list[int] = []
    for number, file in enumerate(files):
        progress("Reading the real images", number / len(files))
        try:
            photo = read_image(file)
        except ClofaiError as error:
            skipped.append(f"{file}: {error}")
            continue
        key = _digest(photo.tobytes())
        if key in names:
            skipped.append(f"{file}: it is a copy of {names[key]}.")
            continue
        names[key] = file.name
        whole = fit(photo, size, existing.fit if existing else "resize")
        if split := used.get(_digest(whole.tobytes())):
            ledger.setdefault(key, split)
        if split == "train":
            known.append(whole)
        images = cut_crops(photo, size, crops_each, rng) if crops else [whole]
        if not images:
            skipped.append(f"{file}: it is too small or too flat for {size}×{size} crops.")
            continue
        photos[key] = []
        sides.append(min(photo.size))
        for image in images:
            if (digest := _digest(image.tobytes())) not in seen:
                seen.add(digest)
                photos[key].append(image)

    order = [str(key) for key in rng.permutation(list(photos))]
    _assign_splits(order, photos, ledger, needed["test"], tested / per_class)
    supply = {split: _in_turn([photos[key] for key in order if ledger[key] == split]) for split in SPLITS}
    if any(len(supply[split]) < needed[split] for split in SPLITS):
        advice = "add photos" if crops else "add images, cut crops from them"
        raise ClofaiError(
            f"Too few real images: {needed['train']:,} are needed for training and {needed['test']:,} for "
            f"testing, but the {len(files):,} files ({len(skipped):,} skipped) give {len(supply['train']):,} "
            f"and {len(supply['test']):,} unused ones; {advice} or ask for fewer per class."
        )
    train, test = (
        rng.permutation(np.stack(supply[split][: needed[split]])).reshape(tasks, -1, size, size, 3) for split in SPLITS
    )
    return Reals(train, test, np.stack(supply["train"] + known), ledger, skipped, (min(sides), max(sides)))


def read_ledger(folder: Path) -> Ledger:
    path = folder / LEDGER
    if not path.exists():
        return {}
    try:
        splits = json.loads(path.read_bytes())
        return {key: split for split in SPLITS for key in splits[split]}
    except (ValueError, KeyError, TypeError) as error:
        raise ClofaiError(f"{path} is damaged, so training and test photos cannot be kept apart.") from error


def write_ledger(folder: Path, ledger: Ledger) -> None:
    splits = {split: sorted(key for key in ledger if ledger[key] == split) for split in SPLITS}
    write_json(folder / LEDGER, splits)


def _assign_splits(
    order: list[str], photos: dict[str, list[np.ndarray]], ledger: Ledger, needed: int, share: float
) -> None:
    """Give each new photo a split: test, until that has its share of photos and the images it needs."""
    new = [key for key in order if key not in ledger]
    supply = sum(len(photos[key]) for key in order if ledger.get(key) == "test")
    for number, key in enumerate(new):
        ledger[key] = "test" if supply < needed or number < int(share * len(new)) else "train"
        supply += len(photos[key]) * (ledger[key] == "test")


def _in_turn(photos: list[list[np.ndarray]]) -> list[np.ndarray]:
    """One image from each photo, then a second from each, and so on."""
    return [image for image in chain.from_iterable(zip_longest(*photos)) if image is not None]


def _reals_in(benchmark: Benchmark | None) -> dict[str, str]:
    """The split of each real image, by its digest."""
    return {
        _digest(image.tobytes()): name
        for task in (benchmark.tasks if benchmark else ())
        for name, split in zip(SPLITS, (task.train, task.test), strict=True)
        for image, label in zip(split.images, split.labels, strict=True)
        if label == REAL
    }


def _digest(pixels: bytes) -> str:
    return hashlib.sha256(pixels).hexdigest()[:16]
