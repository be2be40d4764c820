"""Stored runs: listing, naming, stopping, deleting, exporting and importing them."""

from pathlib import Path
from typing import IO, Any

from clofai_core.analysis import export as exporting
from clofai_core.analysis.history import overview, overviews
from clofai_core.errors import ClofaiError
from clofai_core.runs import bundle
from clofai_core.runs.store import Run, active_runs, find_run

__all__ = ["active_runs", "delete", "export", "import_run", "rename", "result", "runs", "stop", "stop_all"]

Result = dict[str, Any]


def runs() -> list[Result]:
    """Every stored run, newest first."""
    return [run.result() for run in overviews()]


def result(run: str | Run) -> Result:
    return overview(find_run(run)).result()


def stop(run: str | Run) -> None:
    find_run(run).stop()


def stop_all() -> None:
    """Stop every queued and running run."""
    busy = active_runs()
    for run in sorted(busy, key=lambda run: busy[run].status != "queued"):  # the queued first, so that none starts
        run.stop()


def rename(run: str | Run, name: str, notes: str | None = None) -> None:
    """Give a run a name, and new notes if there are any."""
    run = find_run(run)
    run.write("label", {"name": name, "notes": overview(run).notes if notes is None else notes})


def delete(run: str | Run) -> None:
    find_run(run).delete()


def export(run: str | Run, kind: str) -> bytes:
    """A run as csv, latex, figures, html, tensorboard, model, run or command."""
    return exporting.export(find_run(run), kind)


def import_run(file: str | Path | IO[bytes]) -> str:
    """Add a run that was exported whole, from a path or an open binary file, and return its id here."""
    if not isinstance(file, str | Path):
        return bundle.import_run(file, Path(str(getattr(file, "name", "The file"))).name).id
    if not Path(file).is_file():
        raise ClofaiError(f"There is no file {file}.")
    return bundle.import_run(Path(file), Path(file).name).id
