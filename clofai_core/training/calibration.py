"""Turns a stage's logits into probabilities, and sets how unusual an image may be and still get a verdict.

Both are fitted on training images only. The test sets are used here just to report how well that went.
"""

from typing import Any

import numpy as np
import torch
from scipy.special import expit

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.edits import edited
from clofai_core.detector.detector import Detector
from clofai_core.detector.familiarity import SURE, Familiarity
from clofai_core.detector.heads.discriminants import Discriminants
from clofai_core.training.learner import Learner
from clofai_core.training.measures import calibration_error

# The share of held-back images that pass as familiar. A wrong "fake" does more harm, so it is held to less.
FAMILIAR_SHARE = {"real": 0.97, "fake": 0.9}
# Familiar images average 1. Held-back ones may share photos with the training images, so new photos lie further.
LEAST_LIMIT = {"real": 2.0, "fake": 1.15}
FALSE_FAKES = 0.05  # of edited reals that may be called fake
EDITED_IMAGES = 100
BINS = 20


def calibrate(learner: Learner, familiarity: Familiarity, test_logits: list[np.ndarray]) -> dict[str, Any]:
    model, feed, stage = learner.model, learner.feed, learner.stage
    familiarity.learn(lambda: feed.familiar(stage))
    images, labels = feed.calibration(stage)
    inputs = model.encode(images)
    logits = model.logits_of(inputs)
    rows = torch.stack([logits, labels.float(), familiarity.novelty(images, inputs, logits)], 1)
    # Old tasks' images are gone. Their scores still hold only under a head that overwrites nothing.
    keeps = isinstance(model.head, Discriminants)
    familiarity.held_back = torch.cat([familiarity.held_back, rows]) if keeps else rows
    z, y, novelty = familiarity.held_back.double().numpy().T
    # A model is overconfident on images that it trained on, so those may soften it but never sharpen it.
    slope = fit_slope(z, y, 4 if learner.config.held_back else 1)

    seen = [task.test.labels for task in feed.benchmark.tasks[: stage + 1]]
    p_fake, truth = expit(slope * np.concatenate(test_logits[: stage + 1])), np.concatenate(seen)
    limits = {
        kind: max(LEAST_LIMIT[kind], float(np.quantile(novelty, share))) for kind, share in FAMILIAR_SHARE.items()
    }
    reals = images[labels == REAL][:EDITED_IMAGES]
    limits["fake"] = min(limits["fake"], _limit_from_edits(model, familiarity, reals, slope))
    result = {
        "slope": slope,
        "novelty_limits": {kind: round(limit, 4) for kind, limit in limits.items()},
        "calibration_error": calibration_error(p_fake, truth),
        "histogram": [np.histogram(p_fake[truth == kind], BINS, (0, 1))[0].tolist() for kind in (REAL, FAKE)],
    }
    if keeps:
        named = [model.head.generator_scores(test).argmax(1).numpy() for test in feed.tests[: stage + 1]]
        pairs = zip(named, seen, strict=True)
        result["confusion"] = [np.bincount(n[kind == FAKE], minlength=stage + 1).tolist() for n, kind in pairs]
    return result


def _limit_from_edits(model: Detector, familiarity: Familiarity, reals: torch.Tensor, slope: float) -> float:
    """The novelty under which few reals are called fake after any one kind of edit."""
    limits = []
    for images in map(torch.from_numpy, edited(reals.numpy(), int(torch.randint(2**31, ())))):
        inputs = model.encode(images)
        logits = model.logits_of(inputs)
        accused = torch.where(
            (slope * logits).sigmoid() >= SURE, familiarity.novelty(images, inputs, logits), torch.inf
        )
        limits.append(float(accused.sort().values[int(FALSE_FAKES * len(accused))]))
    return min(limits)


def fit_slope(logits: np.ndarray, labels: np.ndarray, most: float) -> float:
    """Temperature scaling. A prior around 1 keeps the slope finite on a faultless sample, and a floor under
    each likelihood keeps one wild logit from flattening all the rest."""
    slopes = np.geomspace(0.01, most, 200)
    likelihood = 1e-3 + expit(np.outer(slopes, np.where(labels == FAKE, logits, -logits)))
    return round(float(slopes[np.argmax(np.log(likelihood).sum(1) - np.log(slopes) ** 2 / 2)]), 5)
