"""Every feature through Python, the command and the page, at a usual size and at ten times it.

python -m benchmarks.interfaces [SECTION...]
"""

import argparse
import shutil
import subprocess
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.processes import CLOFAI, chromium, dashboard, scratch_home
from benchmarks.report import hardware, print_table
from clofai_core import api
from clofai_core.data.health import check_health
from clofai_core.data.images import encode
from clofai_core.data.sources import load_benchmark
from clofai_core.home import home_folder
from clofai_core.runs.recorded import recorded_runs
from clofai_core.runs.store import Run

Row = tuple[str, str]


def timed(action: Callable[[], object]) -> str:
    start = time.perf_counter()
    action()
    return f"{time.perf_counter() - start:.2f} s"


def command(*arguments: object) -> str:
    """The whole process, and its peak memory."""
    start, peak = time.perf_counter(), 0
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([*CLOFAI, *map(str, arguments)], **quiet)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"clofai {arguments} failed.")
    return f"{time.perf_counter() - start:.2f} s, {peak / 1e9:.2f} GB"


def photo(width: int, height: int) -> bytes:
    """A JPEG with a camera's grain, and so of a camera's file size."""
    scene = Image.fromarray(load_benchmark("demo").tasks[0].train.images[0]).resize((width, height))
    grain = np.random.default_rng(0).integers(-8, 9, (height, width, 1), np.int16)
    return encode((np.asarray(scene) + grain).clip(0, 255).astype(np.uint8), "JPEG", quality=90)


def image_folder(folder: Path, count: int, tasks: int = 1, content: bytes | None = None) -> Path:
    small = [encode(pixels) for pixels in load_benchmark("demo").tasks[0].train.images[:997]]
    for number in range(count):
        place = folder / f"task{number // 2 % tasks}" / ("real", "fake")[number % 2]
        place.mkdir(parents=True, exist_ok=True)
        if content and number:
            (place / f"{number}.jpg").hardlink_to(folder / "task0/real/0.jpg")
        else:
            (place / f"{number}.{'jpg' if content else 'png'}").write_bytes(content or small[number % len(small)])
    return folder


def stored_runs(count: int) -> None:
    """Fill the store up to `count` with copies of the recorded runs, under other seeds."""
    sources = recorded_runs()
    for number in range(len(list(home_folder("runs").iterdir())), count):
        source = sources[number % len(sources)]
        copy = Run(shutil.copytree(source.folder, home_folder("runs") / f"20200101-000000-{number:06x}"))
        copy.write("config", source.read("config") | {"config": source.config.flat() | {"seed": number}})


def data(work: Path) -> Iterator[Row]:
    for count, tasks in ((10_000, 5), (100_000, 50)):
        folder, size = image_folder(work / f"small-{count}", count, tasks), f"{count:,} small files in {tasks} tasks"
        yield f"Python: import {size}", timed(lambda: load_benchmark(folder))
        yield "Python: load them again", timed(lambda: load_benchmark(folder))
        yield "Python: check their health", timed(lambda: check_health(load_benchmark(folder)))
    photos = image_folder(work / "photos", 1000, content=photo(4000, 3000))
    yield "`clofai data check`: import 1,000 JPEGs of 12 megapixels", command("data", "check", photos)


def scoring(work: Path) -> Iterator[Row]:
    folder, one = image_folder(work / "scored", 10_000), work / "one.png"
    one.write_bytes(encode(load_benchmark("demo").tasks[0].test.images[0]))
    (work / "large.jpg").write_bytes(photo(8660, 5774))
    for name, preset in (("B0", None), ("best", "best")):
        run = api.train(preset, data="demo", epochs=1)["run"]
        yield f"`clofai score`, {name}: one image", command("score", run, one)
        yield f"`clofai score`, {name}: 10,000 small files", command("score", run, folder, "--json")
        yield f"Python, {name}: a 50-megapixel JPEG", timed(lambda: api.score(run, work / "large.jpg"))
    yield "`clofai export`: HTML report", command("export", run, "-o", work / "report.html")


def store(work: Path) -> Iterator[Row]:
    yield "`clofai --help`", command("--help")
    for count in (50, 500):
        stored_runs(count)
        yield f"`clofai runs`: {count} runs", command("runs")


def pages(work: Path) -> Iterator[Row]:
    with chromium() as browser, dashboard() as (address, _):
        page = browser.new_page()

        def until(action: Callable[[], object], text: str) -> str:
            return timed(lambda: (action(), page.get_by_text(text).first.wait_for()))

        yield "Page: first paint, from the server being up", until(lambda: page.goto(address), "Preset")
        time.sleep(15)  # the worker warms up
        stored_runs(500)
        landmarks = {
            "Compare": "Tick runs",
            "Tour": "A small network",
            "Trade-off": "Right learns",
            "Paper": "Published",
        }
        landmarks |= {"Why EWC fails": "CPU, 2 threads", "Data": "task5", "Train": "Robustness"}
        for visit in ("first", "second"):
            links = {name: page.get_by_role("link", name=name).first for name in landmarks}
            times = [f"{name} {until(links[name].click, text)}" for name, text in landmarks.items()]
            yield f"Pages with 500 runs, {visit} visit", ", ".join(times)

        page.get_by_role("link", name="Trade-off").click()
        heatmap = ".st-key-heatmap .js-plotly-plot"
        for _ in range(3):
            time.sleep(1)
            before = page.locator(heatmap).text_content()
            changed = f"before => document.querySelector('{heatmap}').textContent != before"
            slider = page.get_by_role("slider")
            taken = timed(lambda: (slider.press("ArrowRight"), page.wait_for_function(changed, arg=before)))
        yield "Page: the trade-off slider, to a redrawn heatmap", taken

        page.get_by_role("link", name="Train").click()
        time.sleep(1)
        start, drawn = page.get_by_role("button", name="Start"), page.locator(heatmap, has_text="~")
        yield "Page: Start pressed, to the first point drawn", timed(lambda: (start.click(), drawn.wait_for()))
        page.get_by_text("Finished 5 of 5").wait_for(timeout=120_000)
        page.get_by_role("link", name="Score").click()
        images = load_benchmark("demo").tasks[0].test.images
        for state, numbers in (("idle", range(4)), ("while B0 trains", range(4, 8))):
            for number in numbers:
                file = {"name": f"image-{number}.png", "mimeType": "image/png", "buffer": encode(images[number])}
                answer = page.get_by_test_id("stMain").get_by_text(str(file["name"]))
                upload = page.locator("input[type=file]")
                taken = timed(lambda: (upload.set_input_files(file), answer.wait_for()))
                time.sleep(1)
                page.get_by_role("button", name=f"Remove {file['name']}").click()
                time.sleep(1)
            yield f"Page: a warm upload to its verdict, {state}", taken
            if state == "idle":
                busy = api.submit(data="demo", epochs=1000)
                time.sleep(3)
        api.delete(busy)
        with zipfile.ZipFile(work / "many.zip", "w") as archive:
            for number in range(1000):
                archive.writestr(f"{number}.png", encode(images[number % len(images)]))
        yield "Page: a zip of 1,000 images scored", until(lambda: upload.set_input_files(work / "many.zip"), "Click a")


SECTIONS = {"data": data, "store": store, "scoring": scoring, "pages": pages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    print(f"{hardware()}; one trial each\n")
    rows: list[Row] = []
    try:
        for name in parser.parse_args().sections or SECTIONS:
            with scratch_home() as work:
                rows.extend(SECTIONS[name](work))
    finally:
        print_table(["Feature", "Time"], rows)


if __name__ == "__main__":
    main()
