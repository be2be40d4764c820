import json
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pytest

from clofai_core.data import writing
from clofai_core.data.appending import append_sources
from clofai_core.data.manifest import MANIFEST
from clofai_core.data.shortcuts import shortcut
from clofai_core.data.sources import load_benchmark
from clofai_core.errors import ClofaiError
from tests.data.photos import snapshot, write_photos
from tests.synthetic import KINDS, make_task, write_benchmark

STORED = Path(__file__).parents[1] / "fixtures" / "format-1" / "benchmark"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.fixture
def extra(tmp_path):
    write_photos(tmp_path / "extra" / "Flux", 1)
    write_photos(tmp_path / "extra" / "DALL·E", 2)
    return tmp_path / "extra"


def tasks_of(source, **view):
    return [(task.name, task.fingerprint) for task in load_benchmark(source, **view).tasks]


@pytest.mark.parametrize("view", [{}, {"image_size": 64}, {"image_fit": "crop"}, {"split_seed": 3}])
def test_every_view_of_the_result_is_that_of_its_parts(tmp_path, extra, view):
    base = write_photos(tmp_path / "zebra", size=(200, 200))
    (base / "real" / "3 broken.jpg").write_text("?")
    appended = append_sources(base, [extra], tmp_path / "longer")
    assert (appended.tasks, appended.added) == (["zebra", "DALL·E", "Flux"], ["DALL·E", "Flux"])
    assert len(appended.skipped) == 1
    assert tasks_of(appended.path, **view) == tasks_of(base, **view) + tasks_of(extra, **view)


def test_the_files_are_kept_byte_for_byte_and_other_programs_can_read_them(tmp_path, stored, extra):
    append_sources(stored, [extra])
    rows = datasets.load_dataset(str(stored), split="train", cache_dir=tmp_path / "arrow")
    images = rows.cast_column("image", datasets.Image(decode=False))["image"]
    assert {image["path"]: image["bytes"] for image in images if image["path"]} == snapshot(extra)
    longer = load_benchmark(stored)
    assert longer.source_sides == (16, 72) and "In DALL·E and Flux, the files' format" in shortcut(longer).warning


@pytest.mark.parametrize("copied", [False, True])
def test_a_stored_benchmark_keeps_its_tasks_size_and_card(tmp_path, stored, extra, copied):
    before, card = tasks_of(stored), (stored / "README.md").read_text()
    path = append_sources(stored, [extra], tmp_path / "longer" if copied else None).path
    assert tasks_of(path) == before + tasks_of(extra, image_size=16)
    assert [line[:10] for line in (path / "README.md").read_text().removeprefix(card).splitlines()] == [
        "- **DALL·E",
        "- **Flux**",
    ]
    assert tasks_of(shutil.make_archive(tmp_path / "shared", "zip", path.parent, path.name)) == tasks_of(path)
    with pytest.raises(ClofaiError, match="already holds the images of DALL·E"):
        append_sources(path, [extra])


def test_a_name_that_is_taken_gets_its_source_in_front(tmp_path, stored):
    sources = [write_benchmark(tmp_path / place / "extra", [kind]) for place, kind in (("a", "grainy"), ("b", "faint"))]
    assert append_sources(stored, sources).added == ["extra-task1", "extra-task1-2"]
    assert len(set(tasks_of(stored))) == 5


def test_someones_own_readme_is_left_alone(tmp_path, stored, extra):
    (stored / "README.md").write_text("My thesis")
    longer = append_sources(stored, [extra], tmp_path / "longer").path
    append_sources(stored, [extra])
    assert (stored / "README.md").read_text() == (longer / "README-of-stored.md").read_text() == "My thesis"


def test_what_is_not_a_benchmark_folder_is_never_written_to(tmp_path, extra, stored):
    shutil.copytree(stored, tmp_path / "project" / "bench")
    before = snapshot(extra), snapshot(tmp_path / "project")
    for target, source, out, cause in [
        ("demo", extra, None, "not a parquet folder of your own"),
        (extra, stored, None, "not a parquet folder of your own"),
        (tmp_path / "project", extra, None, "not a parquet folder of your own"),
        (stored, extra, tmp_path / "project", "not an empty folder"),
        (extra, stored, extra / "longer", "lies inside"),
    ]:
        with pytest.raises(ClofaiError, match=cause):
            append_sources(target, [source], out)
    assert (snapshot(extra), snapshot(tmp_path / "project")) == before


@pytest.mark.parametrize("copied", [False, True])
def test_an_interrupted_append_adds_nothing(tmp_path, stored, extra, monkeypatch, copied):
    before, out, add = snapshot(stored), tmp_path / "longer" if copied else None, writing.Addition.add

    def add_until_the_last_task(self, task, *image):
        if task == "Flux":
            raise KeyboardInterrupt
        add(self, task, *image)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writing.Addition, "add", add_until_the_last_task)
        append_sources(stored, [extra], out)
    assert snapshot(stored) == before and not (tmp_path / "longer").exists()
    assert len(append_sources(stored, [extra], out).tasks) == 5


def start_append(*paths, before=""):
    script = f"""import os, sys, pathlib
from clofai_core.data import appending, writing
{before}
appending.append_sources(sys.argv[1], sys.argv[2:3], *map(pathlib.Path, sys.argv[3:]))"""
    return subprocess.Popen([sys.executable, "-c", script, *paths])


def test_a_killed_append_adds_nothing_and_can_be_run_again(tmp_path, stored, extra):
    die = "writing.Addition.flush = lambda self: os._exit(9)"
    for out in (tmp_path / "longer", None):
        assert start_append(stored, extra, *filter(None, [out]), before=die).wait() == 9
        assert tasks_of(stored) == tasks_of(STORED)
        path = append_sources(stored, [extra], out).path
        assert len(tasks_of(path)) == 5 and len(list(path.glob("*.parquet"))) == 8


def test_appends_at_once_all_count(stored, extra):
    slow = "import time; flush = writing.Addition.flush; writing.Addition.flush = lambda s: (time.sleep(.5), flush(s))"
    processes = [start_append(stored, source, before=slow) for source in extra.iterdir()]
    assert [process.wait() for process in processes] == [0, 0]
    assert set(tasks_of(stored)) == {*tasks_of(STORED), *tasks_of(extra, image_size=16)}


def test_a_task_whose_files_were_removed_is_gone_and_a_damaged_manifest_is_named(tmp_path):
    folder = tmp_path / "set"
    for kind in KINDS[:3]:
        writing.append_task(folder, make_task(kind), kind)
    next(folder.glob("test-*task2*")).unlink()
    with pytest.raises(ClofaiError, match="no test split of task2"):
        load_benchmark(folder)
    next(folder.glob("train-*task2*")).unlink()
    assert [name for name, _ in tasks_of(folder)] == ["task1", "task3"]
    manifest = json.loads((folder / MANIFEST).read_text())
    (folder / MANIFEST).write_text(json.dumps(manifest), "utf-8-sig")
    assert len(tasks_of(folder)) == 2
    for content in ("{", json.dumps(manifest | {"pending": ["../thesis.pdf"]}), json.dumps(manifest | {"format": 2})):
        (folder / MANIFEST).write_text(content)
        with pytest.raises(ClofaiError, match="is damaged, or from a newer version"):
            load_benchmark(folder)
