"""How good a detector's answers on labelled images are. Fake is the positive class."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

FALSE_ALARMS = (0.01, 0.05)
Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Curve:
    """For each threshold, from the strictest down, how many fakes and reals score at or over it. Both start at 0."""

    caught: np.ndarray
    accused: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, fake: np.ndarray) -> "Curve":
        """Needs both classes. Images with equal scores pass a threshold together."""
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
        caught = np.cumsum(fake[order])[ends]
        return cls(np.append(0, caught), np.append(0, ends + 1 - caught))

    @property
    def recall(self) -> np.ndarray:
        return self.caught / self.caught[-1]

    @property
    def false_alarms(self) -> np.ndarray:
        return self.accused / self.accused[-1]

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.recall, self.false_alarms))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ (self.caught[1:] / (self.caught + self.accused)[1:]))

    def recall_at(self, false_alarms: float) -> float:
        """The most fakes that any threshold catches while it accuses at most this share of reals."""
        return float(self.recall[self.false_alarms <= false_alarms].max())


def wilson_interval(right: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share. Unlike the normal approximation, it stays honest at 0% and 100%."""
    middle = (right + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * (right * (count - right) / count + Z_95**2 / 4) ** 0.5 / (count + Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def balanced_accuracy(right: np.ndarray, fake: np.ndarray) -> tuple[float, float, float]:
    """The mean accuracy over the classes that are there, and the ends of its 95% interval.

    The classes' Wilson intervals are joined by adding their squared margins (Newcombe's method).
    """
    classes = [right[fake == kind] for kind in np.unique(fake)]
    shares = np.array([each.mean() for each in classes])
    ends = np.array([wilson_interval(int(each.sum()), len(each)) for each in classes])
    below, above = np.linalg.norm(ends - shares[:, None], axis=0) / len(classes)
    return float(shares.mean()), float(shares.mean() - below), float(shares.mean() + above)
