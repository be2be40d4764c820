import json
import shutil
from itertools import product
from operator import attrgetter

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clofai_core.data import parquet
from clofai_core.data.appending import append_sources
from clofai_core.data.files import list_files
from clofai_core.data.images import encode
from clofai_core.data.published import is_published
from clofai_core.data.reading import read_listing
from clofai_core.data.sources import clear_downloads, load_benchmark
from clofai_core.errors import ClofaiError
from tests.data.test_forms import tally
from tests.data.test_layouts import write
from tests.synthetic import make_task, pictures, write_benchmark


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


def write_rows(path, labels, sizes=(), metadata=None, image="image", label="label", **columns):
    sizes = [*sizes, *[32] * len(labels)]
    images = [{"bytes": encode(pictures("real", 1, n, sizes[n])[0]), "path": None} for n in range(len(labels))]
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({image: images, label: labels, **columns}, metadata=metadata), path)
    return path.parent


def read(folder, layout=""):
    return read_listing(list_files(folder), "set", layout)


@pytest.mark.parametrize("fake", [0, 1])
def test_unnamed_labels_are_guessed_only_where_they_were_before(tmp_path, fake):
    folder = write_as_the_hub_does(tmp_path / "set", fake, named=False)
    with pytest.raises(ClofaiError, match=r'which one is fake cannot be told.*--layout "fake=1"'):
        load_benchmark(folder)
    for layout in (f"fake={fake}", f"real={1 - fake}", "format-1"):
        assert load_benchmark(folder, layout=layout).tasks[1].test.labels.tolist() == [0] * 12 + [1] * 12
    appended = write_benchmark(tmp_path / "more", ["grainy"] * 3).glob("*-task3.parquet")  # with no manifest, as then
    for path in list(appended):
        path.rename(folder / path.name)
    assert all(task.test.labels.tolist() == [0] * 12 + [1] * 12 for task in load_benchmark(folder).tasks)


def test_the_published_dataset_is_known_by_its_shape(tmp_path):
    images = [encode(pictures(kind, 1, 0)[0]) for kind in ("blurred", "real")]
    for split, rows in (("train", 8000), ("test", 2000)):
        tasks = [f"task{n}" for n in range(1, 6) for _ in range(rows)]
        columns = {"image": images * (5 * rows // 2), "label": [0, 1] * (5 * rows // 2), "task": tasks}
        pq.write_table(pa.table(columns), tmp_path / f"{split}.parquet")
    listing = read(tmp_path)
    assert listing.classes == {"0": 1, "1": 0} and is_published("mine", listing.notes)


def test_the_forms_of_the_hub(tmp_path):
    both, named = ["real", "fake"] * 5, {"info": {"features": {"Label_A": {"names": ["AiArtData", "RealArt"]}}}}
    other = write_rows(
        tmp_path / "a/train.parquet", [0, 1] * 5, [8], {"huggingface": json.dumps(named)}, "img", "Label_A"
    )
    assert (tally(read(other)), read(other).size, next(iter(read(other).records)).label) == ({"set": "5+5"}, 32, 1)

    write_rows(tmp_path / "b/train.parquet", both)
    withheld = write_rows(tmp_path / "b/test.parquet", [-1, None])
    assert tally(read(withheld)) == {"set": "5+5"} and "2 rows of test.parquet are left out" in read(withheld).notes[0]

    shared = write_rows(tmp_path / "c/train.parquet", both * 2, model=["laion", "sd", None, "flux"] * 5)
    assert tally(read(shared)) == {"flux": "5+5", "sd": "5+5"}
    dated = write_rows(tmp_path / "d/train.parquet", both * 2, task=[20240101] * 10 + [20240115] * 10)
    assert list(tally(read(dated))) == ["20240101", "20240115"]

    for task, split in product(("adm", "ldm"), ("train", "validation")):
        write_rows(tmp_path / f"e/{task}/{split}-00000-of-00001.parquet", both)
    assert tally(read(tmp_path / "e")) == dict.fromkeys(("adm", "ldm"), "10+10 test 5+5")


@pytest.mark.parametrize("described", ["{", "[]", '{"info": 1}', '{"info": {"features": {"label": {"names": 2}}}}'])
def test_malformed_metadata_names_no_labels(tmp_path, described):
    folder = write_rows(tmp_path / "set/train.parquet", [0, 1] * 5, [1] * 10, {"huggingface": described})
    with pytest.raises(ClofaiError, match="which one is fake"):
        read(folder)
    assert load_benchmark(folder, layout="fake=1").size == 32


def test_rows_may_hold_paths(tmp_path):
    contents = {f"images/{n}.png": encode(pixels) for n, pixels in enumerate(pictures("real", 10, 0))}
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    images = pa.array([{"path": name} for name in [*contents, "gone.png"]], kind)
    rows = pa.table({"image": images, "label": ["real", "fake"] * 5 + ["real"]})
    pq.write_table(rows, write(tmp_path / "set", contents) / "train.parquet")
    benchmark = load_benchmark(tmp_path / "set")
    assert len(benchmark.tasks[0].train) == 8 and "row 11 holds only a path" in benchmark.skipped[0]


def test_memory_is_bounded_in_bytes_and_not_in_rows(tmp_path, monkeypatch):
    large = encode(np.zeros((600, 600, 3), np.uint8), "BMP")
    rows = pa.table({"image": pa.array([large] * 40), "label": ["real", "fake"] * 20})
    pq.write_table(rows, tmp_path / "train.parquet", compression="zstd", dictionary_pagesize_limit=10**8)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 3 * len(large))
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in read(tmp_path).records]
    assert len(held) == 40 and max(held) < 12 * len(large)
    monkeypatch.setattr(parquet, "MAX_PAGE_BYTES", 10**6)
    with pytest.raises(ClofaiError, match="page that unpacks to 1 MB, past the limit"):
        read(tmp_path)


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
    with pytest.raises(ClofaiError, match=r"its other columns are verdict\. To name it"):
        read(write_rows(tmp_path / "other/train.parquet", ["x", "y"], label="verdict"))


def test_a_task_can_follow_files_whose_labels_are_unnamed_and_reversed(tmp_path):
    old = write_as_the_hub_does(tmp_path / "old", fake=0, named=False)
    longer = load_benchmark(
        append_sources(old, [write_benchmark(tmp_path / "extra", ["grainy"])], target_layout="fake=0").path
    )
    assert all(task.test.labels.tolist() == [0] * 12 + [1] * 12 for task in longer.tasks) and len(longer.tasks) == 3


def test_clearing_downloads_leaves_runs(run, home, tiny):
    load_benchmark(tiny)
    clear_downloads()
    assert not (home / "decoded").exists() and run.state().status == "finished"
