"""Stored runs: listing, naming, stopping, deleting, exporting and importing them."""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from clofai_core.analysis import export as exporting
from clofai_core.analysis.history import overview, overviews
from clofai_core.atomic import creating
from clofai_core.errors import ClofaiError
from clofai_core.runs import bundle
from clofai_core.runs.store import Run, active_runs, find_run
from clofai_core.settings import parse_path, unquoted

__all__ = [
    "active_runs",
    "delete",
    "export",
    "export_to",
    "holds_images",
    "import_run",
    "rename",
    "result",
    "runs",
    "stop",
    "stop_all",
]

Result = dict[str, Any]


def runs() -> list[Result]:
    """Every stored run, newest first."""
    return [run.result() for run in overviews()]


def result(run: str | Run) -> Result:
    return overview(find_run(run)).result()


def stop(run: str | Run) -> None:
    """`run` is a whole id, a whole name or `latest`, as it is for `delete` and `rename`."""
    find_run(run, exact=True).stop()


def stop_all() -> None:
    """Stop every queued and running run."""
    busy = active_runs()
    for run in busy:  # all are asked first, so that none starts while the others are being stopped
        with suppress(FileNotFoundError):
            run.stop_request.touch()
    for run in busy:
        run.stop()


def rename(run: str | Run, name: str, notes: str | None = None) -> None:
    """Give a run a name, and new notes if there are any."""
    run = find_run(run, exact=True)
    run.relabel(name, overview(run).notes if notes is None else notes)


def delete(run: str | Run) -> None:
    find_run(run, exact=True).delete()


def holds_images(run: str | Run) -> bool:
    """Whether the run's strategy may have kept training images, which an export leaves out unless asked."""
    return bundle.holds_images(find_run(run))


def export(run: str | Run, kind: str, *, with_images: bool = False) -> bytes:
    """A run as csv, latex, figures, html, tensorboard, model, run or command.

    A whole `run` holds the training images that its strategy keeps, and needs to resume, only `with_images`.
    """
    _write(find_run(run), exporting.format_named(kind), stream := io.BytesIO(), with_images)
    return stream.getvalue()


def export_to(
    run: str | Run, kind: str, out: str | Path = ".", *, with_images: bool = False, force: bool = False
) -> Path:
    """As `export`, to a new file, whose path is returned. In a folder, the file is named after the run.

    `out` is a folder if it is one already or ends in a slash. Only `force` replaces a file.
    """
    run, kind, path = find_run(run), exporting.format_named(kind), parse_path(out)
    if path.is_dir() or unquoted(str(out)).endswith(("/", os.sep)):
        path /= run.id + exporting.FORMATS[kind].suffix
    exporting.exportable(run, kind)  # before any folder is made
    with creating(path, replace=force) as draft, draft.open("wb") as stream:
        _write(run, kind, stream, with_images)
    return path


def _write(run: Run, kind: str, stream: IO[bytes], with_images: bool) -> None:
    seen = exporting.exportable(run, kind)
    if make := exporting.FORMATS[kind].make:
        stream.write(make(seen))
    elif kind == "run":
        bundle.pack(run, stream, with_images=with_images)
    else:
        from clofai_core.training.checkpoints import torchvision_weights

        stream.write(torchvision_weights(run))


def import_run(file: str | Path | IO[bytes]) -> str:
    """Add a run that was exported whole, from a path or an open binary file, and return its id here."""
    if not isinstance(file, str | Path):
        return bundle.unpack(file, Path(str(getattr(file, "name", "The file"))).name, _check_usable).id
    if not (path := parse_path(file)).is_file():
        raise ClofaiError(f"There is no file {file}; give the zip that clofai export --format run wrote.")
    return bundle.unpack(path, path.name, _check_usable).id


def _check_usable(run: Run) -> None:
    """Its events tell one story, and its checkpoints are those of its model."""
    if (state := overview(run, steps=True).state).status == "damaged":
        raise ClofaiError(state.message)
    from clofai_core.training.checkpoints import load_detector, load_stage

    network = load_detector(run).network
    for stage in range(len(run.stages())):
        load_stage(network, run, stage)
