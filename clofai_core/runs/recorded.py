"""Real runs on the demo that ship with the package, as events without weights."""

from pathlib import Path

from clofai_core.runs.store import Run

RECORDED = Path(__file__).parent / "recorded_runs"


def recorded_runs() -> list[Run]:
    return [Run(folder) for folder in sorted(RECORDED.glob("*/"))]
