import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from clofai_core.analysis import paper
from clofai_core.analysis.comparisons import pareto_front
from clofai_core.analysis.history import History
from clofai_core.analysis.metrics import sampling_error, summarise
from clofai_core.analysis.tables import fisher_table


def metrics(matrix, probes=None, stages=None):
    last = {
        "real": matrix[-1],
        "fake": matrix[-1],
        "auc": matrix[-1],
        "calibration_error": 0,
        "bytes_kept": 0,
        "seconds": 1,
    }
    return summarise(matrix, last, matrix if probes is None else probes, np.array(stages or range(len(matrix))))


def test_a_worked_example():
    matrix = np.array([[0.9, 0.6, 0.5], [0.7, 0.8, 0.7], [0.6, 0.7, 1.0]])
    found = metrics(matrix, np.vstack([matrix, [0.3, 0.9, 0.8]]), [0, 1, 2, 2])
    expected = {"accuracy": 2.3 / 3, "forgetting": 0.2, "backward_transfer": -0.2, "forward_transfer": 0.15}
    expected |= {"plasticity": 0.9, "worst_task": 0.6, "worst_case": 2 / 3, "unseen": 0.625}
    assert {key: found[key] for key in expected} == pytest.approx(expected)


@given(st.integers(2, 6).flatmap(lambda n: arrays(float, (n, n), elements=st.floats(0, 1))))
def test_metrics_keep_their_identities(matrix):
    found, tasks = metrics(matrix), len(matrix)
    assert found["forgetting"] == pytest.approx(-found["backward_transfer"])
    assert max(found["worst_case"], found["worst_task"]) <= found["accuracy"] + 1e-7
    assert found["accuracy"] == pytest.approx((matrix.trace() - (tasks - 1) * found["forgetting"]) / tasks, abs=1e-6)


@pytest.mark.parametrize(("table", "mean"), [(2, 72.75), (4, 61.04), (9, 67.11), (11, 67.70)])
def test_the_papers_averages_come_out(table, mean):
    assert 100 * metrics(paper.published(table).to_numpy() / 100)["accuracy"] == pytest.approx(mean, abs=0.005)


def test_the_sampling_error_is_about_two_points_on_2000_images():
    assert sampling_error(0.5, 0.5, [1000, 1000]) == pytest.approx(0.0219, abs=1e-4)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_the_pareto_front_is_what_nothing_dominates(points):
    free = {p for p in points if not any(q != p and q[0] >= p[0] and q[1] >= p[1] for q in points)}
    assert pareto_front(points) == sorted(free)


def test_changes_are_signed_and_a_value_near_zero_gets_no_percentage():
    rows = [{"layer": "w", "index": [0], "fisher": 1, "value": value, "scale": 0.3} for value in (-0.5, 0.4, 0.001)]
    history = History(stages=[{"fisher": rows}], steps=[{"stage": 1, "weights": [[-0.75, 0.42, 0.02]]}])
    table = fisher_table(history, 0)
    np.testing.assert_allclose(table["Change %"], [-50, 5, np.nan])
    assert table["Note"].tolist() == ["large", "", "starts near zero"]
