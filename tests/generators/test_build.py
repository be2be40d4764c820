import shutil

import numpy as np
import pytest
from PIL import Image

from clofai_core.data.appending import append_sources
from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.sources import load_benchmark
from clofai_core.errors import ClofaiError
from clofai_core.generators import build as builder
from clofai_core.generators.crops import FLAT_CONTRAST, cut_crops
from clofai_core.generators.reals import LEDGER, read_ledger
from clofai_core.generators.request import Request
from clofai_core.progress import Stopped
from tests.data.photos import snapshot, write_photos


@pytest.fixture
def out(tmp_path):
    return tmp_path / "benchmark"


@pytest.fixture
def lessons(monkeypatch):
    """Stands in for training: records what each generator is given, and draws grey that names it."""
    given = {}

    def make_fakes(name, reals, count, **_):
        given[name] = reals
        return np.full((count, *reals.shape[1:]), len(name), np.uint8)

    monkeypatch.setattr(builder, "make_fakes", make_fakes)
    return given


def build(reals, out, generators=("vae",), **settings):
    hooks = {key: settings.pop(key) for key in ("isolated_accuracy", "progress", "on_samples") if key in settings}
    request = Request(generators, **{"per_class": 10, "seconds": 0.01} | settings)
    return builder.build_benchmark(reals, out, request, **hooks)


def reals_of(out, split):
    splits = [getattr(task, split) for task in load_benchmark(out).tasks]
    return np.concatenate([split.images[split.labels == REAL] for split in splits])


def photo_numbers(images):
    return set(images[:, 0, 0, 2] // 4)


def assert_no_leak(out, *taught):
    train, test = reals_of(out, "train"), reals_of(out, "test")
    assert len({image.tobytes() for image in (*train, *test)}) == len(train) + len(test)
    assert not photo_numbers(test) & photo_numbers(np.concatenate([train, *taught]))


def test_trained_and_loaded_generators_become_tasks(photos, out, pipeline_folder):
    previews, fractions = {}, []
    generators = ["vaebm", "vae", str(pipeline_folder)]
    built = build(
        photos(30), out, generators, on_samples=previews.__setitem__, progress=lambda _, f: fractions.append(f)
    )
    assert [(task.name, task.generator) for task in built.tasks] == [
        (f"task{number}", name) for number, name in enumerate(generators, 1)
    ]
    for task, name in zip(load_benchmark(out).tasks, generators, strict=True):
        assert np.bincount(task.train.labels).tolist() == [8, 8]
        assert np.bincount(task.test.labels).tolist() == [2, 2]
        fakes = {image.tobytes() for image in task.train.images[task.train.labels == FAKE]}
        assert fakes == {image.tobytes() for image in previews[name][:8]}
    assert_no_leak(out)
    assert np.diff(fractions).min() > -1e-9
    assert fractions[-1] == pytest.approx(1)
    assert "**task1**: VAEBM" in (out / "README.md").read_text()


@pytest.mark.parametrize("per_class", [5, 7, 12, 13])
def test_exactly_enough_images_are_enough(photos, out, lessons, per_class):
    build(photos(2 * per_class), out, ["vae", "gan"], per_class=per_class)
    assert_no_leak(out, *lessons.values())


@pytest.mark.parametrize("crops", [False, True])
def test_appending_keeps_the_size_and_the_photos_apart(photos, out, lessons, crops):
    build(photos(20, side=96), out, size=48, crops=crops)
    before = load_benchmark(out).tasks[0].fingerprint
    built = build(photos(10, side=96, first=20), out, ["gan", "flow"], seed=5, crops=crops)
    benchmark = load_benchmark(out)
    assert (built.size, benchmark.size, [task.name for task in built.tasks]) == (48, 48, ["task2", "task3"])
    assert benchmark.tasks[0].fingerprint == before
    assert_no_leak(out, *lessons.values())


def test_appending_to_a_benchmark_made_elsewhere_knows_its_reals_by_their_pixels(photos, out, lessons):
    reals = photos(10, side=96)
    build(reals, out)
    (out / LEDGER).unlink()
    with pytest.raises(ClofaiError, match="Too few real images"):
        build(reals, out)
    build(reals, out, ["gan"], crops=True, seed=3)
    assert_no_leak(out, *lessons.values())


def test_tasks_are_ordered_easiest_first(photos, out, lessons):
    accuracy = {"gan": 0.6, "flow": 0.95, "transformer": 0.8}
    built = build(photos(30), out, list(accuracy), isolated_accuracy=lambda task: accuracy[task.name])
    assert [(task.generator, task.accuracy) for task in built.tasks] == [
        ("flow", 0.95),
        ("transformer", 0.8),
        ("gan", 0.6),
    ]
    greys = [task.test.images[task.test.labels == FAKE].max() for task in load_benchmark(out).tasks]
    assert greys == [len("flow"), len("transformer"), len("gan")]
    assert "95.0% when learned alone" in (out / "README.md").read_text()


def test_files_left_out_are_listed(photos, out, lessons):
    reals = photos(6, side=96)
    (reals / "broken.jpg").write_text("not an image")
    shutil.copy(reals / "0.png", reals / "copy.png")
    Image.new("RGB", (96, 96), "grey").save(reals / "flat.png")
    skipped = build(reals, out, crops=True).skipped
    assert len(skipped) == 3
    for line, words in zip(skipped, ["broken.jpg", "copy of 0.png", "flat.png"], strict=True):
        assert words in line


def test_an_interrupted_build_keeps_its_finished_tasks(photos, out, lessons):
    def interrupt(name, samples):
        if name == "gan":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build(photos(30), out, ["vae", "gan", "flow"], on_samples=interrupt)
    assert len(load_benchmark(out).tasks) == 2
    assert [task.name for task in build(photos(30), out, ["flow"]).tasks] == ["task3"]
    assert_no_leak(out, *lessons.values())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"generators": []}, "at least one generator"),
        ({"generators": ["vae", "gna"]}, "Unknown generator 'gna'"),
        ({"generators": ["vae", "/no/such/pipeline"]}, "no/such/pipeline"),
        ({"per_class": 11}, "Too few real images"),
        ({"per_class": 4}, "at least 5"),
        ({"seconds": 0}, "positive"),
        ({"seconds": float("nan")}, "positive"),
        ({"size": 257}, "from 32 to 256"),
        ({"seed": -1}, "seed"),
        ({"device": "abacus"}, "not available"),
    ],
)
def test_bad_settings_are_refused_before_training(photos, out, lessons, settings, cause):
    with pytest.raises(ClofaiError, match=cause):
        build(photos(10), out, **settings)
    assert not lessons
    assert not out.exists()


