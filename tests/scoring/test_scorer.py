import zipfile

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter

from clofai_core import api
from clofai_core.data.distortions import distort
from clofai_core.data.images import encode
from clofai_core.scoring.evidence import evidence_map, seen_picture
from clofai_core.scoring.inputs import Item
from clofai_core.scoring.scorer import Scorer
from tests.synthetic import make_task, pictures, write_benchmark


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
    scorer = Scorer(best)
    views = scorer.views(Item("halves", halves))
    np.testing.assert_array_equal(seen_picture(views), halves)
    assert (evidence_map(scorer.model, views)[0] > 0).tolist() == [[False, False, True, True]] * 2


def test_the_score_after_each_task_is_that_of_a_run_which_ended_there(run, stored_runs, quick):
    pixels, scorer = pictures("striped", 1, 0)[0], Scorer(run)
    ended = [stored_runs(**quick, tasks="1"), stored_runs(**quick, tasks="1,2"), run]
    expected = [api.score(each, pixels)[0].p_fake for each in ended]
    assert len(set(expected)) == 3
    assert scorer.by_stage(scorer.views(Item("one", pixels))) == pytest.approx(expected, abs=1e-5)


def test_a_networks_evidence_adds_up_to_the_change_in_its_logit(run):
    scorer, pixels = Scorer(run), pictures("striped", 1, 0)
    evidence, _ = evidence_map(scorer.model, scorer.views(Item("one", pixels[0])))
    pair = np.concatenate([pixels, gaussian_filter(pixels.astype(np.float32), (0, 4, 4, 0))])
    image, blurred = scorer.model.logits_of(torch.from_numpy(pair))
    assert evidence.sum() == pytest.approx(float(image - blurred), abs=0.05)
