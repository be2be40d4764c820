"""Runs and a benchmark stored in format 1. These files never change, and must always open."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load, load_file, save_file

from clofai_core import api
from clofai_core.analysis.export import FORMATS
from clofai_core.data.sources import load_benchmark
from clofai_core.runs.store import find_run

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
ANSWERS = json.loads((FIXTURES / "answers.json").read_bytes())


def test_the_benchmark_opens():
    benchmark = load_benchmark(FIXTURES / "benchmark")
    assert (benchmark.fingerprint, benchmark.size) == ("b09657fb0497", 16)


def test_the_run_opens_scores_exports_and_goes_on(home):
    shutil.copytree(FIXTURES / "run", home / "runs" / "stored")
    result = api.result("stored")
    assert (result["status"], result["accuracy"]) == ("finished", [[0.5, 0.5], [0.5, 1.0]])
    image = load_benchmark(FIXTURES / "benchmark").tasks[0].test.images[0]
    assert api.score("stored", image)[0].p_fake == pytest.approx(0.001723, abs=1e-4)
    assert all(api.export("stored", kind) for kind in FORMATS)
    assert len(api.resume("stored", data=FIXTURES / "benchmark", tasks="1,2,3")["accuracy"]) == 3


@pytest.fixture
def released(name, home, skip_or_fail):
    """The run `name`, in the home as the release left it."""
    folder, backbone = home / "runs" / "20260101-000000-000000", {}
    shutil.unpack_archive(FIXTURES / f"{name}.zip", folder)
    if name == "frozen-timm":
        try:
            weights = load_file(hf_hub_download("timm/test_resnet.r160_in1k", "model.safetensors"))
        except OSError as error:
            skip_or_fail(f"The backbone cannot be downloaded: {error}")
        backbone = {f"features.{key}": tensor for key, tensor in weights.items() if not key.startswith("fc.")}
    for file in folder.glob("*.safetensors"):
        tensors = load_file(file) | (backbone if file.name.startswith("model") else {})
        for key in [key for key in tensors if key.endswith("_factor")]:
            factor = tensors.pop(key)
            tensors[key.removesuffix("_factor")] = factor @ factor.transpose(0, 2, 1)
        save_file(tensors, file)
    stored = json.loads((folder / "config.json").read_bytes())
    stored["config"]["data"] = str(FIXTURES / "benchmark")
    (folder / "config.json").write_text(json.dumps(stored), encoding="utf-8")
    (home / "strategies").mkdir()
    shutil.copy(Path(__file__).parents[1] / "docs" / "examples" / "l2.py", home / "strategies")
    return folder.name


def assert_scores_as_released(run, answers):
    scores = api.score(run, list(np.load(FIXTURES / "images.npy")))
    assert [score.p_fake for score in scores] == pytest.approx(answers["p_fake"], abs=0.01)
    assert [score.verdict for score in scores] == answers["verdict"]
    assert [score.generator for score in scores] == answers["generator"]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_run_lists_scores_exports_and_goes_on(released, name):
    answers = ANSWERS[name]
    (listed,) = api.runs()
    assert (listed["name"], listed["status"], listed["accuracy"]) == (name, "finished", answers["accuracy"])
    assert_scores_as_released(released, answers)
    assert all(api.export(released, kind) for kind in ("csv", "command"))
    stored = load_file(find_run(released).weights(1))
    whole = io.BytesIO(api.export(released, "run"))
    assert_scores_as_released(api.import_run(whole), answers)
    exported = load(api.export(released, "model"))
    assert all(np.array_equal(exported[key], stored[key]) for key in stored if key.startswith("features."))

    resumed = api.resume(released, tasks="1,2,3")
    assert resumed["status"] == "finished" and resumed["accuracy"][:2] == answers["resumed"][:2]
    if name in ("best", "frozen-timm"):  # a network's training differs from one processor to the next
        assert resumed["accuracy"][2] == pytest.approx(answers["resumed"][2], abs=1 / 8)  # one test image
    assert len(resumed["accuracy"]) == 3 and api.score(released, np.load(FIXTURES / "images.npy")[0])[0].verdict


@pytest.mark.filterwarnings("ignore::clofai_core.errors.ClofaiWarning")
@pytest.mark.parametrize("name", ANSWERS)
def test_a_released_run_is_taught_with_its_data_or_without(released, name):
    fakes = load_benchmark(FIXTURES / "benchmark").tasks[2].train
    fakes = fakes.images[fakes.labels == 1]
    taught = api.teach(released, fakes)
    assert len(taught["earlier"]) == 4 and "read again from the run's data" in taught["earlier_basis"]
    before, after = ([score.p_fake for score in api.score(run, fakes)] for run in (released, taught["run"]))
    assert np.mean(after) >= np.mean(before)

    alone = api.import_run(io.BytesIO(api.export(released, "detector")))
    assert_scores_as_released(alone, ANSWERS[name])
    if name == "replay":
        blind = api.teach(alone, fakes)
        assert not blind["earlier"] and "no figures for earlier sources" in blind["warnings"][0]
