import json

import numpy as np
import pytest

from clofai_core import api
from clofai_core.cli import main
from clofai_core.data.images import encode
from clofai_core.errors import ClofaiError
from clofai_core.runs.versions import set_default
from tests.synthetic import pictures


@pytest.fixture
def score(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for name, pixels in zip(("a.png", "photos/b.png"), pictures("striped", 2, 0), strict=True):
        (tmp_path / name).write_bytes(encode(pixels))

    def command(*words):
        with pytest.raises(SystemExit) as ended:
            main(["score", *words])
        return ended.value.code, *capsys.readouterr()

    return command


def paths(output):
    return [each["path"].replace("\\", "/") for each in json.loads(output)]


def test_without_a_run_the_default_scores_in_the_shell_and_in_python(score, run):
    set_default(run)
    status, out, err = score("photos", "a.png", "--json")
    assert (status, paths(out)) == (0, ["photos/b.png", "a.png"]) and run.id in err
    expected = api.score(run, ["photos", "a.png"])
    assert json.loads(out) == [each.as_dict() for each in expected]
    assert api.score(["photos", "a.png"]) == api.score(images=["photos", "a.png"]) == expected
    with pytest.raises(ClofaiError, match="Give the images"):
        api.score(run)


def test_a_word_that_may_be_a_run_or_a_file(score, run, tmp_path):
    set_default(run)
    api.rename(run, "photos")
    _, out, err = score("photos", "a.png", "--json")
    assert paths(out) == ["a.png"] and "write ./photos" in err
    assert paths(score("./photos", "a.png", "--json")[1]) == ["./photos/b.png", "a.png"]
    assert paths(score("photos", "--json")[1]) == ["photos/b.png"]
    assert paths(score(run.id[-6:], "a.png", "--json")[1]) == ["a.png"]
    (tmp_path / "photos").rename(run.id[-6:])
    assert len(paths(score(run.id[-6:], "a.png", "--json")[1])) == 2
    status, out, _ = score("gone.png", "a.png")
    assert status == 1 and "gone.png does not exist" in out and len(out.splitlines()) == 2
    for words, cause in ((["phots", "a.png"], "no run 'phots'"), (["latest"], "give the images")):
        status, out, err = score(*words)
        assert (status, out) == (2, "") and cause in err


def test_notes_follow_the_list_and_leave_it_alone(score, run, tmp_path):
    (tmp_path / "large.png").write_bytes(encode(pictures("real", 1, 0, 200)[0]))
    _, out, err = score(run.id, "large.png")
    assert out.startswith("unsure") and "clofai score ready" in err
    for number, noise in enumerate(np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)):
        (tmp_path / f"{number}.png").write_bytes(encode(noise))
    _, out, err = score(run.id, "0.png", "1.png", "2.png")
    assert len(out.splitlines()) == 3 and "group 1: 0.png, 1.png, 2.png" in err
    assert [each["group"] for each in json.loads(score(run.id, "0.png", "1.png", "--groups", "--json")[1])] == [1, 1]
