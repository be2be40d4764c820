import io
import json
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import save

from clofai_core import api
from clofai_core.errors import ClofaiError
from clofai_core.teaching import onnx_export
from tests import synthetic
from tests.teaching.conftest import photos

pytestmark = pytest.mark.filterwarnings("ignore::clofai_core.errors.ClofaiWarning")
EXAMPLE = Path(__file__).parents[2] / "docs/examples/score_onnx.py"


def answers(run, images):
    return [(score.p_fake, score.verdict, score.generator) for score in api.score(run, images)]


def opened(path):
    with safe_open(path, "pt") as file:
        return {key: file.get_tensor(key) for key in file.keys()}, json.loads(file.metadata()["detector"])  # noqa: SIM118


@pytest.mark.parametrize("kind", ["detector", "run"])
def test_a_version_scores_the_same_in_another_home(parent, kind, tmp_path, monkeypatch):
    version, images = (
        api.teach(parent, photos("new", 10), name="a|b")["run"],
        [*photos("new", 4, 1), *photos("real", 4)],
    )
    expected, file = answers(version, images), api.export_to(version, kind, tmp_path)
    monkeypatch.setenv("CLOFAI_HOME", str(tmp_path / "elsewhere"))
    assert api.import_run(file) == version and answers("a|b", images) == expected
    assert api.import_run(io.BytesIO(file.read_bytes())) != version
    assert f"| {version} | {parent} | a\\|b | Taught 10 fakes |" in api.export(version, "card").decode()
    assert api.proof_of(version).new[0].count == 10


def test_a_runs_detector_carries_a_card_and_no_images(run, tmp_path):
    tensors, record = opened(file := api.export_to(run, "detector", tmp_path))
    assert run.id in record["about"]["model_card"] and str(run.config.data) not in json.dumps(record)
    assert not any(tensor.dtype == torch.uint8 and tensor.ndim > 1 for tensor in tensors.values())
    images = synthetic.pictures("striped", 5, 3)
    assert answers(api.import_run(file), images) == answers(run, images)


def test_a_file_that_was_tampered_with_is_refused_whole(parent, tmp_path, home):
    file = api.export_to(api.teach(parent, photos("new", 10))["run"], "detector", tmp_path)
    tensors, record = opened(file)

    def changed(new_tensors=(), **fields):
        return save(tensors | dict(new_tensors), {"detector": json.dumps(record | fields)})

    whole, head = file.read_bytes(), "network.classifier.1."
    files = [
        pickle.dumps(record),
        whole[:-9],
        save(tensors),
        changed(format=2),
        changed(sources=[]),
        changed(generators=[]),
        changed(about={"lineage": "none"}),
        changed(about={"threshold": {"accuse": 0.01, "reals": 3, "fake_from": 0.9}}),
        changed(calibration={"slope": -1}),
        changed(design=record["design"] | {"model": f"{tmp_path}/model.py:make"}),
        changed(design=record["design"] | {"model": "timm/hf-hub:someone/model"}),
        changed({"extra": torch.zeros(1)}),
        changed({f"{head}push": torch.tensor([torch.nan])}),
    ]
    for name, tensor in tensors.items():
        files.append(changed({name: tensor[None].clone()}))
        if tensor.ndim and name != "trained_on" and not name.endswith(("sketch", "generator_means")):
            files.append(changed({name: torch.cat([tensor, tensor[:1], tensor[:1]])}))
    before = sorted((home / "versions").iterdir())
    for content in files:
        with pytest.raises(ClofaiError):
            api.import_run(io.BytesIO(content))
    assert sorted((home / "versions").iterdir()) == before


@pytest.mark.parametrize("model", ["traces", "small_cnn", "clip"])
def test_the_documented_onnx_example_matches_score(model, request, tiny, tmp_path, monkeypatch, capsys):
    onnxruntime, stored_runs = pytest.importorskip("onnxruntime"), request.getfixturevalue("stored_runs")
    if model == "clip":
        if not api.is_ready_downloaded():
            request.getfixturevalue("skip_or_fail")("CLIP's weights have not been downloaded.")
        run = "ready"
    elif model == "traces":
        run = stored_runs(data=str(tiny), model="traces", strategy="discriminants", device="cpu").id
    else:
        run = stored_runs(**request.getfixturevalue("quick"), image_fit="crop", tasks="1").id
    file, paths, turned = api.export_to(run, "onnx", tmp_path), [], Image.Exif()
    turned[0x0112] = 6
    for number, (size, suffix) in enumerate([((32, 32), "png"), ((50, 33), "jpg"), ((40, 90), "webp")] * 2):
        mix = synthetic.pictures("real", 1, number)[0] // 2 + synthetic.pictures("checkered", 1, number)[0] // 2
        paths.append(tmp_path / f"{number}.{suffix}")
        Image.fromarray(mix).resize(size).save(paths[-1], exif=turned)
    monkeypatch.setattr(sys, "argv", ["", str(file), *map(str, paths)])
    capsys.readouterr()
    session = runpy.run_path(str(EXAMPLE))["session"]
    found = [float(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    expected = [score.p_fake for score in api.score(run, paths)]
    np.testing.assert_allclose(found, expected, atol=0.01 if model == "clip" else 1e-4)
    assert np.ptp(found) > (0.03 if model == "clip" else 1e-3) and isinstance(session, onnxruntime.InferenceSession)
    assert f"# Model card: {run}" in session.get_modelmeta().custom_metadata_map["model_card"]
    assert str(Path(api.__file__).parents[1]).encode() not in file.read_bytes()
    file.unlink()  # pytest keeps its folders, and CLIP is 340 MB


def test_onnx_without_its_extra_names_the_extra(parent, monkeypatch):
    monkeypatch.setattr(onnx_export, "find_spec", lambda name: None)
    with pytest.raises(ClofaiError, match=r"\.\[onnx\]"):
        api.export(parent, "onnx")
