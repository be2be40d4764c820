"""What a lesson or a threshold changes, measured before anything is kept. Importing this loads no torch."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from clofai_core.evaluation.measures import wilson_interval

COLUMNS = ("source", "images", "right before", "right after", "95% interval", "called fake before", "called fake after")
PIN_COLUMNS = ("pinned image", "is", "before", "after", "outcome")


class Figure(msgspec.Struct, frozen=True):
    """Shares of one source's reals or fakes. An answer is right if p(fake) lies on the true side of one half."""

    source: str
    label: str  # real or fake
    count: int
    before: float
    after: float
    interval: tuple[float, float]  # of `after`
    called_fake_before: float
    called_fake_after: float

    @classmethod
    def of(cls, source: str, label: str, before: "Answers", after: "Answers") -> "Figure":
        right, count = after.right(label), len(after.p_fake)
        shares = before.right(label).mean(), right.mean(), before.called_fake.mean(), after.called_fake.mean()
        was, now, called, called_now = (round(float(share), 4) for share in shares)
        low, high = (round(end, 4) for end in wilson_interval(int(right.sum()), count))
        return cls(source, label, count, was, now, (low, high), called, called_now)

    def cells(self) -> list[str]:
        shares = f"{self.before:.0%}", f"{self.after:.0%}", "{:.0%} to {:.0%}".format(*self.interval)
        called = f"{self.called_fake_before:.0%}", f"{self.called_fake_after:.0%}"
        return [self.source, f"{self.count:,} {self.label}{'s' * (self.count != 1)}", *shares, *called]


class Answers(msgspec.Struct, frozen=True):
    p_fake: np.ndarray
    verdict: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Answers":
        return Answers(self.p_fake[rows], self.verdict[rows])

    def right(self, label: str) -> np.ndarray:
        return (self.p_fake >= 0.5) == (label == "fake")

    @property
    def called_fake(self) -> np.ndarray:
        return self.verdict == "fake"


class Recheck(msgspec.Struct, frozen=True):
    """A pinned image's verdict and p(fake) from the parent and from the new version."""

    name: str
    label: str
    before: str
    after: str
    p_before: float
    p_after: float

    @property
    def outcome(self) -> str:
        was, now = self._standing(self.before, self.p_before), self._standing(self.after, self.p_after)
        return "undone" if now < was else "better" if now > was else "holds" if now > 0 else "still wrong"

    def _standing(self, verdict: str, p_fake: float) -> int:
        """2 for the right verdict, 1 for a lean towards it, and the negatives for the wrong ones."""
        return (1 if verdict == "unsure" else 2) * (1 if (p_fake >= 0.5) == (self.label == "fake") else -1)

    def cells(self) -> list[str]:
        answers = f"{self.before} ({self.p_before:.2f})", f"{self.after} ({self.p_after:.2f})"
        return [self.name, self.label, *answers, self.outcome]


class Threshold(msgspec.Struct, frozen=True):
    accuse: float  # the share of the user's reals that may be called fake
    reals: int  # how many it was set on
    fake_from: float  # the p(fake) from which an image is called fake


class Table(msgspec.Struct, frozen=True):
    title: str
    note: str
    columns: Sequence[str]
    rows: list[list[str]]


class Proof(msgspec.Struct, kw_only=True):
    parent: str
    name: str
    summary: str
    findings: list[str] = []  # the figures that matter most, as sentences
    warnings: list[str] = []
    new: list[Figure] = []  # on the user's images
    new_basis: str = ""
    earlier: list[Figure] = []  # on each source that the parent knew
    earlier_basis: str = ""
    resembling: list[Figure] = []  # on the earlier images of the other class that are most like the lesson
    lessons: list[Figure] = []  # on the images of earlier lessons
    pins: list[Recheck] = []
    threshold: Threshold | None = None
    skipped: list[str] = []  # a sentence for each file that was not used

    def as_dict(self) -> dict[str, Any]:
        pins = [msgspec.to_builtins(pin) | {"outcome": pin.outcome} for pin in self.pins]
        return msgspec.to_builtins(self) | {"pins": pins}

    def tables(self) -> Iterator[Table]:
        """As the terminal, the page and the model card show it."""
        for title, note, figures in (
            ("Your images", self.new_basis, self.new),
            ("The cost", "The tenth of the other class's held-out images most like the lesson.", self.resembling),
            ("Earlier sources", self.earlier_basis, self.earlier),
            ("Earlier lessons", "On images that those lessons taught: do they still hold?", self.lessons),
        ):
            if figures:
                yield Table(title, note, COLUMNS, [figure.cells() for figure in figures])
        if self.pins:
            yield Table("Pinned images", "Verdict and p(fake).", PIN_COLUMNS, [pin.cells() for pin in self.pins])


def mean_accuracy(figures: Sequence[Figure]) -> tuple[float, float]:
    """Before and after: the mean over sources within each class, and then over the classes."""
    classes = [[(f.before, f.after) for f in figures if f.label == label] for label in ("real", "fake")]
    before, after = np.mean([np.mean(rows, 0) for rows in classes if rows], 0)
    return float(before), float(after)
