"""The figures in docs/teaching.md: what lessons gain and cost, beside two other ways to change the same head.

    python -m benchmarks.teaching PARENT FOLDER

PARENT is a detector for photos. FOLDER holds fake/SOURCE and real/SOURCE folders that it was not trained on. Each
source of fakes needs 70 images, and 250 to be on the learning curve.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.report import hardware, print_table
from clofai_core import api
from clofai_core.data.benchmark import FAKE
from clofai_core.detector.detector import Detector
from clofai_core.runs.versions import find_model
from clofai_core.scoring.lookup import detector_of
from clofai_core.teaching import earlier
from clofai_core.teaching.batch import Batch, copied, make_batch
from clofai_core.teaching.pictures import labelled, read_pictures
from clofai_core.teaching.proof import mean_accuracy

TESTED, DRAWS, COUNTS, USUAL, IN_A_ROW = 50, 3, (5, 10, 20, 50, 200), 20, 10
COLUMNS = ("misses", "not called fake", "earlier accuracy", "earlier reals accused", "unseen reals accused")


@dataclass(frozen=True)
class Source:
    name: str
    pool: Batch  # from which lessons are drawn
    test: Tensor  # features

    def drawn(self, count: int, draw: int) -> np.ndarray:
        return np.random.default_rng(draw).permutation(len(self.pool.pictures)) < count


Method = Callable[[Detector, Source, np.ndarray], Detector]


def gated(parent: Detector, source: Source, chosen: np.ndarray) -> Detector:
    return source.pool.taught(parent, source.name, earlier.anchors_of(parent), chosen)


def refitted(parent: Detector, source: Source, chosen: np.ndarray) -> Detector:
    """The head's own recursive ridge regression, as in a run."""
    detector = copied(parent)
    detector.learn(source.name, *source.pool.part(chosen))
    return detector


def fine_tuned(parent: Detector, source: Source, chosen: np.ndarray) -> Detector:
    """Gradient descent on the lesson alone, stopped as soon as nine in ten of its rows are called fake."""
    detector, (pixels, lesson) = copied(parent), source.pool.part(chosen)
    head, calibration = detector.network.head, detector.record.calibration
    optimiser = torch.optim.SGD([head.weight.requires_grad_()], lr=0.01)
    for _ in range(2000):
        logits = calibration.slope * head(lesson.features)[:, 0]
        if (logits.sigmoid() >= calibration.fake_from).float().mean() >= 0.9:
            break
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(logits, lesson.labels.float()).backward()
        optimiser.step()
    head.weight = head.weight.detach()
    detector.note_source(source.name, pixels, lesson)
    return detector


METHODS: dict[str, Method] = {"teach": gated, "refit the ridge": refitted, "naive fine-tuning": fine_tuned}


def read(parent: Detector, files: Sequence[Path], copies: int = 0) -> Batch:
    pictures = read_pictures(labelled(files, (), len(files)), parent.design, [], copies)
    return make_batch(parent, list(pictures), {FAKE}, [])


def read_source(parent: Detector, folder: Path) -> Source:
    files = sorted(folder.iterdir())
    files = [files[place] for place in np.random.default_rng(0).permutation(len(files))]
    pool, test = files[TESTED : TESTED + max(COUNTS)], files[:TESTED]
    return Source(folder.name, read(parent, pool, copies=1), read(parent, test).lesson.features)


def measure(parent: Detector, detector: Detector, sources: Sequence[Source], reals: Sequence[Tensor]) -> np.ndarray:
    """COLUMNS, in %, each a mean over sources."""
    tests = [earlier.answers_on(detector, source.test) for source in sources]
    figures = earlier.earlier_figures(parent, detector)
    shares = (
        [1 - answers.right("fake").mean() for answers in tests],
        [1 - answers.called_fake.mean() for answers in tests],
        mean_accuracy(figures)[1],
        [figure.called_fake_after for figure in figures if figure.label == "real"],
        [earlier.answers_on(detector, features).called_fake.mean() for features in reals],
    )
    return 100 * np.array([np.mean(share) for share in shares])


def seconds_to_teach(parent: str, files: Sequence[Path]) -> float:
    """The whole command but for its imports, with an empty cache of features."""
    with tempfile.TemporaryDirectory() as home:
        file = api.export_to(parent, "detector", home)
        with patch.dict("os.environ", CLOFAI_HOME=home):
            version, start = api.import_run(file), time.perf_counter()
            api.draft_lesson(version, files).keep()
            return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parent")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", default=["sources", "curve", "row", "time"])
    given = parser.parse_args()
    print(hardware(), end="\n\n")
    parent, folders = detector_of(find_model(given.parent)), sorted((given.folder / "fake").iterdir())
    if "time" in given.parts:
        times = [seconds_to_teach(given.parent, sorted(folder.iterdir())[:USUAL]) for folder in folders[:4]]
        print(f"Teaching {USUAL} images, warm: {median(times[1:]):.1f} s, the median of {len(times) - 1}.\n")
    if not {"sources", "curve", "row"} & {*given.parts}:
        return
    sources = [read_source(parent, folder) for folder in folders]
    reals = [read(parent, sorted(each.iterdir())).lesson.features for each in (given.folder / "real").iterdir()]

    def one_lesson(method: Method, among: Sequence[Source], count: int) -> np.ndarray:
        taught = ((method(parent, each, each.drawn(count, draw)), each) for each in among for draw in range(DRAWS))
        return np.mean([measure(parent, detector, [source], reals) for detector, source in taught], 0)

    def in_a_row(method: Method, draw: int) -> np.ndarray:
        detector, order = parent, [sources[place] for place in np.random.default_rng(draw).permutation(len(sources))]
        for source in order[:IN_A_ROW]:
            detector = method(detector, source, source.drawn(USUAL, draw))
        return measure(parent, detector, order[:IN_A_ROW], reals)

    def cells(figures: np.ndarray) -> list[str]:
        return [f"{figure:.1f}" for figure in figures]

    if "sources" in given.parts:
        both = np.array([[measure(parent, parent, [s], reals), one_lesson(gated, [s], USUAL)] for s in sources])
        names, pairs = [*(source.name for source in sources), "mean"], [*both, both.mean(0)]
        rows = [[name, *map(" → ".join, zip(*map(cells, pair)))] for name, pair in zip(names, pairs)]  # noqa: B905
        print_table([f"{USUAL} fakes of", *COLUMNS], rows)
    if "curve" in given.parts:
        large = [source for source in sources if len(source.pool.pictures) >= 0.95 * max(COUNTS)]
        rows = [["0", "", *cells(measure(parent, parent, large, reals))]]
        rows += [[str(n), name, *cells(one_lesson(how, large, n))] for n in COUNTS for name, how in METHODS.items()]
        print_table([f"fakes ({', '.join(source.name for source in large)})", "method", *COLUMNS], rows)
    if "row" in given.parts:
        rows = [["before", *cells(measure(parent, parent, sources, reals))]]
        rows += [[name, *cells(np.mean([in_a_row(how, d) for d in range(DRAWS)], 0))] for name, how in METHODS.items()]
        print_table([f"{min(IN_A_ROW, len(sources))} lessons in a row", *COLUMNS], rows)


if __name__ == "__main__":
    main()
