import numpy as np
from PIL import Image

from clofai_core.data.health import all_clear, check_health
from clofai_core.data.images import encode
from clofai_core.data.sources import load_benchmark
from tests.data.test_layouts import LAYOUTS, tree, write
from tests.synthetic import pictures


def test_sound_data_is_cleared_only_for_what_was_checked(tmp_path):
    shared = tree("{split}/{kind}", "test", ("real", "adm", "ldm"), ["only"], count=20)
    benchmark = load_benchmark(write(tmp_path / "set", shared | {"train/adm/cut.png": b"?"}))
    assert check_health(benchmark) == []
    assert "left out (1) were not checked" in all_clear(benchmark)


def test_duplicates_are_named_and_classes_that_differ_are_found(tmp_path):
    contents = tree(*LAYOUTS["clean"])
    contents["task2/test/real/copy.png"] = contents["task1/train/real/0.png"]
    contents["task1/test/fake/again.png"] = contents["task1/test/fake/0.png"]
    enlarged = Image.fromarray(pictures("real", 5, [0, 0, 1])[1]).resize((50, 50))
    contents["task2/test/fake/shared.jpg"] = encode(enlarged, "JPEG", quality=70)
    for seed, name in enumerate(name for name in list(contents) if name.startswith("task10")):
        size, quality = (32, 60) if "fake" in name else (48, 90)
        contents[name] = encode(pictures("real", 1, 99 + seed, size)[0], "JPEG", quality=quality)
    found = check_health(load_benchmark(write(tmp_path / "spoiled", contents)))
    assert [line for line in found if "identical" in line or "near" in line] == [
        "1 identical image is in both task1's train reals and task2's test reals: "
        "task1/train/real/0.png and task2/test/real/copy.png.",
        "1 identical image is repeated in task1's test fakes: task1/test/fake/0.png and task1/test/fake/again.png.",
        "1 test image is a near-duplicate of a training image, in task2: "
        "task2/test/fake/shared.jpg and task1/train/fake/4.png.",
    ]
    assert "size: reals are 100% 48×48, fakes 100% 32×32" in " ".join(found)
    assert "JPEG quality: reals are 100% 90, fakes 100% 60" in " ".join(found)


def test_imbalance_and_too_few_images(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (60, 32, 32, 3), np.uint8)
    contents = {f"{'fake' if n < 10 else 'real'}/{n}.png": encode(pixels) for n, pixels in enumerate(noise)}
    uneven, few = check_health(load_benchmark(write(tmp_path / "set", contents)))
    assert "imbalanced, with 40 real and 8 fake train images" in uneven and "83%" in uneven
    assert "too few images" in few and "10 real and 2 fake test images" in few
