"""The recursive ridge head, beside scikit-learn's on all the data at once."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as Reference

from clofai_core.detector.heads import ridge
from clofai_core.detector.heads.base import Lesson


def source(direction, count, seed, width=300):
    """Reals about zero, and fakes moved along one axis."""
    features = torch.randn(count, width, generator=torch.Generator().manual_seed(seed))
    labels = torch.arange(count) % 2
    features[:, 10 * direction : 10 * direction + 10] += 1.5 * labels[:, None]
    return Lesson.of(features, labels)


def reference(head, features, labels, weights=None):
    x = head.standardised(features).double().numpy()
    return Reference(ridge.RIDGE, fit_intercept=False).fit(x, 2.0 * labels.numpy() - 1, weights)


def test_lessons_one_by_one_give_the_fit_of_all_at_once():
    head, lessons = ridge.Ridge(300), [source(n, 60, n) for n in range(3)]
    for lesson in lessons:
        head.learn(lesson)
    features, labels = (torch.cat([getattr(each, name) for each in lessons]) for name in ("features", "labels"))
    np.testing.assert_allclose(head.weight, reference(head, features, labels).coef_, atol=5e-3)


def test_calibration_rests_on_leaving_each_image_out_with_its_copies():
    head, one = ridge.Ridge(300), source(0, 20, 0)
    features = torch.cat([one.features, one.features + 0.1 * source(1, 20, 1).features])
    labels, image = one.labels.repeat(2), one.image.repeat(2)
    head.learn(Lesson(features, labels, image, torch.arange(40) >= 20))
    scores = np.zeros(40)
    for left in (image == number for number in range(20)):
        fitted = reference(head, features[~left], labels[~left], np.full(38, 0.5))
        scores[left] = fitted.predict(head.standardised(features[left]).numpy())
    expected = [scores[labels == label].mean() for label in (0, 1)]
    assert (head.moments[:, 1] / head.moments[:, 0]).tolist() == pytest.approx(expected, abs=1e-3)


def test_past_the_sketchs_rank_it_keeps_and_names_every_generator(monkeypatch):
    monkeypatch.setattr(ridge, "RANK", 64)
    monkeypatch.setattr(ridge, "BLOCK", 256)
    head = ridge.Ridge(300)
    for direction in range(3):
        head.learn(source(direction, 600, direction))
    assert len(head.sketch) == 64
    for direction in range(3):
        new = source(direction, 400, 10 + direction)
        assert ((head(new.features)[:, 0] > 0) == new.labels).float().mean() > 0.8
        assert (head.attribute(new.features[new.labels == 1]).argmax(1) == direction).float().mean() > 0.95
