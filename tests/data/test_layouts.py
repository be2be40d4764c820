import os
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clofai_core.data import files
from clofai_core.data.files import File
from clofai_core.data.images import encode
from clofai_core.data.reading import read_listing
from clofai_core.data.sources import load_benchmark
from clofai_core.errors import ClofaiError
from tests.synthetic import pictures

TASKS = ("task1", "task2", "task10")
LAYOUTS = {
    "clean": ("{task}/{split}/{kind}", "test", ("real", "fake")),
    "CNNDetection": ("{split}/{task}/{kind}", "test", ("0_real", "1_fake")),
    "GenImage": ("{task}/{split}/{kind}", "val", ("nature", "ai")),
    "wrapped": ("AI/test/{task}/{split}/{kind}", "Test", ("REAL", "FAKE")),
}


def tree(pattern, tested, kinds, tasks=TASKS, count=5):
    return {
        f"{pattern.format(task=task, split=split, kind=kind)}/{number * 4}.png": encode(pixels)
        for t, task in enumerate(tasks)
        for s, split in enumerate(("train", tested))
        for k, kind in enumerate(kinds)
        for number, pixels in enumerate(pictures("real", count, [t, s, k]))
    }


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zipped(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("pack", [write, zipped])
def test_layouts_and_litter_give_the_same_benchmark(tmp_path, layout, pack):
    contents = tree(*LAYOUTS[layout])
    inside = next(iter(contents)).rpartition("/")[0]
    litter = [".DS_Store", f"__MACOSX/{inside}/._0.png", f"{inside}/Thumbs.db", f"{inside}/._0.png", "README.txt"]
    benchmark = load_benchmark(pack(tmp_path / "set", contents | dict.fromkeys(litter, b"x")))
    assert [task.name for task in benchmark.tasks] == list(TASKS)
    assert not benchmark.skipped
    expected = np.concatenate([pictures("real", 5, [2, 1, k]) for k in (0, 1)])
    np.testing.assert_array_equal(benchmark.tasks[2].test.images, expected)
    assert benchmark.tasks[2].test.labels.tolist() == [0] * 5 + [1] * 5


@given(st.randoms(), st.sampled_from(list(LAYOUTS)), st.integers(1, 12), st.sampled_from([str.upper, str.lower]))
def test_any_order_and_case_of_files_reads_alike(random, layout, tasks, case):
    pattern, tested, kinds = LAYOUTS[layout]
    wanted = [(f"task{t + 1}", s, k) for t in range(tasks) for s in ("train", "test") for k in (0, 1)]
    names = [pattern.format(task=t, split=tested if s == "test" else s, kind=kinds[k]) for t, s, k in wanted]
    listed = [File((*(case(n) if random.random() < 0.5 else n).split("/"), "a.png"), 1, 0, None) for n in names]
    random.shuffle(listed)
    assert [(r.task.lower(), r.split, r.label) for r in read_listing(listed, "set").records] == wanted


def test_without_a_split_a_seeded_fifth_is_held_out_and_bad_files_are_listed(tmp_path):
    contents = tree("{kind}", "test", ("real", "fake"), tasks=["only"], count=20)
    clean = load_benchmark(write(tmp_path / "clean", contents))
    spoiled = load_benchmark(write(tmp_path / "spoiled", contents | {"real/1.png": b"?", "cover.png": b"?"}))
    assert np.bincount(clean.tasks[0].test.labels).tolist() == [4, 4]
    assert spoiled.fingerprint == clean.fingerprint != load_benchmark(tmp_path / "clean", split_seed=1).fingerprint
    assert [line.split()[0] for line in spoiled.skipped] == ["cover.png", "real/1.png"]


def test_a_zip_writes_nothing_and_one_too_large_is_refused(tmp_path, monkeypatch):
    path = zipped(tmp_path / "set.zip", tree("../{split}/{kind}", "test", ("real", "fake"), ["only"]))
    assert len(load_benchmark(path).tasks[0].train) == 10
    assert not list(tmp_path.rglob("*.png")) and not (tmp_path.parent / "train").exists()
    monkeypatch.setattr(files, "MAX_ZIP_BYTES", 1000)
    with pytest.raises(ClofaiError, match="past the limit"):
        load_benchmark(path)


def test_a_changed_file_is_decoded_again_and_the_size_can_be_chosen(tmp_path):
    folder = write(tmp_path / "set", tree(*LAYOUTS["clean"]))
    before = load_benchmark(folder).fingerprint
    (folder / "task1/train/real/0.png").write_bytes(encode(pictures("grainy", 1, 9)[0]))
    assert load_benchmark(folder).fingerprint != before
    assert load_benchmark(folder, image_size=64).tasks[0].train.images.shape == (10, 64, 64, 3)


def test_swapped_folders_are_noticed_though_names_sizes_and_times_agree(tmp_path):
    contents = {
        f"{kind}/{n}.bmp": encode(pictures("real", 5, k)[n], "BMP")
        for k, kind in enumerate(("real", "fake"))
        for n in range(5)
    }
    folder = write(tmp_path / "set", contents)
    for name in contents:
        os.utime(folder / name, (0, 0))
    before = load_benchmark(folder).fingerprint
    for old, new in (("real", "was"), ("fake", "real"), ("was", "fake")):
        (folder / old).rename(folder / new)
    assert load_benchmark(folder).fingerprint != before
