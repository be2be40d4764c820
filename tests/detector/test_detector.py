"""A detector apart from any run."""

import shutil
import threading

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file

from clofai_core import api
from clofai_core.data.distortions import distort
from clofai_core.detector.backbones import clip, hub
from clofai_core.detector.calibration import fit_calibration
from clofai_core.detector.detector import Detector
from clofai_core.detector.signatures import are_among, signatures
from clofai_core.errors import ClofaiError
from clofai_core.runs.store import find_run
from clofai_core.training.checkpoints import load_detector
from tests.synthetic import make_task, pictures


def images(kind, count, seed):
    return torch.from_numpy(pictures(kind, count, seed))


@pytest.fixture
def traces(stored_runs, tiny):
    return stored_runs(data=str(tiny), model="traces", strategy="discriminants", device="cpu")


def test_it_scores_and_learns_on_without_its_run_or_data(traces, tmp_path):
    new = images("grainy", 30, 9)
    scored = [score.p_fake for score in api.score(traces, new.numpy())]
    shutil.copy(traces.detector(2), tmp_path / "alone")
    traces.delete()
    detector = Detector.load(tmp_path / "alone")
    assert [answer.p_fake for answer in detector.predict(new)] == scored
    taught = images("grainy", 40, 1)
    detector.learn("grain", taught, detector.lesson(taught, torch.ones(40)))
    detector.save(tmp_path / "taught")
    detector = Detector.load(tmp_path / "taught")
    answers = detector.predict(new)
    assert (answers.logits > 0).all() and (answers.generators() == 3).all()
    assert detector.record.generators == ["task1", "task2", "task3", "grain"]
    assert (detector.predict(images("real", 30, 9)).logits < 0).mean() > 0.9


def test_a_networks_head_learns_a_lesson_too(run):
    detector, task = load_detector(run), make_task("grainy", 200)
    test, train = torch.from_numpy(task.test.images), torch.from_numpy(task.train.images)
    before = ((detector.predict(test).logits > 0) == task.test.labels).mean()
    detector.learn("grain", train, detector.lesson(train, torch.from_numpy(task.train.labels)))
    assert ((detector.predict(test).logits > 0) == task.test.labels).mean() > max(0.7, before)


def test_it_knows_its_training_images_also_when_recompressed(run):
    detector, task = load_detector(run), make_task("striped")
    assert detector.was_trained_on(task.train.images).all()
    assert detector.was_trained_on(distort(task.train.images, "JPEG 95", 0)).mean() > 0.9
    assert not detector.was_trained_on(task.test.images).any()
    larger = np.stack([Image.fromarray(each).resize((96, 96)) for each in task.test.images])
    assert are_among(signatures(larger), signatures(task.test.images)).mean() > 0.9


def test_a_score_that_is_not_a_number_is_unsure(traces):
    detector = load_detector(traces)
    detector.network.head.planes.bias.fill_(torch.nan)
    (answer,) = detector.predict(images("real", 1, 0))
    assert (answer.p_fake, answer.verdict) == (0.5, "unsure")


@pytest.mark.parametrize("model", ["small_cnn", "efficientnet_b0", "timm/test_vit.r160_in1k"])
def test_loading_draws_no_random_numbers(quick, model):
    run = find_run(api.train(**quick | {"model": model, "pretrained": False, "tasks": "1", "epochs": 1})["run"])
    before = torch.get_rng_state()
    api.score(run, pictures("real", 1, 0))
    assert torch.equal(before, torch.get_rng_state())


def test_scoring_in_a_thread_leaves_a_run_as_it_would_have_been(run, quick):
    done = threading.Event()

    def score():
        while not done.is_set():
            api.score(run, pictures("real", 1, 0))

    (thread := threading.Thread(target=score)).start()
    try:
        beside = find_run(api.train(**quick)["run"])
    finally:
        done.set()
        thread.join()
    assert beside.weights(2).read_bytes() == run.weights(2).read_bytes()


def test_a_frozen_backbone_is_named_and_not_copied(quick, skip_or_fail):
    try:
        run = find_run(api.train(**quick | {"model": "efficientnet_b0", "frozen": True, "tasks": "1,2"})["run"])
    except ClofaiError as error:
        skip_or_fail(str(error))
    assert not [name for file in run.folder.glob("*.safetensors") for name in load_file(file) if ".0.0.weight" in name]
    test = make_task("checkered").test
    called_fake = np.array([score.p_fake > 0.5 for score in api.score(run, test.images)])
    assert (called_fake == test.labels).mean() == pytest.approx(api.result(run)["accuracy"][-1][1])


def test_thresholds_hold_the_errors_of_each_kind():
    """Degraded images are told apart far worse, and are a tenth of all."""
    random = np.random.default_rng(0)

    def draw(count):
        labels, degraded = np.arange(count) % 2, np.arange(count) % 20 < 2
        return np.where(degraded, 1, 8) * (2 * labels - 1) + 2 * random.standard_normal(count), labels, degraded

    fitted = fit_calibration(*draw(20_000), np.ones(20_000), (2, 2), unseen=True)
    logits, labels, degraded = draw(100_000)
    p_fake = fitted.p_fake(logits)
    assert (p_fake[degraded & (labels == 0)] >= fitted.fake_from).mean() == pytest.approx(0.03, abs=0.015)
    assert (p_fake[degraded & (labels == 1)] <= fitted.real_up_to).mean() == pytest.approx(0.05, abs=0.015)


def test_clips_features_are_timms_own(skip_or_fail):
    try:
        ours = clip.transformer(torch.device("cpu"))
    except ClofaiError as error:
        skip_or_fail(str(error))
    file = {"file": str(hub.download_weights(clip.REPOSITORY, clip.FILE))}
    theirs = timm.create_model("vit_base_patch16_clip_quickgelu_224.openai", True, pretrained_cfg_overlay=file).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(theirs) | {"crop_pct": 1})
    pixels = pictures("real", 1, 0, 224)
    for layer in theirs.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.bfloat16().float()
    with torch.no_grad():
        _, blocks = theirs.forward_intermediates(
            transform(Image.fromarray(pixels[0]))[None], [3, 5, 7, 9, 11], return_prefix_tokens=True, output_fmt="NLC"
        )
    tokens = torch.stack([token for patches, first in blocks for token in (first[:, 0], patches.mean(1))], 1)
    expected = torch.nn.functional.layer_norm(tokens, (768,)).flatten(1)
    torch.testing.assert_close(clip.read_blocks(ours, torch.from_numpy(pixels)), expected, atol=1e-3, rtol=1e-3)
    halved = clip.read_blocks(clip.transformer(torch.device("cpu"), True), torch.from_numpy(pixels))
    assert (halved - expected).square().mean().sqrt() < 0.002


def test_weights_from_a_folder_are_checked_against_their_hash(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOFAI_WEIGHTS", str(tmp_path))
    (file := tmp_path / "model" / "model.safetensors").parent.mkdir()
    file.write_bytes(b"abc")
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180's own example
    assert hub.download_weights("owner/model", sha256=abc) == file
    file.write_bytes(b"abd")
    with pytest.raises(ClofaiError, match="delete it and try again"):
        hub.download_weights("owner/model", sha256=abc)
