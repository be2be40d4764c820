"""Looks for what quietly ruins a real-versus-fake benchmark."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from clofai_core.data.benchmark import CLASSES, FAKE, REAL, SPLITS, Benchmark
from clofai_core.data.labels import some
from clofai_core.data.likeness import near_copies, sketch

DIFFERENT = 0.2  # total variation between the classes' distributions of a trait
UNEVEN = 3  # how many times larger one class may be than the other
FEWEST = {"train": 20, "test": 10}  # of each class
NAMED = 3  # pairs of duplicates, in each finding


def count_images(benchmark: Benchmark) -> list[dict[str, str | int]]:
    return [
        {
            "task": task.name,
            **{
                f"{name} {kind}": int(np.sum(split.labels == label))
                for name, split in zip(SPLITS, (task.train, task.test), strict=True)
                for label, kind in enumerate(CLASSES)
            },
        }
        for task in benchmark.tasks
    ]


def check_health(benchmark: Benchmark) -> list[str]:
    """A sentence for each problem found."""
    images = _Images(benchmark)
    return [*_counts(benchmark), *_duplicates(images), *_near_duplicates(images), *_differences(benchmark)]


def all_clear(benchmark: Benchmark) -> str:
    """What can be said of a benchmark in which no problem was found, and what was not looked at."""
    said = [
        f"In {benchmark.name}, each task has enough of both classes, no image is there twice, "
        "and no test image was found to be a near copy of a training image."
    ]
    if all(task.train.origins is not None for task in benchmark.tasks):
        said.append("The classes agree in file format, size and JPEG quality.")
    unseen = "Rescaled, cropped" if benchmark.fit == "crop" else "Cropped"
    said.append(f"{unseen} or mirrored copies were not looked for.")
    if benchmark.skipped:
        said.append(f"The files that were left out ({len(benchmark.skipped):,}) were not checked.")
    return " ".join(said)


def _counts(benchmark: Benchmark) -> list[str]:
    findings = []
    for row in count_images(benchmark):
        counts = {split: [int(row[f"{split} {kind}"]) for kind in CLASSES] for split in SPLITS}
        said = {split: f"{real:,} real and {fake:,} fake {split} images" for split, (real, fake) in counts.items()}
        if uneven := [split for split in SPLITS if max(counts[split]) > UNEVEN * min(counts[split])]:
            share = max(counts[uneven[-1]]) / sum(counts[uneven[-1]])
            findings.append(
                f"{row['task']} is imbalanced, with {', and '.join(said[split] for split in uneven)}. "
                f"Always answering the larger class is right on {share:.0%} of its {uneven[-1]} images."
            )
        if few := [split for split in SPLITS if min(counts[split]) < FEWEST[split]]:
            findings.append(
                f"{row['task']} has too few images for its accuracy to mean much: "
                f"{', and '.join(said[split] for split in few)}."
            )
    return findings


class _Images:
    """All of a benchmark's images, numbered through: first those for training, and then those for testing."""

    def __init__(self, benchmark: Benchmark) -> None:
        self.places = [(task.name, name) for name in SPLITS for task in benchmark.tasks]
        self.splits = [getattr(task, name) for name in SPLITS for task in benchmark.tasks]
        self.starts = np.cumsum([0, *map(len, self.splits)]).tolist()
        self.trained = self.starts[len(benchmark.tasks)]
        self.keys = np.concatenate([split.keys for split in self.splits])

    def about(self, image: int) -> tuple[tuple[int, int], str]:
        """Its split's number with its class, and its name."""
        number = bisect_right(self.starts, image) - 1
        split, row = self.splits[number], image - self.starts[number]
        return (number, int(split.labels[row])), split.names[row] if len(split.names) else f"image {row + 1}"

    def where(self, number: int, label: int) -> str:
        return "{}'s {} {}s".format(*self.places[number], CLASSES[label])


