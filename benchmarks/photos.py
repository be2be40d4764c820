"""Own photos: `python -m benchmarks.photos FOLDER WORK REALS:FAKES...`, where FOLDER holds real/SET and fake/SET.

Each pair of sets is a task of 60 real and 80 fake files, as they are. Verdicts are counted on other images of those
sets, shrunk and saved as JPEG. Tasks are written to WORK, and finished runs are reused.
"""

import argparse
import random
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.report import hardware, print_table
from benchmarks.results import measured
from clofai_core import api
from clofai_core.data.images import image_files, read_image, recompressed

TRAINED = {"real": 60, "fake": 80}
OTHERS = 50
HEAD = {"model": "clip", "copies": 1, "epochs": 10, "batch_size": 32, "learning_rate": 1e-3}
STRATEGIES: dict[str, dict[str, Any]] = {"naive": {}, "replay": {"memory_per_task": 20}, "ewc": {}}


def shared(path: Path) -> Image.Image:
    """Shrunk to 60 to 90%, with a short side from 224 to 768, at JPEG quality 60 to 90."""
    image, chance = read_image(path), random.Random(path.name)
    scale = np.clip(min(image.size) * chance.uniform(0.6, 0.9), 224, 768) / min(image.size)
    smaller = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)
    return recompressed(smaller, quality=chance.randint(60, 90))


def write_task(folder: Path, task: Path, sets: list[str]) -> dict[str, list[Path]]:
    """Returns the files of each class that are left to test on."""
    others = {}
    for (label, count), name in zip(TRAINED.items(), sets, strict=True):
        files = image_files(folder / label / name)
        random.Random(0).shuffle(files)
        if not (task / label).exists():
            (task / label).mkdir(parents=True)
            for file in files[:count]:
                shutil.copy(file, task / label)
        others[label] = files[count : count + OTHERS]
    return others


def verdicts(run: Any, others: dict[str, list[Path]]) -> list[str]:
    said = {label: np.array([s.verdict for s in api.score(run, map(shared, files))]) for label, files in others.items()}
    cases = ("fake", "fake"), ("fake", "real"), ("real", "fake"), ("real", "real")
    return [f"{100 * np.mean(said[label] == verdict):.0f}" for label, verdict in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("pairs", nargs="+")
    given = parser.parse_args()
    names = [f"{number} {pair.partition(':')[2]}" for number, pair in enumerate(given.pairs, 1)]
    others = [write_task(given.folder, given.work / n, p.split(":")) for n, p in zip(names, given.pairs, strict=True)]
    stream = measured("best", data=given.work)
    print(hardware(), stream.runs[0].history.data.get("shortcut"), sep="\n", end="\n\n")
    rows = []
    for pair, name, files in zip(given.pairs, names, others, strict=True):
        alone = measured("best", data=given.work / name).runs[0].run
        cells = zip(verdicts(alone, files), verdicts(stream.runs[0].run, files), strict=True)
        rows.append([*pair.split(":"), *map(" / ".join, cells)])
    print_table(["Reals", "Fakes", "Fakes: fake", "Fakes: real", "Reals: fake", "Reals: real"], rows)
    groups = {"`--preset best`": measured("best", 3, data=given.work)}
    groups |= {f"`{n}`": measured(None, 3, data=given.work, strategy=n, **HEAD, **own) for n, own in STRATEGIES.items()}
    metrics = ("accuracy", "worst_task", "forgetting", "plasticity", "unseen")
    rows = [[title, str(len(group.runs)), *map(group.text, metrics)] for title, group in groups.items()]
    print_table(["Strategy", "Seeds", "Accuracy", "Worst task", "Forgetting", "Plasticity", "Unseen"], rows)


if __name__ == "__main__":
    main()
