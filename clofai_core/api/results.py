"""Stored runs: listing, stopping, deleting, exporting and importing them."""

from pathlib import Path
from typing import Any

from clofai_core.analysis import export as exporting
from clofai_core.analysis.history import overview, overviews
from clofai_core.errors import ClofaiError
from clofai_core.runs import bundle
from clofai_core.runs.store import Run, find_run

__all__ = ["delete", "export", "import_run", "result", "runs", "stop"]

Result = dict[str, Any]


def runs() -> list[Result]:
    """Every stored run, newest first."""
    return [run.result() for run in overviews()]


def result(run: str | Run) -> Result:
    return overview(find_run(run)).result()


def stop(run: str | Run) -> None:
    find_run(run).stop()


def delete(run: str | Run) -> None:
    find_run(run).delete()


def export(run: str | Run, kind: str) -> bytes:
    """A run as csv, latex, figures, html, tensorboard, model, run or command."""
    return exporting.export(find_run(run), kind)


def import_run(file: str | Path) -> str:
    """Add a run that was exported whole, and return its id here."""
    if not Path(file).is_file():
        raise ClofaiError(f"There is no file {file}.")
    return bundle.import_run(Path(file), Path(file).name).id
