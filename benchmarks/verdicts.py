"""How often verdicts are right, and reals are called fake: `python -m benchmarks.verdicts RUN... [--other DATA]`."""

import argparse
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.report import print_table
from clofai_core import api
from clofai_core.analysis.history import overview
from clofai_core.data.benchmark import FAKE, REAL, Benchmark
from clofai_core.data.distortions import distort
from clofai_core.data.sources import load_benchmark
from clofai_core.runs.store import find_run

COUNT = 500


def test_images(benchmark: Benchmark, label: int) -> np.ndarray:
    images = np.concatenate([task.test.images[task.test.labels == label] for task in benchmark.tasks])
    return np.random.default_rng(0).permutation(images)[:COUNT]


def cases(own: Benchmark, others: list[Benchmark]) -> Iterator[tuple[str, str, np.ndarray]]:
    """A name, the verdict to count, and images. All are of the run's own size, so the size check plays no part."""
    reals, size = test_images(own, REAL), (own.size, own.size)
    yield "Familiar reals", "real", reals
    yield "Familiar fakes", "fake", test_images(own, FAKE)
    yield "Familiar reals", "fake", reals
    for verdict in ("fake", "real"):
        yield "Fakes: JPEG 75", verdict, distort(test_images(own, FAKE), "JPEG 75", 0)
    for name in ("JPEG 95", "JPEG 75", "JPEG 50", "Rescaled to ¾ and back", "Blur, σ 0.7", "Noise, σ 4"):
        yield f"Reals: {name}", "fake", distort(reals, name, 0)
    photos = list(map(Image.fromarray, reals))
    half = (0, 0, own.size / 2, own.size / 2)
    yield "Reals: a quarter, enlarged", "fake", np.array([photo.resize(size, box=half) for photo in photos])
    yield (
        "Reals: enlarged 8× and shrunk",
        "fake",
        np.array([p.resize((8 * own.size,) * 2).resize(size) for p in photos]),
    )
    yield "Reals: sharpened", "fake", np.array([photo.filter(ImageFilter.SHARPEN) for photo in photos])
    for other in others:
        if other.fingerprint != own.fingerprint:
            yield f"Reals of {other.name}", "fake", test_images(other, REAL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--other", action="append", default=[], help="a benchmark with reals from another source")
    given = parser.parse_args()
    columns: dict[str, dict[tuple[str, str], str]] = {}
    for run in map(find_run, given.runs):
        own = run.load_data()
        others = [load_benchmark(source, image_size=own.size) for source in given.other]
        column = columns[f"{run.config.model}, {run.config.strategy}, on {own.name}"] = {}
        column["Calibration error", ""] = f"{overview(run).history.metrics['calibration_error']:.3f}"
        for name, verdict, images in cases(own, others):
            column[name, verdict] = f"{np.mean([s.verdict == verdict for s in api.score(run, images)]):.1%}"
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    print_table(["Images", "Called", *columns], [[*key, *(c.get(key, "") for c in columns.values())] for key in keys])


if __name__ == "__main__":
    main()
