"""Many tabs on one live run: the server's memory, and what training loses. `python -m benchmarks.watchers`."""

import argparse
import os
import tempfile
import time

from benchmarks.interfaces import dashboard
from benchmarks.report import hardware, print_table
from clofai_core import api
from clofai_core.analysis.history import overview
from clofai_core.runs import queue
from clofai_core.runs.store import Run, find_run


def pace(run: Run, seconds: float) -> float:
    """Training steps a second."""
    before = overview(run, steps=True).history.steps[-1]
    time.sleep(seconds)
    after = overview(run, steps=True).history.steps[-1]
    return float((after["step"] - before["step"]) / (after["seconds"] - before["seconds"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tabs", type=int, default=20)
    parser.add_argument("--minutes", type=int, default=10)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["CLOFAI_HOME"] = home
        run = find_run(api.submit(data="demo", epochs=100 * given.minutes))
        try:
            with dashboard() as (browser, address, server):
                while not overview(run, steps=True).history.steps:
                    time.sleep(1)
                alone, context = pace(run, 15), browser.new_context()
                for _ in range(given.tabs):
                    page = context.new_page()
                    page.goto(address, timeout=120_000)
                    page.locator(".js-plotly-plot").first.wait_for(timeout=120_000)
                rows = []
                for minute in range(1, given.minutes + 1):
                    server.cpu_percent()
                    slower = f"{1 - pace(run, 60) / alone:.0%}"
                    rows.append(
                        [minute, slower, f"{server.memory_info().rss / 1e6:.0f}", f"{server.cpu_percent():.0f}%"]
                    )
        finally:
            for worker in queue._workers.values():
                worker.kill()
    print(f"{hardware()}; {given.tabs} tabs in a browser on the same machine\n")
    print_table(["Minute", "Training slower by", "Server memory, MB", "Server CPU"], rows)


if __name__ == "__main__":
    main()
