"""A benchmark: an ordered list of tasks, each with training and test images."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from clofai_core.errors import ClofaiError

REAL, FAKE = 0, 1
CLASSES = ("real", "fake")
SPLITS = ("train", "test")


@dataclass(frozen=True)
class Split:
    images: np.ndarray  # uint8 [N, S, S, 3]; mapped from the cache, so it may be larger than memory
    labels: np.ndarray  # uint8 [N], REAL or FAKE

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Task:
    name: str
    train: Split
    test: Split
    fingerprint: str = ""  # of the pixels and labels
    traits: Sequence[dict[str, Any]] = ()  # for each class, how many files had each format, size and quality


@dataclass(frozen=True)
class Benchmark:
    name: str
    tasks: Sequence[Task]
    fit: str = "resize"  # how an image is brought to the benchmark's size
    notes: Sequence[str] = ()  # what the reader had to decide, such as which label means fake
    skipped: Sequence[str] = field(default=(), repr=False)  # files left out, each with its reason

    @property
    def size(self) -> int:
        return int(self.tasks[0].train.images.shape[1])

    @property
    def fingerprint(self) -> str:
        return joint_fingerprint(task.fingerprint for task in self.tasks)

    @property
    def source_sides(self) -> tuple[int, int]:
        """The least and the greatest short side, in pixels, among the files that the images came from."""
        sizes = {size for task in self.tasks for traits in task.traits for size in traits["size"]}
        sides = [min(map(int, size.split("×"))) for size in sizes] or [self.size]
        return min(sides), max(sides)

    def select(self, wanted: Sequence[str]) -> "Benchmark":
        """The tasks with these names or 1-based numbers, in this order; all of them if none is named."""
        known = {str(number): task for number, task in enumerate(self.tasks, 1)}
        known |= {task.name.casefold(): task for task in self.tasks}
        for name in wanted:
            if name.casefold() not in known:
                names = ", ".join(task.name for task in self.tasks)
                raise ClofaiError(f"{self.name} has no task {name!r}; its tasks are {names}.")
        tasks = [known[name.casefold()] for name in wanted]
        if len({task.name for task in tasks}) < len(tasks):
            raise ClofaiError(f"The task order {','.join(wanted)} names a task twice.")
        return replace(self, tasks=tasks or self.tasks)


def joint_fingerprint(parts: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]
