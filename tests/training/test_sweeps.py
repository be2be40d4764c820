import shutil

import pytest

from clofai_core import api
from clofai_core.data.parquet import append_task
from clofai_core.runs.store import find_run, list_runs
from clofai_core.training.learner import Learner
from tests.synthetic import make_task


@pytest.fixture
def trained_stages(monkeypatch):
    stages, learn = [], Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda self, *rest: (stages.append(self.stage), learn(self, *rest)))
    return stages


def test_the_first_task_is_shared_with_identical_results_and_nothing_runs_twice(quick, trained_stages):
    grid = {"strategy": ["ewc", "gem", "si"]}
    results = api.sweep(**quick, grid=grid, seeds=2)
    assert [(r["config"]["strategy"], r["config"]["seed"]) for r in results[2:4]] == [("si", 123), ("ewc", 124)]
    assert trained_stages.count(0) == 4  # for each seed: once for all, and once for SI, which takes part in it
    assert api.sweep(**quick, grid=grid, seeds=2) == results and len(trained_stages) == 16
    alone = api.train(**quick, strategy="gem")
    assert find_run(alone["run"]).weights(2).read_bytes() == find_run(results[1]["run"]).weights(2).read_bytes()


def test_an_interrupted_sweep_goes_on(quick, trained_stages):
    def interrupt(what, fraction):
        if what == "Run 2 of 3: Learning task3":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.sweep(**quick, seeds=3, progress=interrupt)
    results = api.sweep(**quick, seeds=3)
    assert {r["status"] for r in results} == {"finished"} and len(list_runs()) == 3 and len(trained_stages) == 9


def test_waiting_runs_show_as_queued_and_can_be_stopped(quick):
    statuses = []

    def look(what, fraction):
        if what == "Run 1 of 3: Learning task2" and not statuses:
            statuses.extend(sorted(result["status"] for result in api.runs()))
            next(run for run in list_runs() if run.config.seed == 124).stop()

    results = api.sweep(**quick, seeds=3, progress=look)
    assert statuses == ["queued", "queued", "running"]
    assert [result["status"] for result in results] == ["finished", "stopped", "finished"]


def test_a_failed_run_does_not_stop_the_rest(quick):
    def fail(what, fraction):
        if what == "Run 1 of 2: Learning task2":
            raise MemoryError

    results = api.sweep(**quick, seeds=2, progress=fail)
    assert "Out of memory" in results[0]["error"] and results[1]["status"] == "finished"


def test_a_run_on_data_that_has_since_changed_is_not_reused(quick, tiny, tmp_path):
    settings = quick | {"data": shutil.copytree(tiny, tmp_path / "copy")}
    (before,) = api.sweep(**settings)
    append_task(settings["data"], make_task("grainy"), "")
    assert api.sweep(**settings)[0]["run"] != before["run"]
