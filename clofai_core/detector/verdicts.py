"""From an image's logit, novelty and size to a verdict, or the reason why there is none."""

import math
from dataclasses import dataclass, field

import numpy as np

from clofai_core.detector.calibration import Calibration

SIZE_TOLERANCE = 1.1
UNFAMILIAR = "It is unlike the images that the detector learned from: edited otherwise, or from elsewhere."


@dataclass(frozen=True)
class Prediction:
    p_fake: float
    verdict: str  # real, fake or unsure
    reason: str | None  # why it is unsure
    generator: str | None  # of a fake: the learned generator that it is most like, if the head can tell
    logit: float
    novelty: float  # about 1 for a familiar image
    unfamiliar: bool  # the novelty is past the limit for any verdict
    features: np.ndarray = field(repr=False, compare=False)


def judge(
    calibration: Calibration, logit: float, novelty: float, side: int, sides: tuple[int, float]
) -> tuple[float, str, str | None]:
    """The probability of fake, the verdict and its reason. `sides` are the short sides that may get a verdict."""
    if not math.isfinite(logit):
        return 0.5, "unsure", UNFAMILIAR
    p_fake = float(calibration.p_fake(np.array(logit)))
    reason = _doubt(calibration, p_fake, novelty, side, sides)
    return round(p_fake, 6), "unsure" if reason else "fake" if p_fake >= calibration.fake_from else "real", reason


def _doubt(limits: Calibration, p_fake: float, novelty: float, side: int, sides: tuple[int, float]) -> str | None:
    least, most = sides
    if not least / SIZE_TOLERANCE <= side <= most * SIZE_TOLERANCE:
        learned = f"{least}" if least == most else f"{least} or more" if most == math.inf else f"{least} to {most}"
        return (
            f"Its short side is {side} pixels, and the detector learned from images of {learned}; "
            "rescaling changes the traces that it reads."
        )
    if not novelty < limits.novelty_limit:
        return UNFAMILIAR
    if limits.real_up_to < p_fake < limits.fake_from:
        return "The evidence is too weak either way."
    if p_fake >= limits.fake_from and novelty >= limits.fake_novelty_limit:
        return "It is not typical of the fakes that the detector learned, and edited real photos can score as high."
    return None
