"""Turns a stage's logits into probabilities, and sets how unusual an image may be and still get a verdict.

Both are fitted on training images only. The test sets are used here just to report how well that went.
"""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import expit

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.edits import edited
from clofai_core.models.detector import Detector
from clofai_core.models.discriminants import Discriminants
from clofai_core.models.familiarity import SURE, Familiarity
from clofai_core.training.learner import Learner
from clofai_core.training.measures import calibration_error

FAMILIAR_SHARE = 0.9  # of held-back images that pass as familiar
LEAST_LIMIT = 1.15  # familiar images average 1, whatever a handful of held-back ones suggest
FALSE_FAKES = 0.05  # of edited reals that may be called fake
EDITED_IMAGES = 100
BINS = 20


def calibrate(learner: Learner, familiarity: Familiarity, test_logits: list[np.ndarray]) -> dict[str, Any]:
    model, feed, stage = learner.model, learner.feed, learner.stage
    familiarity.learn(*feed.familiar(stage))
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
    limit = max(LEAST_LIMIT, float(np.quantile(novelty, FAMILIAR_SHARE)))
    fake_limit = min(limit, _limit_from_edits(model, familiarity, images[labels == REAL][:EDITED_IMAGES], slope))
    result = {
        "slope": slope,
        "novelty_limits": {"real": round(limit, 4), "fake": round(fake_limit, 4)},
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
    """Temperature scaling, with Platt's softened targets so that a faultless sample gives a finite slope."""
    doubt = 1 / (len(labels) / 2 + 2)
    targets = np.where(labels == FAKE, 1 - doubt, doubt)

    def loss(slope: float) -> float:
        return float(np.mean(np.logaddexp(0, slope * logits) - targets * slope * logits))

    return round(float(minimize_scalar(loss, bounds=(0.01, most), method="bounded").x), 5)
