"""Whole runs as files: what leaves with them, and what is let in."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load, save

from clofai_core import api
from clofai_core.errors import ClofaiError
from clofai_core.runs.store import find_run
from tests.synthetic import pictures

EXAMPLE = (Path(__file__).parents[2] / "docs" / "examples" / "l2.py").read_text(encoding="utf-8")


def files_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {Path(name).name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream


def test_a_memory_leaves_only_when_asked_for(stored_runs, quick):
    run = stored_runs(**quick, strategy="replay", tasks="1,2")
    image = load(run.resume_state(1).read_bytes())["kept/inputs/00000"][0]
    run.resume_state(0).write_bytes(run.resume_state(1).read_bytes())  # as after a kill, before it was dropped
    bare, full = api.export(run, "run"), api.export(run, "run", with_images=True)
    assert api.holds_images(run) and image.tobytes() in full and image.tobytes() not in bare
    copy = api.import_run(io.BytesIO(bare))
    assert api.score(copy, image) == api.score(run, image)
    again = api.import_run(io.BytesIO(api.export(copy, "run", with_images=True)))
    for each in (copy, again):
        with pytest.raises(ClofaiError, match="exported without the training images"):
            api.resume(each, tasks="1,2,3")
    assert api.result(copy) == api.result(run) | {"run": copy}
    assert len(api.resume(api.import_run(io.BytesIO(full)), tasks="1,2,3")["accuracy"]) == 3


@pytest.mark.parametrize(
    ("kept", "held"), [("learner.weights.clone()", False), ("learner.weights.new_ones(3072)", True)]
)
def test_what_a_users_strategy_keeps_is_taken_for_images_unless_it_is_one_number_a_weight(home, quick, kept, held):
    (home / "strategies").mkdir(parents=True)
    (home / "strategies" / "mine.py").write_text(EXAMPLE.replace("learner.weights.clone()", kept), encoding="utf-8")
    run = api.train(**quick | {"epochs": 1}, strategy="mine", tasks="1")["run"]
    assert api.holds_images(run) == held != ("resume-1.safetensors" in files_of(api.export(run, "run")))


def swapped(log, kind):
    lines = log.splitlines(keepends=True)
    first, second = [place for place, line in enumerate(lines) if json.loads(line)["kind"] == kind][:2]
    lines[first], lines[second] = lines[second], lines[first]
    return b"".join(lines)


def not_numbers(weights):
    return save({key: tensor * np.float32("nan") if tensor.ndim else tensor for key, tensor in load(weights).items()})


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("model-3.safetensors", lambda old: old[:-9], "model-3.safetensors is missing, cut short"),
        ("model-1.safetensors", None, "model-1.safetensors is missing"),
        ("detector-3.safetensors", None, "detector-3.safetensors is missing"),
        ("resume-3.safetensors", None, "resume-3.safetensors is missing"),
        ("model-2.safetensors", lambda old: save({"junk": np.zeros(9, np.float32)}), "model-2.safetensors"),
        ("model-2.safetensors", not_numbers, "not numbers"),
        ("junk-1.safetensors", lambda old: b"junk", "junk-1.safetensors"),
        ("junk-1.safetensors", lambda old: bytes(60 * 10**6), "unpacks to 6. MB, past the limit"),
        ("label.json", lambda old: old + b" " * 17 * 10**6, "label.json .* past the limit"),
        ("origin.json", lambda old: b'{"code": 1}', "origin.json"),
        ("events.jsonl", lambda old: old[: len(old) // 2], "cut short"),
        ("events.jsonl", lambda old: swapped(old, "probe"), "out of order"),
        ("events.jsonl", lambda old: swapped(old, "stage"), "do not fit together"),
    ],
)
def test_a_damaged_run_is_refused_and_leaves_nothing(run, home, name, spoil, cause):
    files = files_of(api.export(run, "run"))
    old = files.pop(name, b"")
    with pytest.raises(ClofaiError, match=cause):
        api.import_run(zipped(files | ({name: spoil(old)} if spoil else {})))
    assert list((home / "runs").iterdir()) == [run.folder]


def test_a_run_that_was_unpacked_and_zipped_again_imports(run):
    files = {f"sent/{name}": content for name, content in files_of(api.export(run, "run")).items()}
    copy = find_run(api.import_run(zipped(files | {"state.json": b"?", "__MACOSX/sent/._config.json": b"?"})))
    image = pictures("real", 1, 0)[0]
    assert copy.state().status == "finished" and api.score(copy, image) == api.score(run, image)
