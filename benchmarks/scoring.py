"""How fast `ready` answers, and in how much memory: `python -m benchmarks.scoring FOLDER_OF_PHOTOS`."""

import argparse
import statistics
from collections import deque
from pathlib import Path

import psutil

from benchmarks.interfaces import Tab, command, timed
from benchmarks.processes import chromium, dashboard, scratch_home
from benchmarks.report import hardware, print_table
from clofai_core import api
from clofai_core.data.images import image_files

COUNT, UPLOADS = 200, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = image_files(parser.parse_args().folder)
    files = files[:: max(1, len(files) // COUNT)][:COUNT]
    with scratch_home():
        api.score(files[:20])
        before = psutil.Process().memory_info().rss
        seconds = timed(lambda: deque(api.iter_scores(files), 0))
        after = psutil.Process().memory_info().rss
        rows = [
            ("Python: images a second", f"{len(files) / seconds:.1f}"),
            (f"Python: memory after 20 images, and {len(files)} more", f"{before / 1e6:.0f}, {after / 1e6:.0f} MB"),
            ("`clofai score`, one image, the whole process", f"{command('score', files[0]):.1f} s"),
        ]
        with chromium() as browser, dashboard() as (address, server):
            tab, uploads = Tab(browser.new_page(), address, server), []
            tab.visit("Score", "Drop in a photo")
            for file in files[: UPLOADS + 1]:
                uploads.append(tab.upload(file, "Probability that it is fake"))
                tab.press("Clear 1 upload", "Drop in a photo")
        rows.append(
            (f"Page: a warm upload to its verdict, median of {UPLOADS}", f"{statistics.median(uploads[1:]):.2f} s")
        )
    print(hardware())
    print_table(["What", "Measured"], rows)


if __name__ == "__main__":
    main()
