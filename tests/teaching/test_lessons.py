import json

import numpy as np
import pytest
import torch
from PIL import Image

from clofai_core import api
from clofai_core.cli import main
from clofai_core.data.images import recompressed
from clofai_core.detector.detector import Detector
from clofai_core.detector.heads.base import Background, Lesson
from clofai_core.detector.heads.taught import membership
from clofai_core.errors import ClofaiError, ClofaiWarning
from clofai_core.progress import Stopped
from clofai_core.runs.versions import find_model
from clofai_core.teaching import batch, pictures
from tests import synthetic
from tests.teaching.conftest import photos

pytestmark = pytest.mark.filterwarnings("ignore::clofai_core.errors.ClofaiWarning")


def p_fake(run, images):
    return np.array([score.p_fake for score in api.score(run, images)])


def saved(folder, images, suffix="png"):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.{suffix}")
    return folder


def clofai(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main([str(word) for word in words])
    return ended.value.code, *capsys.readouterr()


def test_membership_is_ridge_regression_against_the_background():
    from sklearn.linear_model import Ridge

    random = torch.Generator().manual_seed(0)
    earlier, features, asked = (torch.randn(n, 12, generator=random) for n in (30, 6, 5))
    centre, scale = torch.rand(12, generator=random), 1 + torch.rand(12, generator=random)
    plain = Background(centre, scale, torch.zeros(0, 13), 0.3, 0.25)
    lesson = Lesson(features, torch.tensor([1, 1, 1, 1, 0, 0]), torch.tensor([0, 0, 1, 2, 3, 4]), torch.zeros(6))
    background = Background(centre, scale, plain.standardised(earlier), 0.3, 0.25)
    direction, offset = membership(lesson, lesson.labels == 1, background)
    rows, weights = plain.standardised(torch.cat([earlier, features])), [1] * 30 + [1.2, 1.2, 2.4, 2.4, 2.4, 2.4]
    expected = Ridge(0.3, fit_intercept=False).fit(rows, [0] * 30 + lesson.labels.tolist(), weights)
    np.testing.assert_allclose(asked @ direction + offset, expected.predict(plain.standardised(asked)), atol=1e-4)


def test_fakes_alone_are_learned_and_earlier_images_keep_their_scores(parent):
    stored, new = find_model(parent).path.read_bytes(), photos("new", 30, 1)
    result = api.teach(parent, fakes=photos("new", 20), name="June")
    assert (p_fake(parent, new) < 0.5).mean() > 0.9 and (p_fake(result["run"], new) > 0.5).mean() > 0.9
    named = [score.generator for score in api.score(result["run"], [*new, *photos("old", 10, 1)]) if score.generator]
    assert named.count("June") > 20 and named[-3:] == ["old"] * 3
    reals = photos("real", 60, 1)
    assert (p_fake(parent, reals) == p_fake(result["run"], reals)).mean() > 0.9
    assert find_model(parent).path.read_bytes() == stored
    (figure,) = result["new"]
    assert figure["before"] == (p_fake(parent, photos("new", 20)) >= 0.5).mean()
    assert figure["interval"][0] < figure["after"] <= figure["interval"][1] and figure["after"] > 0.8
    assert {(row["source"], row["label"], row["count"]) for row in result["earlier"]} == {
        ("old", "real", 60),
        ("old", "fake", 60),
    }


def test_reals_alone_stop_being_accused_and_the_cost_is_shown(parent):
    result, mine = api.teach(parent, reals=photos("mine", 20)), photos("mine", 30, 1)
    assert (p_fake(parent, mine) > 0.5).mean() > 0.9 and (p_fake(result["run"], mine) < 0.5).mean() > 0.9
    assert [(row["label"], row["count"]) for row in result["resembling"]] == [("fake", 6)]
    assert "clears fakes that resemble them" in result["findings"][-1]


def test_the_proof_is_not_flattered_by_the_images_that_were_taught(parent):
    mislabelled = photos("real", 12, 5)
    twice = [*mislabelled, *(np.asarray(recompressed(image, quality=98, subsampling=0)) for image in mislabelled)]
    result = api.teach(parent, fakes=twice)
    assert result["new"][0]["count"] == 24 and result["new"][0]["after"] < 0.2
    assert "contradicts what it knows" in " ".join(result["warnings"])
    assert "does not carry over" in " ".join(result["warnings"])


def test_both_classes_get_a_degraded_copy_that_stays_with_its_image(parent):
    detector, items = Detector.load(find_model(parent).path), pictures.labelled(photos("new", 7), photos("mine", 8), 99)
    made = batch.make_batch(detector, list(pictures.read_pictures(items, detector.design, [], 1)), {0, 1}, [])
    assert made.lesson.labels[made.lesson.degraded].tolist() == [1] * 7 + [0] * 8
    assert made.lesson.image.bincount().tolist() == [2] * 15
    assert not (made.pixels[::2] == made.pixels[1::2]).flatten(1).all(1).any()
    assert np.bincount(made.folds()).tolist() == [3] * 5


@pytest.mark.parametrize("recipe", [{}, {"model": "traces", "strategy": "discriminants"}], ids=["cnn", "traces"])
def test_a_run_is_taught_without_its_data(stored_runs, quick, tiny, recipe, monkeypatch):
    run = stored_runs(data=str(tiny), device="cpu", **recipe) if recipe else stored_runs(**quick)
    monkeypatch.setattr(type(run), "load_data", None)
    files = {path: path.read_bytes() for path in run.folder.iterdir()}
    taught, new = api.teach(run, synthetic.pictures("grainy", 20, 1)), synthetic.pictures("grainy", 30, 2)
    assert p_fake(taught["run"], new).mean() >= p_fake(run, new).mean()
    assert (p_fake(taught["run"], new) > 0.5).mean() > 0.8
    assert all(row["after"] >= row["before"] - 0.2 for row in taught["earlier"]) and len(taught["earlier"]) == 6
    assert files == {path: path.read_bytes() for path in run.folder.iterdir()}


def test_large_images_of_one_class_earn_no_verdicts_at_their_size(run):
    large = synthetic.pictures("grainy", 6, 1, 96)
    result = api.teach(run, large)
    assert "Size alone sets your fakes apart" in " ".join(result["warnings"])
    assert all("short side is 96" in score.reason for score in api.score(result["run"], large))


def test_it_warns_if_the_format_alone_tells_the_classes_apart(parent, tmp_path):
    fakes, reals = saved(tmp_path / "f", photos("new", 12)), saved(tmp_path / "r", photos("real", 12), "jpg")
    with pytest.warns(ClofaiWarning) as caught:
        api.teach(parent, fakes, reals, dry_run=True)
    assert any("format alone tells real from fake" in str(warning.message) for warning in caught)
    alike = api.teach(parent, fakes, saved(tmp_path / "p", photos("real", 12)), dry_run=True)
    assert alike["run"] is None and "format" not in " ".join(alike["warnings"]) and len(api.versions()) == 1


def test_bad_lessons_are_refused_with_their_cause(parent):
    new = photos("new", 8)
    for given, cause in (
        ({}, "nothing to teach"),
        ({"fakes": new[:4]}, "this has 4 fakes"),
        ({"fakes": [new[0]] * 9}, "this has 1 fake"),
        ({"fakes": new, "reals": photos("real", 2)}, "2 reals and 8 fakes"),
        ({"fakes": new, "reals": "absent.png"}, "0 reals.*absent.png"),
        ({"fakes": new, "reals": [*photos("real", 5), new[3]]}, r"as a fake \(image 4\) and as a real \(image 6\)"),
        ({"fakes": [new[0]] * 2001}, "limit of 2,000"),
        ({"fakes": new, "name": "Latest"}, "another name"),
    ):
        with pytest.raises(ClofaiError, match=cause):
            api.teach(parent, **given)
    assert len(api.versions()) == 1


def test_an_interrupted_lesson_leaves_nothing(parent, home, monkeypatch):
    def stop(what, fraction):
        if what == "Cross-validating":
            raise Stopped

    with pytest.raises(Stopped):
        api.teach(parent, photos("new", 8), progress=stop)
    draft = api.draft_lesson(parent, photos("new", 8))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("clofai_core.teaching.draft.write_json", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        draft.keep()
    assert [folder.name for folder in (home / "versions").iterdir()] == [parent]
    assert draft.keep() == draft.keep() and len(api.result(draft.kept)["lineage"]) == 1


def test_a_lesson_that_undoes_a_pinned_fix_says_so(parent, tmp_path):
    fixed = api.teach(parent, reals=photos("mine", 20), name="mine")["run"]
    api.pin(reals=saved(tmp_path / "pins", photos("mine", 2, 7)))
    harmless = api.teach(fixed, photos("new", 20))
    assert [pin["outcome"] for pin in harmless["pins"]] == ["holds"] * 2
    assert [(row["source"], row["after"]) for row in harmless["lessons"]] == [("mine", 1)]
    api.pin(reals=saved(tmp_path / "more", photos("later", 1, 7)))
    harmful = api.teach(harmless["run"], photos("later", 20))
    assert harmful["pins"][0]["outcome"] == "undone" and "pinned images: 0.png" in harmful["warnings"][0]
    assert b"0.png" not in api.export(harmful["run"], "detector")


def test_the_threshold_accuses_the_share_asked_for_and_outlasts_a_lesson(parent, tmp_path, monkeypatch):
    mix = np.linspace(0, 0.8, 99)[:, None, None, None]
    reals = (photos("real", 99, 3) * (1 - mix) + photos("old", 99, 3) * mix).astype(np.uint8)
    with pytest.raises(ClofaiError, match="at least 99, and there are 98"):
        api.set_threshold(parent, reals[:98], "1%")
    with pytest.raises(ClofaiError, match="such as 1%"):
        api.set_threshold(parent, reals, 1)

    def accused(run):
        return sum(score.verdict == "fake" for score in api.score(run, reals))

    result = api.set_threshold(parent, reals, "5%", photos("old", 20, 4))
    assert accused(parent) > 10 and accused(result["run"]) == 4  # the fifth highest of 99 is the threshold
    assert any(finding.startswith("Held-out fakes caught") for finding in result["findings"])
    assert "too few to be sure" in api.set_threshold(parent, reals, 0.01, dry_run=True)["warnings"][0]
    file = api.export_to(result["run"], "detector", tmp_path)
    monkeypatch.setenv("CLOFAI_HOME", str(tmp_path / "elsewhere"))
    assert accused(api.import_run(file)) == 4
    assert accused(api.teach("latest", photos("old", 40, 9) // 2 + photos("real", 40, 9) // 2)["run"]) <= 4


def test_the_commands_take_a_version_wherever_they_take_a_run(parent, tmp_path, capsys):
    fakes = saved(tmp_path / "fakes", photos("new", 10))
    (fakes / "broken.jpg").write_bytes(b"not an image")
    status, out, error = clofai(capsys, "teach", parent, "--fake", fakes, "--dry-run")
    assert status == 0 and "Earlier sources" in out and "Nothing was kept" in out and "broken.jpg" in error
    first = json.loads(clofai(capsys, "teach", parent, "--fake", fakes, "--name", "June", "--json")[1])["run"]
    second = api.teach("June", photos("later", 10))["run"]
    assert [row["run"] for row in json.loads(clofai(capsys, "runs", "--json")[1])] == [second, first, parent]
    assert f"from {first}" in clofai(capsys, "runs")[1]
    assert clofai(capsys, "default", "June")[1].strip() == first
    assert api.score(fakes / "0.png")[0].p_fake == api.score(first, fakes / "0.png")[0].p_fake > 0.5
    assert f"*    {first}" in clofai(capsys, "versions")[1]
    assert "this takes a trained run" in clofai(capsys, "resume", first)[2]
    assert "its formats are detector" in clofai(capsys, "export", first)[2]
    assert "cannot be deleted" in clofai(capsys, "delete", "ready", "--yes")[2]
    assert "ready again" in clofai(capsys, "delete", first, "--yes")[2] and api.default_detector() == "ready"
    assert f"   {second}" in clofai(capsys, "versions")[1] and p_fake(second, fakes / "0.png") > 0.5
