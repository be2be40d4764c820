"""Looks for what quietly ruins a real-versus-fake benchmark."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from clofai_core.data.benchmark import CLASSES, FAKE, REAL, SPLITS, Benchmark

DIFFERENT = 0.2  # total variation between the classes' distributions of a trait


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
    return [*_duplicates(benchmark), *_differences(benchmark)]


def _duplicates(benchmark: Benchmark) -> list[str]:
    places: dict[bytes, set[tuple[int, str, int]]] = defaultdict(set)
    for number, task in enumerate(benchmark.tasks):
        for name, split in zip(SPLITS, (task.train, task.test), strict=True):
            for pixels, label in zip(np.asarray(split.images), split.labels.tolist(), strict=True):
                places[hashlib.blake2b(pixels.data, digest_size=12).digest()].add((number, name, label))
    pairs = Counter(pair for found in places.values() for pair in combinations(sorted(found), 2))

    def where(task: int, split: str, label: int) -> str:
        return f"{benchmark.tasks[task].name}'s {split} {CLASSES[label]}s"

    return [
        f"{count:,} identical image{'s are' if count > 1 else ' is'} in both {where(*a)} and {where(*b)}."
        for (a, b), count in sorted(pairs.items())
    ]


def _differences(benchmark: Benchmark) -> list[str]:
    findings = []
    for task in benchmark.tasks:
        for trait in ("format", "size", "JPEG quality"):
            real, fake = (_shares(task.traits[label].get(trait, {})) for label in (REAL, FAKE))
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
