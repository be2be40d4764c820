import json
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from clofai_core import api
from clofai_core.data.distortions import distort
from clofai_core.data.images import encode
from clofai_core.runs.store import new_id
from clofai_core.runs.versions import drafted_version
from clofai_core.scoring.lookup import detector_of
from clofai_core.scoring.scorer import Scorer
from clofai_core.scoring.track_record import track_record
from tests.signing import GENERATED, Signer
from tests.synthetic import KINDS, make_task, pictures, write_benchmark


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    return str(write_benchmark(tmp_path_factory.mktemp("crops"), ["checkered", "striped"], "crop", train=400, test=100))


@pytest.fixture(scope="module")
def blurry(tmp_path_factory):
    return str(write_benchmark(tmp_path_factory.mktemp("blurry"), ["blurred"], train=600))


@pytest.fixture
def best(stored_runs, crops):
    return stored_runs("best", data=crops, image_fit="crop", held_back=0.2, device="cpu")


def test_scores_agree_with_the_runs_own_test(run):
    test = make_task("striped").test
    called_fake = np.array([score.p_fake > 0.5 for score in api.score(run, test.images)])
    assert (called_fake == test.labels).mean() == pytest.approx(api.result(run)["accuracy"][-1][2])


def test_every_way_of_handing_over_a_picture_gives_one_score(run, tmp_path):
    pixels = pictures("real", 1, 5, 64)[0]
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "画像.JPG").write_bytes(encode(pixels))
    (folder / "b.dat").write_bytes(encode(pixels, "TIFF"))
    (folder / "notes.txt").write_text("not an image")
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("c.bmp", encode(pixels, "BMP"))
    scores = api.score(run, [folder, tmp_path / "in.zip", pixels, Image.fromarray(pixels)])
    assert [score.p_fake for score in scores] == pytest.approx([scores[0].p_fake] * 5, abs=2e-6)


def test_each_bad_input_gets_its_own_error_in_order(run, tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "nothing").mkdir()
    good = pictures("real", 1, 0)[0]
    scores = api.score(run, [tmp_path / "empty.png", good, tmp_path / "gone.png", good / 255, tmp_path / "nothing"])
    causes = ["is empty", None, "does not exist", "give uint8", "holds no images"]
    assert all(cause in s.error if cause else s.verdict for s, cause in zip(scores, causes, strict=True))


def test_familiar_images_get_a_verdict_and_a_generator(best):
    reals, fakes = (api.score(best, pictures(kind, 50, 77)) for kind in ("real", "striped"))
    assert sum(score.verdict == "real" for score in reals) >= 35
    assert sum((score.verdict, score.generator) == ("fake", "task2") for score in fakes) >= 35
    assert api.result(best)["metrics"]["calibration_error"] < 0.05


@pytest.mark.parametrize("distortion", ["JPEG 75", "Rescaled to ¾ and back", "Blur, σ 0.7"])
def test_edited_reals_are_not_called_fake(best, stored_runs, quick, blurry, distortion):
    blur_detector = stored_runs(**quick | {"data": blurry, "held_back": 0.3})
    for each in (best, blur_detector):
        scores = api.score(each, distort(pictures("real", 40, 78), distortion, 0))
        assert sum(score.verdict == "fake" for score in scores) <= 4
        assert all(score.reason for score in scores if score.verdict == "unsure")


def test_an_image_of_another_size_is_unsure(run):
    (score,) = api.score(run, pictures("real", 1, 0, 200)[0])
    assert score.verdict == "unsure" and "200 pixels" in score.reason


def test_a_run_on_crops_scores_tile_by_tile_and_maps_the_fake_half(best):
    halves = np.hstack([pictures(kind, 1, 3, 64)[0] for kind in ("real", "striped")])
    explanation = api.explain(best, halves)
    np.testing.assert_array_equal(explanation.seen, halves)
    assert (explanation.evidence > 0).tolist() == [[False, False, True, True]] * 2


def test_the_score_after_each_task_is_that_of_a_run_which_ended_there(run, stored_runs, quick):
    pixels = pictures("striped", 1, 0)[0]
    ended = [stored_runs(**quick, tasks="1"), stored_runs(**quick, tasks="1,2"), run]
    expected = [api.score(each, pixels)[0].p_fake for each in ended]
    assert len(set(expected)) == 3
    assert api.explain(run, pixels).by_stage == pytest.approx(expected, abs=1e-5)


