import json

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from clofai_core import api
from clofai_core.cli import main
from clofai_core.data.images import encode
from clofai_core.errors import ClofaiError
from clofai_core.scoring.lookup import detector_of
from tests.synthetic import make_task, pictures


def write(folder, images, kind="PNG", **options):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(images):
        (folder / f"{number}.{kind.lower()}").write_bytes(encode(pixels, kind, **options))
    return folder


@pytest.fixture
def sets(tmp_path):
    for name, kind, count in (("real/mine", "real", 40), ("fake/stripes", "striped", 20), ("fake/new", "faint", 30)):
        write(tmp_path / "sets" / name, pictures(kind, count, 100 + count))
    return tmp_path / "sets"


def test_on_its_own_data_the_training_images_are_left_out_and_the_matrix_comes_back(run, tiny):
    result = api.evaluate(run, tiny)
    assert (result["images"], result["left_out"]) == (3 * 24, 3 * 48)
    rows = sorted(result["sources"], key=lambda row: row["source"])
    assert [row["accuracy"] for row in rows] == pytest.approx(api.result(run)["accuracy"][-1], abs=1e-6)
    assert api.evaluate(run, tiny, split="Test")["sources"] == result["sources"]
    with pytest.raises(ClofaiError, match="All 144 images were among the training images"):
        api.evaluate(run, tiny, split="train")


def test_a_run_that_kept_no_signatures_has_them_worked_out_from_its_data(run, tiny):
    detector = detector_of(run)
    detector.trained_on = detector.trained_on[:0]
    detector.save(run.detector(2))
    assert api.evaluate(run, tiny)["left_out"] == 3 * 48


def test_enlarged_and_recompressed_training_images_are_found_too(run, sets):
    trained = make_task("striped").train.images[:10]
    write(sets / "real" / "copies", [Image.fromarray(each).resize((96, 96)) for each in trained], "JPEG", quality=85)
    result = api.evaluate(run, sets)
    assert (result["images"], result["left_out"]) == (90, 10)


def test_the_figures_and_the_mistakes_are_those_of_score(run, sets):
    (sets / "fake" / "new" / "cut.png").write_bytes(b"?")
    result = api.evaluate(run, sets)
    scores = [each for each in api.score(run, sets) if not each.error]
    fake, p_fake = np.array([each.path.startswith(str(sets / "fake")) for each in scores]), [s.p_fake for s in scores]
    assert result["overall"]["auc"] == pytest.approx(roc_auc_score(fake, p_fake), abs=1e-3)
    assert result["overall"]["accuracy"] == pytest.approx(balanced_accuracy_score(fake, np.greater(p_fake, 0.5)))
    assert result["overall"]["decided"] == pytest.approx(np.mean([s.verdict != "unsure" for s in scores]), abs=1e-6)
    assert {row["source"]: row["reals"] + row["fakes"] for row in result["sources"]}.keys() >= {"stripes", "new"}
    missed = sorted(p for p, is_fake in zip(p_fake, fake, strict=True) if is_fake and p <= 0.5)
    assert len(missed) > 12
    assert [m["p_fake"] for m in result["mistakes"] if m["label"] == "fake"] == pytest.approx(missed[:12], abs=1e-5)
    assert len(result["unreadable"]) == 1 and "cut.png" in result["unreadable"][0]


def test_two_detectors_meet_the_same_images(run, stored_runs, quick, tiny):
    early = stored_runs(**quick, tasks="1")
    assert api.evaluate(early, tiny)["left_out"] == 48
    result = api.evaluate(early, tiny, beside=run)
    other = result["beside"]
    assert result["left_out"] == 3 * 48 and other["overall"] == api.evaluate(run, tiny)["overall"]
    gain = other["overall"]["accuracy"] - result["overall"]["accuracy"]
    assert other["right_alone"] - result["right_alone"] == round(72 * gain) != 0


def test_the_command_prints_the_same_and_takes_fakes_alone(run, sets, capsys):
    def command(*words):
        with pytest.raises(SystemExit) as ended:
            main(["evaluate", run.id, *map(str, words)])
        return ended.value.code, *capsys.readouterr()

    result = api.evaluate(run, sets)
    assert json.loads(command(sets, "--json")[1]) == result
    row = next(line for line in command(sets)[1].splitlines() if line.startswith("All sources"))
    assert row.split()[2:5] == ["40", "50", f"{100 * result['overall']['accuracy']:.1f}"]
    status, out, _ = command(sets / "fake")
    assert status == 0 and "50 images" in out and "all of one class" in out
    assert command(sets, "--split", "test")[0] == 2
