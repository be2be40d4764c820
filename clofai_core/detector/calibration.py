"""Turns logits into probabilities, and sets how sure and how familiar an image must be to get a verdict."""

import numpy as np
from msgspec import Struct
from scipy.special import expit

from clofai_core.data.benchmark import FAKE, REAL

SURE = 0.8  # a verdict needs at least this probability
ACCUSED = 0.03  # the share of held-back reals that may be called fake
CLEARED = 0.05  # the share of held-back fakes that may be called real
FAMILIAR = (0.97, 0.9)  # the share of held-back images that may be called real, and fake, for all their novelty
UNLIMITED = 1e30  # JSON has no infinity


class Calibration(Struct, frozen=True):
    slope: float = 1.0  # p(fake) is sigmoid(slope · logit)
    real_up_to: float = 1 - SURE
    fake_from: float = SURE
    novelty_limit: float = UNLIMITED  # from which no verdict is given
    fake_novelty_limit: float = UNLIMITED  # from which that of fake is not: a wrong one does more harm

    def p_fake(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.slope * np.asarray(logits, np.float64))


def fit_calibration(
    logits: np.ndarray,
    labels: np.ndarray,
    degraded: np.ndarray,
    novelty: np.ndarray,
    least_limits: tuple[float, float],
    *,
    unseen: bool,
) -> Calibration:
    """`unseen` says that these images were not trained on. Others may soften a model, but never sharpen it."""
    logits, novelty = np.nan_to_num(logits), np.nan_to_num(novelty, nan=UNLIMITED, posinf=UNLIMITED)
    slope = fit_slope(logits, labels, 4 if unseen else 1)
    p_fake, real_up_to, fake_from = expit(slope * logits), 1 - SURE, SURE
    for kind in (degraded, ~degraded):  # errors gather among the degraded, where a shared limit would not show them
        real_up_to = min(real_up_to, 1 - _exceeded_by(1 - p_fake[kind & (labels == FAKE)], CLEARED))
        fake_from = max(fake_from, _exceeded_by(p_fake[kind & (labels == REAL)], ACCUSED))
    limits = (
        max(least, float(np.quantile(novelty, share))) for least, share in zip(least_limits, FAMILIAR, strict=True)
    )
    return Calibration(slope, real_up_to, fake_from, *(round(limit, 4) for limit in limits))


def _exceeded_by(values: np.ndarray, share: float) -> float:
    """A figure that about `share` of new values exceed; 0 where the values are too few to tell."""
    above = int(share * (len(values) + 1))
    return float(np.sort(values)[-above]) if above else 0.0


def fit_slope(logits: np.ndarray, labels: np.ndarray, most: float) -> float:
    """Temperature scaling. A prior around 1 keeps the slope near it on a small or faultless sample, and a floor
    under each likelihood keeps one wild logit from flattening all the rest."""
    slopes = np.geomspace(0.01, most, 200)
    likelihood = 1e-3 + expit(np.outer(slopes, np.where(labels == FAKE, logits, -logits)))
    return round(float(slopes[np.argmax(np.log(likelihood).sum(1) - np.log(slopes) ** 2 / 2)]), 5)
