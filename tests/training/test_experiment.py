import errno
import shutil

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from clofai_core import api
from clofai_core.analysis.history import overview
from clofai_core.analysis.tables import fisher_table
from clofai_core.data.writing import append_task
from clofai_core.detector.calibration import fit_slope
from clofai_core.detector.examples import split_batches
from clofai_core.detector.weights import read_tensors
from clofai_core.errors import ClofaiError
from clofai_core.runs.store import find_run, list_runs
from clofai_core.training import experiment, measures
from clofai_core.training.gradient_learner import GradientLearner
from tests.synthetic import make_task, write_benchmark


def final_weights(result):
    return find_run(result["run"]).weights(len(result["tasks"]) - 1).read_bytes()


@pytest.mark.parametrize("model", [{}, {"model": "efficientnet_b0", "pretrained": False, "tasks": "1,2"}])
def test_the_seed_decides_the_result_and_looking_does_not(quick, model):
    looks = [{"eval_every": 1, "fisher_images": 20}, {"eval_every": 999, "eval_images": 2}, {"seed": 5}]
    often, never, other = (final_weights(api.train(**quick | model | look)) for look in looks)
    assert often == never != other


def test_it_learns_in_the_order_asked_for(quick):
    result = api.train(**quick | {"tasks": "3, task2", "epochs": 15})
    assert result["tasks"] == ["task3", "task2"] and result["accuracy"][0][0] > 0.9


def test_the_fisher_table_follows_the_checkpoints(run):
    table = fisher_table(overview(run, steps=True).history, 0)
    then, now = read_tensors(run.weights(0)), read_tensors(run.weights(2))
    assert table["Fisher"].is_monotonic_decreasing and len(table) == 20
    for row in table.rename(columns={"Index": "Place"}).itertuples():
        index = tuple(map(int, row.Place.split(",")))
        assert row.Then == pytest.approx(float(then[row.Layer][index]))
        assert row.Now == pytest.approx(float(now[row.Layer][index]))


def test_a_finished_run_goes_on_to_an_appended_task(quick, tiny, tmp_path, run):
    longer = shutil.copytree(tiny, tmp_path / "longer")
    append_task(longer, make_task("grainy"), "")
    stamp = run.weights(2).stat().st_mtime_ns
    extended, direct = api.resume(run, data=longer), api.train(**quick | {"data": longer})
    assert np.shape(extended["accuracy"]) == (4, 4) and extended["accuracy"] == direct["accuracy"]
    assert final_weights(extended) == final_weights(direct) and run.weights(2).stat().st_mtime_ns == stamp


def test_changed_data_is_noticed_on_resume(run, tmp_path):
    other = write_benchmark(tmp_path / "other", ["blurred", "grainy", "striped"])
    with pytest.raises(ClofaiError, match=r"task2 holds other images"):
        api.resume(run, data=other)
    assert find_run(run.id).config == run.config and run.state().status == "finished"


@pytest.mark.parametrize(
    ("fault", "sentence"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "disk is full"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "Out of memory"),
        (torch.OutOfMemoryError("CUDA"), "Out of memory"),
    ],
)
def test_a_fault_is_named_and_loses_no_finished_task(quick, run, monkeypatch, fault, sentence):
    save = experiment.save_checkpoint

    def failing(run, detector, learner):
        if learner.stage == 1:
            run.weights(1).write_bytes(b"half")
            with run.log.open("ab") as log:
                log.write(b'{"kind":"stage","sta')
            raise fault
        save(run, detector, learner)

    with monkeypatch.context() as patch, pytest.raises(ClofaiError, match=sentence):
        patch.setattr(experiment, "save_checkpoint", failing)
        api.train(**quick)
    failed = api.result("latest")
    assert failed["status"] == "failed" and sentence in failed["error"] and len(failed["accuracy"]) == 1
    assert final_weights(api.resume("latest")) == final_weights(api.result(run))


def test_a_loss_that_turns_nan_fails_the_run_before_its_checkpoint(quick, monkeypatch):
    forward = GradientLearner.forward
    monkeypatch.setattr(GradientLearner, "forward", lambda self: forward(self) * (np.nan if self.stage else 1))
    with pytest.raises(ClofaiError, match=r"diverged .* lower learning_rate"):
        api.train(**quick)
    assert [file.name for file in list_runs()[0].folder.glob("model-*")] == ["model-1.safetensors"]


def test_a_missing_device_is_refused(quick):
    with pytest.raises(ClofaiError, match="'cuda:99' is not available"):
        api.train(**quick | {"device": "cuda:99"})
    assert not list_runs()


@pytest.mark.parametrize("settings", [{"frozen": False}, {"frozen": True}, {"strategy": "slda"}])
def test_a_timm_model_trains_and_scores(quick, settings, skip_or_fail):
    try:
        result = api.train(**quick | {"model": "timm/resnet18.a1_in1k", "tasks": "3", "epochs": 10} | settings)
    except ClofaiError as error:
        skip_or_fail(str(error))
    assert result["metrics"]["auc"] > 0.7
    assert 0 <= api.score("latest", make_task("blurred").test.images[0])[0].p_fake <= 1


def test_measures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    labels = (random.random(500) < 0.2).astype(np.uint8)
    logits = (random.standard_normal(500) + labels).round(1)
    assert measures.recalls([logits], [labels])["accuracy"] == pytest.approx(
        [balanced_accuracy_score(labels, logits > 0)]
    )
    assert measures.auc(logits, labels) == pytest.approx(roc_auc_score(labels, logits), abs=1e-6)
    assert measures.calibration_error(np.array([0.9, 0.9, 0.1, 0.9]), np.array([1, 1, 0, 0])) == pytest.approx(0.2)


def test_the_slope_recovers_a_known_temperature_despite_huge_logits():
    random = np.random.default_rng(0)
    logits = np.concatenate([4 * random.standard_normal(4000), 500 * random.choice([-1, 1], 4000)])
    labels = (random.random(8000) < expit(logits / 2)).astype(int)
    labels[-1] = 1 - labels[-1]
    assert fit_slope(logits, labels, 4) == pytest.approx(0.5, rel=0.1)
    assert fit_slope(logits[4000:-1], labels[4000:-1], 4) == pytest.approx(1, rel=0.05)


def test_no_batch_holds_a_single_image():
    assert [[len(b) for b in split_batches(torch.arange(n), 4)] for n in (8, 9, 10)] == [[4, 4], [4, 5], [4, 4, 2]]


def test_studies_agree_with_the_run(run, stored_runs, quick):
    report = api.robustness(run)
    assert report["accuracy"]["Unchanged"] == api.result(run)["accuracy"][-1] and "JPEG 50" in report["accuracy"]
    diagnosis = api.diagnose(run)
    assert np.allclose(np.sum(diagnosis["mass"], 1), 1, atol=1e-3) and np.diagonal(diagnosis["overlap"]).all()
    frozen = api.diagnose(stored_runs(**quick, batch_norm="freeze"))
    assert frozen["restored"] == frozen["final"]
