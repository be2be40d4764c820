"""Small benchmarks whose generators leave traces that are easy to learn."""

import numpy as np
from scipy.ndimage import gaussian_filter

from clofai_core.data.benchmark import Split, Task
from clofai_core.data.manifest import MANIFEST
from clofai_core.data.writing import append_task

KINDS = ("blurred", "checkered", "striped", "grainy", "faint")  # the last leaves no trace


def pictures(kind, count, seed, size=32):
    random = np.random.default_rng(seed)
    scene = 128 + 350 * gaussian_filter(random.standard_normal((count, size, size, 3)), (0, 3, 3, 0))
    grain = {"blurred": 0.3, "grainy": 20}.get(kind, 6) * random.standard_normal(scene.shape)
    y, x = np.mgrid[:size, :size, :1][:2]
    pattern = {"checkered": 8 * (-1) ** (x + y), "striped": 8 * (-1) ** x}.get(kind, 0)
    return (scene + grain + pattern).round().clip(0, 255).astype(np.uint8)


def make_task(kind, train=48, test=24, size=32):
    def split(count, seed):
        images = [pictures(k, count // 2, [KINDS.index(kind), seed, k == "real"], size) for k in ("real", kind)]
        return Split(np.concatenate(images), np.repeat(np.uint8([0, 1]), count // 2))

    return Task(kind, split(train, 0), split(test, 1))


def write_benchmark(folder, kinds=KINDS[:3], fit="resize", **sizes):
    for kind in kinds:
        append_task(folder, make_task(kind, **sizes), kind, fit)
    (folder / MANIFEST).unlink()  # plain parquet files, as from anywhere
    return folder
