import csv
import re
from pathlib import Path

import numpy as np

from clofai_core.data.sources import DEMO, load_benchmark

CREDITS = Path(__file__).parents[2] / "scripts" / "demo_photos.csv"


def test_the_demo_is_five_balanced_tasks_without_repeats_in_15_mb():
    tasks = load_benchmark("demo").tasks
    splits = [split for task in tasks for split in (task.train, task.test)]
    assert len(tasks) == 5
    assert all(np.mean(split.labels) == 0.5 for split in splits)
    assert all(len(task.train) == 4 * len(task.test) for task in tasks)
    assert len({image.tobytes() for split in splits for image in split.images}) == sum(map(len, splits))
    assert sum(file.stat().st_size for file in DEMO.iterdir()) <= 15 * 10**6


def test_the_card_credits_every_photograph_and_each_is_openly_licensed():
    card = (DEMO / "README.md").read_text(encoding="utf-8")
    photos = list(csv.DictReader(CREDITS.read_text(encoding="utf-8").splitlines()))
    assert len(photos) >= 60
    for photo in photos:
        assert re.fullmatch(r"Public domain|CC0-1\.0|CC-BY-\d\.0", photo["licence"])
        assert f"{photo['source']}>) | {photo['author']} | {photo['licence']} |" in card
