"""Many tabs on one live run: the server's memory, and what training loses. `python -m benchmarks.watchers`.

All tabs are visible, in one browser on the machine that trains.
"""

import argparse
import re
import time
from statistics import fmean
from typing import Any

import psutil

from benchmarks.processes import chromium, dashboard, scratch_home
from benchmarks.report import hardware, print_table
from clofai_core import api
from clofai_core.analysis.history import overview
from clofai_core.runs.store import Run, find_run


def pace(run: Run, seconds: float, used: list[Any]) -> float:
    """Training steps a second, while the pointer moves now and then on the tabs in use."""
    before = overview(run, steps=True).history.steps[-1]
    for moment in range(round(seconds / 10)):
        for tab in used:
            tab.mouse.move(600 + moment, 5)
        time.sleep(10)
    after = overview(run, steps=True).history.steps[-1]
    return float((after["step"] - before["step"]) / (after["seconds"] - before["seconds"]))


def step_shown(tab: Any) -> int:
    return int(re.findall(r"step ([\d,]+)", tab.get_by_test_id("stProgress").inner_text())[0].replace(",", ""))


def browser_seconds() -> float:
    processes = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name().casefold()]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tabs", type=int, default=20)
    parser.add_argument("--in-use", type=int, default=0, help="how many of them have a moving pointer")
    parser.add_argument("--minutes", type=int, default=10)
    given = parser.parse_args()
    with scratch_home(), chromium() as browser:
        run = find_run(api.submit(data="demo", epochs=30 * (given.minutes + 4)))
        while len(overview(run, steps=True).history.steps) < 20:
            time.sleep(1)
        before = pace(run, 60, [])
        minutes: list[tuple[Any, ...]] = []
        with dashboard() as (address, server), browser.new_context() as context:
            tabs = [context.new_page() for _ in range(given.tabs)]
            for tab in tabs:
                tab.goto(address, timeout=120_000)
                tab.locator(".st-key-heatmap .js-plotly-plot").wait_for(timeout=120_000)
            for _ in range(given.minutes):
                server.cpu_percent()
                spent, watched = browser_seconds(), pace(run, 60, tabs[: given.in_use])
                cpu = [f"{server.cpu_percent():.0f}%", f"{(browser_seconds() - spent) / 60:.0%}"]
                behind = overview(run, steps=True).history.steps[-1]["step"] - min(map(step_shown, tabs))
                minutes.append((watched, f"{server.memory_info().rss / 1e6:.0f}", *cpu, f"{behind / watched:.0f}"))
        time.sleep(5)
        after = pace(run, 60, [])
    alone = max(before, after)
    print(f"{hardware()}; {given.tabs} tabs, {given.in_use} in use")
    print(f"Alone, {before:.1f} steps a second before and {after:.1f} after; the faster is the baseline.")
    print(f"Watched, training is {1 - fmean(minute[0] for minute in minutes) / alone:.0%} slower in all.\n")
    rows = [[number, f"{1 - watched / alone:.0%}", *rest] for number, (watched, *rest) in enumerate(minutes, 1)]
    print_table(["Minute", "Training slower by", "Server, MB", "Server CPU", "Browser CPU", "Last tab behind, s"], rows)


if __name__ == "__main__":
    main()
