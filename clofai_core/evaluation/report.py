"""A detector's answers on labelled images, summed up for each source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from clofai_core.data.files import natural
from clofai_core.evaluation.measures import FALSE_ALARMS, Curve, balanced_accuracy
from clofai_core.training.measures import calibration_error

CURVE_POINTS = 200
DIGITS = 6


@dataclass(frozen=True, slots=True)
class Answer:
    source: str
    fake: bool  # the label
    logit: float  # of the calibrated probability, which itself rounds to 0 or 1 and would tie
    verdict: str

    @property
    def right(self) -> bool:
        return (self.logit > 0) == self.fake


def summarise(answers: Sequence[Answer]) -> dict[str, Any]:
    """The figures over all images and for each source, the least accurate first, and the ROC curve."""
    fake, logits = np.array([a.fake for a in answers]), np.array([a.logit for a in answers])
    verdicts, right = np.array([a.verdict for a in answers]), np.array([a.right for a in answers])
    names = sorted({a.source for a in answers}, key=natural)
    numbers = {name: number for number, name in enumerate(names)}
    sources = np.array([numbers[a.source] for a in answers])

    def figures(own: np.ndarray) -> dict[str, Any]:
        accuracy, *interval = balanced_accuracy(right[own], fake[own])
        decided = own & (verdicts != "unsure")
        # Ranking needs both classes, so a source of one class is set against all images of the other.
        ranked = own | ~np.isin(fake, fake[own])
        return {
            "reals": int((own & ~fake).sum()),
            "fakes": int((own & fake).sum()),
            "accuracy": round(accuracy, DIGITS),
            "accuracy_interval": [round(end, DIGITS) for end in interval],
            **_ranking(logits[ranked], fake[ranked]),
            "decided": _share(decided[own]),
            "right_when_decided": _share((verdicts[decided] == "fake") == fake[decided]),
            "reals_accused": _share(verdicts[own & ~fake] == "fake"),
        }

    rows = [{"source": name, **figures(sources == number)} for name, number in numbers.items()]
    return {
        "overall": figures(np.ones(len(answers), bool)),
        "sources": sorted(rows, key=lambda row: row["accuracy"]),
        "roc": _thinned(Curve.of(logits, fake)) if fake.any() and not fake.all() else None,
    }


def _ranking(logits: np.ndarray, fake: np.ndarray) -> dict[str, float | None]:
    keys = ["auc", "average_precision", *(f"recall_at_{100 * share:g}" for share in FALSE_ALARMS), "calibration_error"]
    if fake.all() or not fake.any():
        return dict.fromkeys(keys)
    curve, gap = Curve.of(logits, fake), calibration_error(expit(logits), fake.astype(int))
    values = [curve.auc, curve.average_precision, *map(curve.recall_at, FALSE_ALARMS), gap]
    return {key: round(value, DIGITS) for key, value in zip(keys, values, strict=True)}


def _share(marks: np.ndarray) -> float | None:
    return round(float(marks.mean()), DIGITS) if len(marks) else None


def _thinned(curve: Curve) -> dict[str, list[float]]:
    """Points of the curve, evenly spaced along it."""
    along = curve.false_alarms + curve.recall
    kept = np.unique(np.searchsorted(along, np.linspace(0, 2, CURVE_POINTS)))
    return {key: getattr(curve, key)[kept].round(DIGITS).tolist() for key in ("false_alarms", "recall")}
