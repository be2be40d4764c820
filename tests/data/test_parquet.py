import shutil
from operator import attrgetter

import datasets
import numpy as np
import pytest

from clofai_core.data.appending import append_sources
from clofai_core.data.images import encode
from clofai_core.data.sources import clear_downloads, load_benchmark
from clofai_core.errors import ClofaiError
from tests.synthetic import make_task, write_benchmark


def write_as_the_hub_does(folder, fake, named, kinds=("blurred", "striped")):
    names = ["real", "FAKE"] if fake else ["FAKE", "real"]
    label = datasets.ClassLabel(names=names) if named else datasets.Value("int64")
    features = datasets.Features(image=datasets.Image(), label=label, task=datasets.Value("string"))
    for split in ("train", "test"):
        rows = [
            {"image": {"bytes": encode(x), "path": None}, "label": fake if y else 1 - fake, "task": f"task{n}"}
            for n, kind in enumerate(kinds, 1)
            for x, y in zip(*attrgetter(f"{split}.images", f"{split}.labels")(make_task(kind)), strict=True)
        ]
        datasets.Dataset.from_list(rows, features).to_parquet(folder / "data" / f"{split}-00000-of-00001.parquet")
    return folder


def test_unnamed_labels_are_not_guessed_without_a_blurry_class(tmp_path):
    with pytest.raises(ClofaiError, match="which one is fake cannot be told"):
        load_benchmark(write_as_the_hub_does(tmp_path / "set", 1, False, ["faint"]))


def test_what_we_write_opens_in_the_datasets_library(tiny, tmp_path):
    rows = datasets.load_dataset(str(tiny), cache_dir=str(tmp_path))["test"]
    assert rows.features["label"].names == ["real", "fake"] and rows[-1]["task"] == "task3"
    np.testing.assert_array_equal(rows[0]["image"], make_task("blurred").test.images[0])


def test_malformed_files_are_named(tmp_path, tiny):
    folder = shutil.copytree(tiny, tmp_path / "cut")
    victim = next(folder.glob("test-*"))
    victim.write_bytes(victim.read_bytes()[:500])
    with pytest.raises(ClofaiError, match=f"{victim.name} is not a whole parquet file"):
        load_benchmark(folder)
    datasets.Dataset.from_dict({"image": [b""], "label": [0]}).to_parquet(victim)
    with pytest.raises(ClofaiError, match="no 'task' column"):
        load_benchmark(folder)


def test_a_task_can_follow_files_whose_labels_are_unnamed_and_reversed(tmp_path):
    old = write_as_the_hub_does(tmp_path / "old", fake=0, named=False)
    longer = load_benchmark(append_sources(old, [write_benchmark(tmp_path / "extra", ["grainy"])]).path)
    assert all(task.test.labels.tolist() == [0] * 12 + [1] * 12 for task in longer.tasks) and len(longer.tasks) == 3


def test_clearing_downloads_leaves_runs(run, home, tiny):
    load_benchmark(tiny)
    clear_downloads()
    assert not (home / "decoded").exists() and run.state().status == "finished"
