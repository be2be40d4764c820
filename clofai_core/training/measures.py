"""From logits and labels to the figures that events carry."""

from collections.abc import Sequence

import numpy as np

from clofai_core.data.benchmark import FAKE, REAL


def recalls(logits: Sequence[np.ndarray], labels: Sequence[np.ndarray]) -> dict[str, list[float]]:
    """For each task, recall on reals and on fakes, and their mean: the balanced accuracy."""
    pairs = list(zip(logits, labels, strict=True))
    real = [float(np.mean(z[y == REAL] <= 0)) for z, y in pairs]
    fake = [float(np.mean(z[y == FAKE] > 0)) for z, y in pairs]
    accuracy = [(a + b) / 2 for a, b in zip(real, fake, strict=True)]
    return {
        key: np.round(values, 8).tolist() for key, values in {"accuracy": accuracy, "real": real, "fake": fake}.items()
    }


def auc(logits: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a random fake scores above a random real, a tie counting half."""
    reals, fakes = np.sort(logits[labels == REAL]), logits[labels == FAKE]
    below = np.searchsorted(reals, fakes, "left") + np.searchsorted(reals, fakes, "right")
    return round(float(below.mean() / 2 / len(reals)), 6)


def calibration_error(p_fake: np.ndarray, labels: np.ndarray, bins: int = 15) -> float:
    """The gap between p and the share of fakes, averaged over equal bins of p, with the classes weighed alike."""
    weights = 0.5 / np.bincount(labels)[labels]
    gaps = np.bincount(np.minimum(p_fake * bins, bins - 1).astype(int), weights * (p_fake - labels))
    return round(float(np.abs(gaps).sum()), 6)
