"""`clofai data`: looking at benchmarks, building them and adding to them."""

from collections.abc import Sequence
from typing import Any

import click

from clofai_core.cli.terminal import json_option, percent, print_json, print_rows, printable, working
from clofai_core.data.corrections import LAYOUT_HELP
from clofai_core.generators.registry import FAMILIES
from clofai_core.generators.request import Request


@click.group()
def data() -> None:
    """Check, build, extend and download benchmarks."""


@data.command()
@click.argument("source")
@click.option("--image-size", default="0", help="The side in pixels, up to 256.")
@click.option("--image-fit", default="auto", help="resize, shrink, or crop at native resolution.")
@click.option("--layout", default="", help=LAYOUT_HELP)
@click.option("--split-seed", default="0", help="Picks the test images of tasks that have none.")
@json_option
def check(source: str, as_json: bool, **settings: str) -> None:
    """Import a benchmark, say how it was read, count its images and check its health."""
    from clofai_core import api

    with working() as progress:
        report = api.check_data(source, progress=progress, **settings)
    if as_json:
        print_json(report)
        return
    click.echo(printable("{name} ({fingerprint}), {size}×{size}".format_map(report)))
    print_rows([list(report["tasks"][0]), *(list(row.values()) for row in report["tasks"])])
    for key, heading in {"reading": "Read", "notes": "Note", "problems": "Problem", "skipped": "Left out"}.items():
        for sentence in report[key]:
            click.echo(printable(f"{heading}: {sentence}"))
    if report["all_clear"]:
        click.echo(printable(report["all_clear"]))


@data.command()
@click.argument("reals")
@click.argument("out")
@click.option(
    "--generator",
    "generators",
    multiple=True,
    default=Request.generators,
    help=f"{', '.join(FAMILIES)}, or a diffusers pipeline's name or folder. Repeat it. [the paper's five]",
)
@click.option("--per-class", default=str(Request.per_class), show_default=True, help="Reals, and fakes, in each task.")
@click.option("--seconds", default=f"{Request.seconds:g}", show_default=True, help="Training time for each generator.")
@click.option("--size", default=str(Request.size), show_default=True, help="The side in pixels, up to 256.")
@click.option("--crops", is_flag=True, help="Take many crops, at varied scales, of each photo.")
@click.option("--order", is_flag=True, help="Order the tasks by accuracy in isolation, easiest first.")
@click.option("--seed", default=str(Request.seed), show_default=True)
@click.option("--device", default=Request.device, show_default=True)
@click.option("--layout", default="", help="Corrects how the tasks that OUT holds already are read.")
def build(reals: str, out: str, order: bool, **options: Any) -> None:
    """Train generators on the images in REALS, and write a task for each to OUT, after any that it holds."""
    from clofai_core import api

    with working() as progress:
        built = api.build_data(reals, out, order=order, progress=progress, **options)
    _list_skipped(built.skipped)
    rows = [[task.name, task.generator, percent(task.accuracy)] for task in built.tasks]
    print_rows([["task", "generator", "alone, %" if order else ""], *rows])
    click.echo(printable(f"{out} holds {', '.join(built.holds)}."))


@data.command()
@click.argument("benchmark")
@click.argument("sources", nargs=-1, required=True)
@click.option("--out", help="Write the longer benchmark here, and leave BENCHMARK as it is.")
@click.option("--layout", default="", help="Corrects how SOURCES are read, as in data check.")
@click.option("--benchmark-layout", default="", help="Corrects how BENCHMARK is read.")
@click.option("--split-seed", default="0", help="That of the runs that will go on with the result.")
def append(benchmark: str, sources: Sequence[str], out: str | None, **reading: Any) -> None:
    """Add the tasks of SOURCES (folders or zips) after those of BENCHMARK."""
    from clofai_core import api

    with working() as progress:
        try:
            result = api.append_data(benchmark, sources, out, progress=progress, **reading)
        except KeyboardInterrupt:
            click.echo("Stopped; the new tasks are added together or not at all.", err=True)
            raise click.exceptions.Exit(130) from None
    _list_skipped(result.skipped)
    click.echo(printable(f"{out or benchmark} holds {', '.join(result.tasks)}."))


@data.command()
def download() -> None:
    """Fetch the published CLOFAI dataset."""
    from clofai_core import api

    with working() as progress:
        folder = api.download_data(progress)
    click.echo(folder)


@data.command()
def clear() -> None:
    """Remove downloads, decoded images and cached features. Runs and your own benchmarks stay."""
    from clofai_core import api

    api.clear_data()


def _list_skipped(skipped: Sequence[str]) -> None:
    for sentence in skipped:
        click.echo(printable(f"Left out: {sentence}"), err=True)
