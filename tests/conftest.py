import os
import shutil

import pytest
from hypothesis import settings

from clofai_core import api
from clofai_core.jobs import queue
from clofai_core.runs.store import find_run
from tests.synthetic import write_benchmark

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOFAI_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def no_worker_left():
    yield
    while queue._workers:
        worker = queue._workers.popitem()[1]
        worker.kill()
        worker.wait()


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("data") / "tiny")


@pytest.fixture(scope="session")
def quick(tiny):
    """Settings for a run of a fraction of a second."""
    small = {"epochs": 2, "batch_size": 16, "learning_rate": 3e-3, "fisher_images": 8, "eval_images": 8}
    return {"data": str(tiny), "model": "small_cnn", "device": "cpu", "eval_every": 3, **small}


@pytest.fixture(scope="session")
def stored_runs(tmp_path_factory):
    """Trains each recipe once, and copies the run into the home of every test that asks for it."""
    shared, trained = tmp_path_factory.mktemp("shared-home"), {}

    def stored(preset=None, **settings):
        key = preset, *sorted(settings.items())
        if key not in trained:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("CLOFAI_HOME", str(shared))
                trained[key] = api.train(preset, **settings)["run"]
        run = trained[key]
        shutil.copytree(shared / "runs" / run, f"{os.environ['CLOFAI_HOME']}/runs/{run}")
        return find_run(run)

    return stored


@pytest.fixture
def run(stored_runs, quick):
    return stored_runs(**quick)


@pytest.fixture
def skip_or_fail():
    """What a user may lack, such as Chromium or a connection, CI must have."""
    return pytest.fail if os.environ.get("CI") else pytest.skip