def test_a_networks_evidence_adds_up_to_the_change_in_its_logit(run):
    scorer, pixels = Scorer(run), pictures("striped", 1, 0)
    evidence = api.explain(run, pixels[0]).evidence
    pair = np.concatenate([pixels, gaussian_filter(pixels.astype(np.float32), (0, 4, 4, 0))])
    image, blurred = scorer.model.logits_of(torch.from_numpy(pair))
    assert evidence.sum() == pytest.approx(float(image - blurred), abs=0.05)


def test_credentials_settle_the_verdict_and_leave_the_probability_to_the_pixels(best, tmp_path):
    pixels = next(each for each in pictures("real", 9, 77) if api.score(best, each)[0].verdict == "real")
    (tmp_path / "plain.png").write_bytes(encode(pixels))
    for name, signer in (("signed.png", Signer().trusted()), ("forged.png", Signer("Prankster"))):
        (tmp_path / name).write_bytes(signer.sign(encode(pixels), GENERATED, kind="image/png"))
    plain, signed, forged = api.score(best, [tmp_path / f"{name}.png" for name in ("plain", "signed", "forged")])
    assert [each.verdict for each in (plain, signed, forged)] == ["real", "fake", "real"]
    assert plain.p_fake == pytest.approx(signed.p_fake, abs=2e-6) and plain.provenance is None
    assert signed.remarks.count("signed by Example Studio") == 1 and "Untrusted credentials say" in forged.remarks
    assert forged.as_dict()["provenance"]["credentials"]["status"] == "untrusted"


def test_a_detector_that_gives_nan_is_unsure_in_valid_json(run, home):
    detector = detector_of(run)
    for parameter in detector.network.head.parameters():
        parameter.data.fill_(np.nan)
    with drafted_version(new_id(), "broken") as draft:
        detector.save(draft.path)
    pixels = pictures("real", 5, 0)
    scores = api.grouped(api.score("broken", pixels))
    assert {each["verdict"] for each in json.loads(json.dumps([s.as_dict() for s in scores], allow_nan=False))} == {
        "unsure"
    }
    assert np.isfinite(api.explain("broken", pixels[0]).evidence).all()


def test_a_loaded_detector_is_dropped_when_its_run_learns_on(stored_runs, quick, run):
    growing, pixels = stored_runs(**quick, tasks="1"), pictures("striped", 1, 0)
    before = api.score(growing, pixels)[0].p_fake
    api.resume(growing, all_tasks=True)
    assert before != api.score(growing, pixels)[0].p_fake == pytest.approx(api.score(run, pixels)[0].p_fake, abs=1e-5)


def test_unfamiliar_images_are_grouped_by_likeness(best):
    noise = np.random.default_rng(0).integers(0, 256, (8, 32, 32, 3), np.uint8)
    smooth = gaussian_filter(pictures("real", 5, 1), (0, 4, 4, 0))
    known = [each for each in pictures("real", 9, 77) if api.score(best, each)[0].verdict == "real"][:3]
    scores = api.grouped(api.score(best, [*smooth, *known, *noise]))
    assert [each.group for each in scores] == [2] * 5 + [None] * 3 + [1] * 8
    assert [each.unfamiliar for each in scores] == [True] * 5 + [False] * 3 + [True] * 8


def test_the_track_record_weighs_reals_and_fakes_alike(run):
    detector = detector_of(run)
    reals, fakes = {"real": 700, "unsure": 280, "fake": 20}, {"real": 0, "unsure": 62, "fake": 38}
    detector.record.about["verdicts"] = {"on": "from elsewhere", "reals": reals, "fakes": fakes}
    record = track_record(detector)
    assert "1,100 images from elsewhere, this verdict was right 95% of the time" in record["fake"]
    assert "2% of reals got it" in record["fake"] and "right 100%" in record["real"] and "45% were" in record["unsure"]


def test_a_runs_track_record_is_that_of_its_test_images(run):
    p_fake = np.array([[s.p_fake for s in api.score(run, make_task(kind).test.images)] for kind in KINDS[:3]])
    limits = detector_of(run).record.calibration
    unsure = np.mean((limits.real_up_to < p_fake) & (p_fake < limits.fake_from))
    assert f"On {p_fake.size} images" in api.track_record(run)["unsure"]
    assert f"{unsure:.0%} were left unsure" in api.track_record(run)["unsure"]
