import shutil
import subprocess
import sys
from textwrap import dedent

import pytest

from clofai_core import api
from clofai_core.data.writing import append_task
from clofai_core.errors import ClofaiError
from clofai_core.runs.config import make_config
from clofai_core.runs.store import create_run, find_run, list_runs
from clofai_core.training.gradient_learner import GradientLearner
from tests.synthetic import make_task


@pytest.fixture
def trained_stages(monkeypatch):
    stages, learn = [], GradientLearner.learn
    monkeypatch.setattr(GradientLearner, "learn", lambda self, *rest: (stages.append(self.stage), learn(self, *rest)))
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
    assert sorted(result["status"] for result in api.runs()) == ["finished", "stopped", "stopped"]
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


def test_data_is_known_by_its_content(run, quick, tiny, tmp_path):
    moved = quick | {"data": shutil.copytree(tiny, tmp_path / "another name")}
    plan = api.plan_sweep(**moved, grid={"tasks": ["", "task1,2,3", "2,1,3"], "image_size": [32, 16]})
    assert api.find_sweep(plan) == [run.id, None, run.id, None, None, None]


def test_a_run_with_no_record_of_its_code_is_not_reused(run, quick):
    (run.folder / "origin.json").unlink()
    assert api.find_sweep(api.plan_sweep(**quick)) == [None]


def test_a_failure_on_one_device_does_not_follow_the_run(quick):
    failed = create_run(make_config(**quick | {"device": "cuda:99", "tasks": "1"}))
    failed.set_state("failed", "Out of memory.")
    (result,) = api.sweep(**quick, tasks="1")
    assert (result["run"], result["status"], result["config"]["device"]) == (failed.id, "finished", "cpu")


@pytest.mark.parametrize("bad", [{"device": "cuda:99"}, {"model": "resnut"}, {"tasks": "1,2,6"}, {"data": "nowhere"}])
def test_bad_settings_store_no_run_however_it_is_made(quick, bad):
    settings = quick | bad
    for make in (api.train, api.submit, api.start, api.sweep, lambda **s: api.submit_sweep(api.plan_sweep(**s))):
        with pytest.raises(ClofaiError):
            make(**settings)
    assert not list_runs()


def test_a_process_without_torch_has_the_device_checked_and_can_stop_the_check():
    script = """
        import sys
        from clofai_core import api
        from clofai_core.errors import ClofaiError
        from clofai_core.progress import Stopped, silent

        def stop(what, fraction):
            raise Stopped(what)

        for progress in (stop, silent):
            try:
                api.start("demo", device="cuda:99", progress=progress)
            except (ClofaiError, Stopped) as error:
                print(error)
        assert "torch" not in sys.modules and not api.runs()
    """
    stopped, refused = subprocess.check_output([sys.executable, "-c", dedent(script)], text=True).splitlines()
    assert stopped.startswith("Checking") and "'cuda:99' is not available" in refused
