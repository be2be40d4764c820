"""Real runs on the demo that ship with the package, as events without weights."""

from clofai_core.home import ASSETS
from clofai_core.runs.store import Run

RECORDED = ASSETS / "recorded_runs"


def recorded_runs() -> list[Run]:
    return [Run(folder) for folder in sorted(RECORDED.glob("*/"))]
