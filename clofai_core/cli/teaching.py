"""The commands that make and manage versions of a detector."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from clofai_core.cli.terminal import json_option, print_json, print_rows, printable, working
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress
from clofai_core.settings import parse_path

if TYPE_CHECKING:
    from clofai_core.teaching.draft import Draft


def _images_option(label: str, purpose: str, **more: Any) -> Any:
    def paths(context: object, parameter: object, given: Sequence[str]) -> list[str]:
        for path in map(parse_path, given):
            if not path.exists():
                raise ClofaiError(f"There is no file or folder {path}.")
        return [str(parse_path(path)) for path in given]

    help_ = f"An image, folder or zip of {label}s {purpose}. It may be repeated."
    return click.option(f"--{label}", f"{label}s", multiple=True, metavar="PATH", callback=paths, help=help_, **more)


_name_option = click.option("--name", default="", help="The new version's name.")
_dry_option = click.option("--dry-run", is_flag=True, help="Show the proof, and keep nothing.")


@click.command()
@click.argument("run")
@_images_option("fake", "to learn")
@_images_option("real", "to learn")
@_name_option
@_dry_option
@json_option
def teach(run: str, fakes: list[str], reals: list[str], name: str, dry_run: bool, as_json: bool) -> None:
    """Teach a detector fakes, reals or both, as a new version. RUN is ready, a run or a version, and is unchanged."""
    from clofai_core import api

    _conclude(lambda progress: api.draft_lesson(run, fakes, reals, name, progress=progress), dry_run, as_json)


@click.command()
@click.argument("run")
@_images_option("real", "of your own", required=True)
@click.option("--accuse", default="1%", show_default=True, help="The share of such reals that may be called fake.")
@_images_option("fake", "on which to measure the cost")
@_name_option
@_dry_option
@json_option
def threshold(
    run: str, reals: list[str], accuse: str, fakes: list[str], name: str, dry_run: bool, as_json: bool
) -> None:
    """Make a version that accuses at most a given share of your reals. RUN is unchanged."""
    from clofai_core import api

    _conclude(lambda told: api.draft_threshold(run, reals, accuse, fakes, name, progress=told), dry_run, as_json)


def _conclude(make: Callable[[Progress], "Draft"], dry_run: bool, as_json: bool) -> None:
    """The proof is printed before anything is kept."""
    try:
        with working() as progress:
            draft = make(progress)
    except KeyboardInterrupt:
        click.echo("Stopped; nothing was kept.", err=True)
        raise click.exceptions.Exit(130) from None
    proof = draft.proof
    if not as_json:
        for table in proof.tables():
            click.echo(printable(f"{table.title}. {table.note}"))
            print_rows([table.columns, *table.rows])
            click.echo()
        click.echo("\n".join(map(printable, proof.findings)))
    for line in (*(f"Left out: {cause}" for cause in proof.skipped), *(f"Warning: {w}" for w in proof.warnings)):
        click.echo(printable(line), err=True)
    kept = None if dry_run else draft.keep()
    if as_json:
        print_json({"run": kept, **proof.as_dict()})
    elif kept:
        click.echo(printable(f'Kept as {kept}, "{proof.name}". To score with it from now on: clofai default {kept}'))
    else:
        click.echo("Nothing was kept.")


@click.command()
@json_option
def versions(as_json: bool) -> None:
    """List the taught and imported versions, each under its parent. A star marks the default for scoring."""
    from clofai_core import api
    from clofai_core.analysis.lineage import family_tree

    found = api.versions()
    if as_json:
        print_json(found)
        return
    default = api.default_detector()
    rows = [["*" * (row.id == default), "  " * row.depth + row.id, row.name, row.summary] for row in family_tree(found)]
    print_rows([["", "version", "name", "change"], *rows])


@click.command()
@click.argument("run", required=False)
def default(run: str | None) -> None:
    """Print the detector that scores when none is named, or first make it RUN."""
    from clofai_core import api

    if run is not None:
        api.set_default(run)
    click.echo(api.default_detector())


@click.command()
@_images_option("fake", "to pin")
@_images_option("real", "to pin")
@json_option
def pin(fakes: list[str], reals: list[str], as_json: bool) -> None:
    """Pin images, so that every new version is rechecked on them, and list all that are pinned."""
    from clofai_core import api

    if fakes or reals:
        with working() as progress:
            for cause in api.pin(fakes, reals, progress=progress)["skipped"]:
                click.echo(printable(f"Left out: {cause}"), err=True)
    if as_json:
        print_json(api.pins())
    elif pins := api.pins():
        print_rows([["id", "is", "name"], *([each["id"], each["label"], each["name"]] for each in pins)])
    else:
        click.echo("No image is pinned; try clofai pin --real PHOTO.")


@click.command()
@click.argument("images", nargs=-1, required=True)
def unpin(images: Sequence[str]) -> None:
    """Stop rechecking pinned images, given by id or name, and delete the copies."""
    from clofai_core import api

    for image in images:
        api.unpin(image)


COMMANDS = (teach, threshold, versions, default, pin, unpin)
