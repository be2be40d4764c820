import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from clofai_core.evaluation.measures import Curve, wilson_interval


@pytest.mark.parametrize("count, digits", [(2, 3), (7, 0), (200, 1), (1000, 9)])
def test_ranking_measures_equal_scikit_learns_with_and_without_ties(count, digits):
    draw = np.random.default_rng(count)
    for _ in range(10):
        fake = np.append([True, False], draw.random(count - 2) < 0.3)
        scores = (draw.normal(size=count) + fake).round(digits)
        curve = Curve.of(scores, fake)
        false_alarms, recall, _ = roc_curve(fake, scores, drop_intermediate=False)
        np.testing.assert_allclose([curve.false_alarms, curve.recall], [false_alarms, recall])
        assert curve.auc == pytest.approx(roc_auc_score(fake, scores))
        assert curve.average_precision == pytest.approx(average_precision_score(fake, scores))


def test_recall_is_taken_at_a_threshold_that_keeps_to_the_false_alarms():
    scores, fake = np.append(np.arange(100.0), [200, 98.5, 98, 94.5, 94]), np.arange(105) >= 100
    curve = Curve.of(scores, fake)
    assert [curve.recall_at(share) for share in (0, 0.01, 0.05)] == [1 / 5, 2 / 5, 4 / 5]


@pytest.mark.parametrize("right, count", [(0, 1), (0, 40), (17, 20), (500, 500)])
def test_the_interval_equals_scipys(right, count):
    assert wilson_interval(right, count) == pytest.approx(tuple(binomtest(right, count).proportion_ci(method="wilson")))