def _duplicates(images: _Images) -> list[str]:
    _, kinds, counts = np.unique(images.keys, return_inverse=True, return_counts=True)
    copies: dict[int, dict[tuple[int, int], list[str]]] = defaultdict(lambda: defaultdict(list))
    for image in np.flatnonzero(counts[kinds] > 1).tolist():
        place, name = images.about(image)
        copies[kinds[image]][place].append(name)
    pairs: dict[tuple[tuple[int, int], tuple[int, int]], list[tuple[str, str]]] = defaultdict(list)
    for found in copies.values():
        for place, names in found.items():
            pairs[place, place] += [(names[0], name) for name in names[1:]]
        for a, b in combinations(sorted(found), 2):
            # One file that several tasks share as a real, in the same split, is no accident.
            shared = a[1] == b[1] == REAL and images.places[a[0]][1] == images.places[b[0]][1]
            if not (shared and found[a] == found[b] and len(images.splits[a[0]].names)):
                pairs[a, b].append((found[a][0], found[b][0]))
    findings = []
    for (a, b), twins in sorted(item for item in pairs.items() if item[1]):
        where = f"repeated in {images.where(*a)}" if a == b else f"in both {images.where(*a)} and {images.where(*b)}"
        findings.append(f"{len(twins):,} identical image{'s are' if twins[1:] else ' is'} {where}: {_named(twins)}.")
    return findings


def _near_duplicates(images: _Images) -> list[str]:
    identical = np.isin(images.keys[images.trained :], images.keys[: images.trained])
    found = near_copies(sketch(images.splits), images.trained)
    pairs = [(images.about(a), images.about(b)) for a, b in sorted(found.items()) if not identical[a - images.trained]]
    if not pairs:
        return []
    tasks = some(images.places[number][0] for ((number, _), _), _ in pairs)
    are = (
        "images are near-duplicates of training images"
        if pairs[1:]
        else "image is a near-duplicate of a training image"
    )
    return [f"{len(pairs):,} test {are}, in {tasks}: {_named([(a[1], b[1]) for a, b in pairs])}."]


def _named(pairs: list[tuple[str, str]]) -> str:
    return "; ".join(f"{one} and {other}" for one, other in pairs[:NAMED]) + "; and more" * (len(pairs) > NAMED)


def _differences(benchmark: Benchmark) -> list[str]:
    findings = []
    for task in benchmark.tasks:
        traits = task.traits
        for trait in ("format", "size", "JPEG quality"):
            real, fake = (_shares(traits[label].get(trait, {})) for label in (REAL, FAKE))
            if trait == "size":  # photos come in countless sizes, so compare their scale
                apart = _apart(_by_scale(real), _by_scale(fake))
            else:
                apart = _apart(real, fake) if real and fake else 0
            if apart > DIFFERENT:
                findings.append(
                    f"In {task.name} the classes differ in {trait}: reals are {_usual(real)}, fakes "
                    f"{_usual(fake)}. A detector can learn that instead of the generator."
                )
    return findings


def _shares(counts: Mapping[str, int]) -> dict[str, float]:
    total = sum(counts.values())
    return {value: count / total for value, count in counts.items()}


def _by_scale(sizes: Mapping[str, float]) -> dict[str, float]:
    """A size that is common stands for itself; the rest are pooled by the power of two of their short side."""
    scales: dict[str, float] = defaultdict(float)
    for size, share in sizes.items():
        scales[size if share > 0.5 else str(min(map(int, size.split("×"))).bit_length())] += share
    return scales


def _apart(a: Mapping[str, float], b: Mapping[str, float]) -> float:
    return sum(abs(a.get(value, 0) - b.get(value, 0)) for value in {*a, *b}) / 2


def _usual(shares: Mapping[str, float]) -> str:
    return " and ".join(f"{shares[v]:.0%} {v}" for v in sorted(shares, key=lambda v: -shares[v])[:2])
