"""Time and memory of `best` on 10,000 JPEGs of 12 megapixels: `python -m benchmarks.large_photos`.

The files are links to 20 photos. Each is decoded, but most features then come from the cache, which saves ten
minutes and leaves the memory as it would be.
"""

import io
import subprocess
import time
from pathlib import Path

import psutil
from PIL import Image

from benchmarks.processes import CLOFAI, scratch_home
from benchmarks.report import hardware, print_table
from benchmarks.samples import photo
from clofai_core import api

TASKS, PER_CLASS = 10, 500


def write_photos(folder: Path) -> Path:
    scene, originals = Image.open(io.BytesIO(photo(4000, 3000))), []
    for number in range(20):
        originals.append(folder / f"{number}.jpg")
        scene.rotate(18 * number).save(originals[-1], quality=90)
    for task in range(TASKS):
        for side, label in enumerate(("real", "fake")):
            (place := folder / "photos" / f"task{task + 1}" / label).mkdir(parents=True)
            for number in range(PER_CLASS):
                (place / f"{number}.jpg").hardlink_to(originals[10 * side + number % 10])
    return folder / "photos"


def command(*arguments: object) -> list[str]:
    """Its seconds, and its peak resident memory in GB."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*CLOFAI, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise SystemExit(process.returncode)
    return [f"{time.perf_counter() - start:.1f}", f"{peak / 1e9:.2f}"]


def main() -> None:
    with scratch_home() as folder:
        data, half = write_photos(folder), "1,2,3,4,5"
        rows = [["Import and train `best` on 10,000", *command("train", "--preset", "best", "--data", data)]]
        for strategy in ("naive", "discriminants"):
            options = "--preset", "best", "--data", data, "--tasks", half, "--strategy", strategy
            rows.append([f"Then `{strategy}` on 5,000 of them: command", *command("train", *options)])
            for _ in range(2):  # the first loads the libraries
                start = time.perf_counter()
                api.train("best", data=data, tasks=half, strategy=strategy)
            rows.append(["The same from Python", f"{time.perf_counter() - start:.1f}", ""])
    print(hardware(), end="\n\n")
    print_table(["Job", "Seconds", "Peak memory, GB"], rows)


if __name__ == "__main__":
    main()
