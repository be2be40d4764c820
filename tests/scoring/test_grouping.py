import numpy as np
import pytest
from sklearn.metrics import pairwise_distances, silhouette_score

from clofai_core.scoring.grouping import group_by_likeness, silhouette


def test_the_silhouette_equals_scikit_learns():
    points, groups = np.random.default_rng(0).normal(size=(20, 5)), np.append(np.arange(19) % 3, 3)
    assert silhouette(pairwise_distances(points), groups) == pytest.approx(silhouette_score(points, groups))


def test_clouds_are_numbered_by_size_and_one_cloud_stays_whole():
    draw = np.random.default_rng(0)
    truth = np.repeat([3, 1, 2], [5, 30, 12])
    features = draw.normal(size=(len(truth), 200)) + draw.normal(size=(4, 200))[truth]
    assert group_by_likeness(features).tolist() == truth.tolist()
    for alike in (features[truth == 1], np.ones((9, 4)), features[:1], features[:0]):
        assert group_by_likeness(alike).tolist() == [1] * len(alike)
