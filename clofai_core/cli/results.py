"""The commands that work on stored runs."""

from pathlib import Path

import click

from clofai_core.cli.terminal import json_option, percent, print_json, print_rows, uncollected, working
from clofai_core.errors import ClofaiError


@click.command()
@json_option
def runs(as_json: bool) -> None:
    """List the stored runs, newest first. Elsewhere RUN is an id, part of one, a name, or latest."""
    from clofai_core import api

    with uncollected():
        results = api.runs()
    if as_json:
        print_json(results)
    elif not results:
        click.echo("No runs yet; try clofai train --preset demo.")
    else:
        rows = [
            [
                *(r["run"], r["status"], r["data"].get("name", "")),
                *(r["config"].get(key, "") for key in ("strategy", "model")),
                f"{len(r['accuracy'])}/{len(r['tasks'])}",
                *(percent(r["metrics"].get("accuracy")), r.get("error", r["name"])),
            ]
            for r in results
        ]
        print_rows([["run", "status", "data", "strategy", "model", "tasks", "accuracy", "name"], *rows])


@click.command()
@click.argument("run")
def stop(run: str) -> None:
    """Stop a queued or running run. Its finished tasks are kept."""
    from clofai_core import api

    api.stop(run)


@click.command()
@click.argument("run")
@click.option("--yes", is_flag=True, help="Do not ask.")
def delete(run: str, yes: bool) -> None:
    """Delete a run for good."""
    from clofai_core.runs.store import find_run

    found = find_run(run)
    if yes or click.confirm(f"Delete run {found.id}?", err=True):
        found.delete()


@click.command()
@click.argument("run")
@json_option
def robustness(run: str, as_json: bool) -> None:
    """Test a run under JPEG, rescaling, blur and noise."""
    from clofai_core import api

    with working() as progress:
        report = api.robustness(run, progress)
    if as_json:
        print_json(report)
    else:
        rows = [[name, *map(percent, [*row, sum(row) / len(row)])] for name, row in report["accuracy"].items()]
        print_rows([["accuracy, %", *report["tasks"], "mean"], *rows])


@click.command()
@click.argument("run")
@json_option
def diagnose(run: str, as_json: bool) -> None:
    """Measure how far a run's tasks share their important weights, and what BatchNorm cost each."""
    from clofai_core import api

    with working() as progress:
        report = api.diagnose(run, progress)
    if as_json:
        print_json(report)
    else:
        shared = [row[task + 1] for task, row in enumerate(report["overlap"][:-1])]
        columns = zip(report["learned"], report["final"], report["restored"], shared, strict=True)
        rows = [[task, *map(percent, row)] for task, row in zip(report["tasks"], columns, strict=False)]
        print_rows([["%", "just learned", "at the end", "with old BatchNorm", "top weights shared with next"], *rows])


@click.command()
@click.argument("run")
@click.option("--format", "kind", default="html", help="csv, latex, figures, html, tensorboard, model, run or command.")
@click.option("--out", "-o", type=Path, help="The file to write, or - for standard output. [named after the run]")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def export(run: str, kind: str, out: Path | None, force: bool) -> None:
    """Write a run's table, figures, report, logs, weights or command, or the whole run as one file."""
    from clofai_core.analysis import export as exporting
    from clofai_core.atomic import replacing
    from clofai_core.runs.store import find_run

    found = find_run(run)
    content = exporting.export(found, kind)
    if str(out) == "-" or (out is None and kind == "command"):
        click.echo(content, nl=False)
        return
    if out is None or out.is_dir():
        out = (out or Path()) / f"{found.id}{exporting.FORMATS[kind].suffix}"
    if out.exists() and not force:
        raise ClofaiError(f"{out} already exists; add --force to replace it.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as draft:
        draft.write_bytes(content)
    click.echo(out)


@click.command("import")
@click.argument("file")
def import_(file: str) -> None:
    """Add a run that was exported with --format run, and print its id."""
    from clofai_core import api

    click.echo(api.import_run(file))


COMMANDS = (runs, stop, delete, robustness, diagnose, export, import_)
