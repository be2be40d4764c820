"""The commands that score images."""

import json
from collections.abc import Sequence

import click

from clofai_core.cli.terminal import json_option, printable, uncollected


@click.command()
@click.argument("run")
@click.argument("paths", nargs=-1, required=True, metavar="IMAGE_OR_FOLDER...")
@json_option
def score(run: str, paths: Sequence[str], as_json: bool) -> int:
    """Say whether images are real or fake. Exits with 1 if a file could not be read."""
    from clofai_core import api

    with uncollected():
        scores = api.iter_scores(run, paths)
    failed, lead = False, "["
    for each in scores:
        failed |= each.error is not None
        if as_json:
            click.echo(lead + json.dumps(each.as_dict()), nl=False)
            lead = ",\n "
        elif each.error:
            click.echo(printable(f"error          {each.path}  {each.error}"))
        else:
            detail = each.reason or (f"like {each.generator}" if each.generator else "")
            click.echo(printable(f"{each.verdict:<6} {each.p_fake:6.1%}  {each.path}  {detail}".rstrip()))
    if as_json:
        click.echo("[]" if lead == "[" else "]")
    return int(failed)


COMMANDS = (score,)
