"""A sweep on a validation slice of the training data, which is how defaults are chosen.

python -m benchmarks.defaults DATA '{"strategy": "mas"}' '{"mas_lambda": [0.1, 1, 10]}'
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.report import print_table
from clofai_core import api
from clofai_core.analysis.groups import group_seeds, labels
from clofai_core.analysis.history import overview
from clofai_core.data.benchmark import Split, Task
from clofai_core.data.sources import load_benchmark
from clofai_core.data.writing import append_task
from clofai_core.home import home_folder
from clofai_core.runs.store import find_run


def validation_benchmark(data: str, most: int) -> Path:
    """Up to `most` training images of each task, a fifth of them standing in for the test split."""
    benchmark = load_benchmark(data)
    folder = home_folder("benchmarks") / f"validation-{benchmark.fingerprint}-{most}"
    if not folder.exists():
        for task in benchmark.tasks:
            order = np.random.default_rng(0).permutation(len(task.train))[:most]
            test, train = (
                Split(task.train.images[i], task.train.labels[i]) for i in np.split(order, [len(order) // 5])
            )
            append_task(folder, Task(task.name, train, test), "a slice of the training images")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("grids", type=json.loads, nargs="+")
    parser.add_argument("--images", type=int, default=4000, help="of each task")
    parser.add_argument("--seeds", type=int, default=1)
    given = parser.parse_args()
    data = validation_benchmark(given.data, given.images)
    results = [r for grid in given.grids for r in api.sweep(**given.settings, data=data, grid=grid, seeds=given.seeds)]
    groups = group_seeds(overview(find_run(result["run"])) for result in results)
    metrics = ("accuracy", "forgetting", "plasticity", "seconds")
    rows = [
        [name, *map(group.text, metrics), " ".join(f"{value:.0%}" for value in group.matrix.diagonal())]
        for name, group in zip(labels([group.config for group in groups]), groups, strict=True)
    ]
    print_table(["Configuration", *metrics, "when just learned"], rows)


if __name__ == "__main__":
    main()