def test_bad_folders_are_refused_before_training(photos, out, lessons, tmp_path):
    reals = photos(10)
    (tmp_path / "empty").mkdir()
    for source, target, cause in [
        (tmp_path / "missing", out, "no folder"),
        (tmp_path / "empty", out, "holds no images"),
        (reals, reals, "neither an empty folder nor a benchmark"),
        (reals, reals / "0.png", "neither an empty folder nor a benchmark"),
        (reals, reals / "0.png" / "below", "Cannot write"),
    ]:
        with pytest.raises(ClofaiError, match=cause):
            build(source, target)
    assert not lessons


def test_one_photo_cannot_serve_both_splits(photos, out, lessons):
    with pytest.raises(ClofaiError, match="Too few real images"):
        build(photos(1, side=96), out, crops=True)


def test_crops_vary_in_scale_and_avoid_flat_areas():
    ramp = np.tile(np.minimum(np.arange(512), 255).astype(np.uint8), (256, 1))  # the right half is white
    crops = cut_crops(Image.fromarray(ramp).convert("RGB"), 32, 50, np.random.default_rng(0))
    spans = [np.ptp(crop) for crop in crops]
    assert len(crops) == 50
    assert min(crop.std() for crop in crops) >= FLAT_CONTRAST
    assert max(spans) > 3 * min(spans)


def test_a_folder_that_only_contains_a_benchmark_is_not_written_to(photos, tiny, lessons, tmp_path):
    shutil.copytree(tiny, tmp_path / "project" / "bench")
    (tmp_path / "project" / "README.md").write_text("My thesis")
    before = snapshot(tmp_path / "project")
    with pytest.raises(ClofaiError, match="neither an empty folder nor a benchmark"):
        build(photos(10), tmp_path / "project")
    assert snapshot(tmp_path / "project") == before and not lessons


def test_a_build_that_is_stopped_before_its_first_task_leaves_nothing(photos, out, lessons):
    def stop(what, fraction):
        if fraction:
            raise Stopped

    with pytest.raises(Stopped):
        build(photos(10), out, progress=stop)
    assert not out.exists()


def test_a_built_benchmark_knows_its_photos_sizes_and_all_its_tasks(photos, out, lessons, tmp_path):
    build(photos(30, side=96), out)
    longer = append_sources(out, [write_photos(tmp_path / "Flux")], tmp_path / "longer").path
    assert load_benchmark(longer).source_sides == (32, 96)
    assert build(photos(30, side=96), longer).holds == ["task1", "Flux", "task3"]
    assert [task.name for task in load_benchmark(longer).tasks] == ["task1", "Flux", "task3"]
    assert read_ledger(longer) == read_ledger(out)
