import json

import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, balanced_accuracy_score, roc_auc_score

from clofai_core.evaluation.measures import balanced_accuracy
from clofai_core.evaluation.report import Answer, summarise


def answers(source, fake, logits):
    return [Answer(source, fake, z, "fake" if z > 1 else "real" if z < -1 else "unsure") for z in logits]


def test_each_source_has_scikit_learns_figures_and_one_of_fakes_meets_all_reals():
    draw = np.random.default_rng(0)
    reals, fakes, photos, hard = (draw.normal(mean, 2, n) for mean, n in ((-1, 150), (2, 150), (-2, 90), (-0.5, 40)))
    found = summarise(
        answers("pair", False, reals)
        + answers("pair", True, fakes)
        + answers("photos", False, photos)
        + answers("hard", True, hard)
    )
    assert [row["source"] for row in found["sources"]] == ["hard", "pair", "photos"]
    lone, pair, only_reals = found["sources"]
    truth, logits = np.repeat([0, 1], 150), np.append(reals, fakes)
    shares, means = calibration_curve(truth, expit(logits), n_bins=15)
    sizes = np.histogram(expit(logits), 15, (0, 1))[0]
    decided = np.abs(logits) > 1
    expected = {
        "accuracy": balanced_accuracy_score(truth, logits > 0),
        "auc": roc_auc_score(truth, logits),
        "average_precision": average_precision_score(truth, logits),
        "recall_at_1": np.mean(fakes > np.sort(reals)[-2]),
        "recall_at_5": np.mean(fakes > np.sort(reals)[-8]),
        "calibration_error": np.average(np.abs(shares - means), weights=sizes[sizes > 0]),
        "decided": decided.mean(),
        "right_when_decided": np.mean((logits > 0)[decided] == truth[decided]),
        "reals_accused": np.mean(reals > 1),
    }
    assert {key: pair[key] for key in expected} == pytest.approx(expected, abs=1e-6)
    assert lone["auc"] == pytest.approx(roc_auc_score(np.arange(280) >= 240, [*reals, *photos, *hard]), abs=1e-6)
    assert (lone["reals"], lone["accuracy"], lone["reals_accused"]) == (0, np.mean(hard > 0), None)
    assert only_reals["accuracy"] == pytest.approx(np.mean(photos <= 0), abs=1e-6)
    area = np.trapezoid(found["roc"]["recall"], found["roc"]["false_alarms"])
    assert area == pytest.approx(found["overall"]["auc"], abs=0.005)


def test_one_class_alone_has_an_accuracy_and_no_ranking():
    found = json.loads(json.dumps(summarise(answers("new", True, [0.5, -0.5, 0.2, 0.1])), allow_nan=False))
    overall = found["overall"]
    assert (overall["accuracy"], overall["auc"], overall["right_when_decided"], found["roc"]) == (
        0.75,
        None,
        None,
        None,
    )


def test_the_interval_covers_the_truth_95_times_in_100():
    draw, fake = np.random.default_rng(0), np.arange(120) < 20
    ends = [balanced_accuracy(draw.random(120) < np.where(fake, 0.7, 0.95), fake)[1:] for _ in range(1000)]
    assert 0.93 <= np.mean([low <= 0.825 <= high for low, high in ends]) <= 0.97
