"""From a table of features to a calibrated detector."""

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from clofai_core.detector.calibration import Calibration
from clofai_core.detector.detector import Detector
from clofai_core.detector.heads.base import Lesson
from clofai_core.detector.heads.ridge import Ridge
from scripts.ready.table import DESIGN, Table

RIDGE = 0.5
STRETCH = 2  # of an image's versions about their mean, which punishes their scores for differing
ACCUSED = 0.015  # the share of reals that may be called fake, when their repository is left out
CLEARED = 0.04  # the share of fakes that may be called real, likewise
NOVELTY_LIMIT = 1.6  # about 99% of fitted images lie within it, and blank ones and noise beyond
HELD_OUT = 24  # images of each family whose features are shipped to report on
HELD_BACK = {"real": 32, "fake": 8}  # and to calibrate on
NO_IMAGES = torch.zeros(0)  # novelty among photos is a matter of features alone


def fit_detector(table: Table) -> tuple[Detector, Table, np.ndarray]:
    """The detector, the rows that it was fitted on, and the logit of each when its repository is left out."""
    detector = Detector.new(DESIGN).eval()
    record, head = detector.record, detector.network.head
    record.sources = list(dict.fromkeys(table.each("family").tolist()))
    record.sides = DESIGN.size, DESIGN.size
    detector.trained_on = table.signature[table.web]

    aside = {family: _set_aside(table, family) for family in record.sources}
    fitted = table.where(~torch.isin(table.image, table.image[np.concatenate([*aside.values()])]))
    logits = _fit_head(head, fitted)
    record.calibration = _calibration(logits, fitted.fake)

    detector.novelty.learn(NO_IMAGES, _lesson(fitted))  # the first lesson sets the scale of distances
    means = []
    for family in record.sources:
        own = fitted.where(fitted.each("family") == family)
        detector.novelty.learn(NO_IMAGES, _lesson(own))
        if own.fake.any():
            record.generators.append(family)
            means.append(head.standardised(own.features.float()).mean(0))
    head.name_generators(torch.stack(means))

    for place, rows in enumerate(aside.values()):
        for samples, chosen in ((detector.held_out, rows[:HELD_OUT]), (detector.held_back, rows[HELD_OUT:])):
            features = table.features[chosen].float()
            novelty = detector.novelty(NO_IMAGES, features, head(features)[:, 0])
            samples.add(features, table.labels[chosen], place, torch.ones(len(chosen), dtype=torch.bool), novelty)
    return detector, fitted, logits


def _set_aside(table: Table, family: str) -> np.ndarray:
    """Rows of web images, drawn at random, and at most a third of the family's."""
    rows = np.flatnonzero((table.each("family") == family) & table.web)
    wanted = HELD_OUT + HELD_BACK[table.each("label")[rows[0]]]
    return np.random.default_rng(0).permutation(rows)[: min(wanted, len(rows) // 3)]


def _fit_head(head: Ridge, table: Table) -> np.ndarray:
    features = table.features.float()
    head.standardise_by(features)
    head.ridge.fill_(RIDGE)
    repository = torch.from_numpy(np.unique(table.each("repository"), return_inverse=True)[1])
    fake = torch.from_numpy(table.fake)
    rows = _stretched(head.standardised(features), table.image, STRETCH)
    scores = head.fit(rows, fake, _weights(table, repository), repository)
    return head.log_odds(_stretched(scores[:, None], table.image, 1 / STRETCH)[:, 0]).numpy()


def _stretched(rows: Tensor, image: Tensor, factor: float) -> Tensor:
    _, image, count = image.unique(return_inverse=True, return_counts=True)
    means = torch.zeros(len(count), rows.shape[1]).index_add_(0, image, rows) / count[:, None]
    return means[image].lerp(rows, factor)


def _weights(table: Table, repository: Tensor) -> Tensor:
    """An image's versions share its weight. A repository's reals, or fakes, count as the root of their number, since
    they are alike. Both classes count the same, and the average image counts once."""
    fake = torch.from_numpy(table.fake)
    share = 1 / table.image.bincount()[table.image]
    group = 2 * repository + fake
    weights = share / group.bincount(share)[group].sqrt()
    return weights * share.sum() / 2 / fake.long().bincount(weights)[fake.long()]


def _calibration(logits: np.ndarray, fake: np.ndarray) -> Calibration:
    real_up_to, fake_from = np.quantile(logits[fake], CLEARED), np.quantile(logits[~fake], 1 - ACCUSED)
    return Calibration(1, float(expit(real_up_to)), float(expit(fake_from)), NOVELTY_LIMIT, NOVELTY_LIMIT)


def _lesson(table: Table) -> Lesson:
    return Lesson(table.features.float(), table.labels, table.image, torch.from_numpy(table.web))
