"""The command that evaluates a detector on labelled data."""

import click

from clofai_core.cli.terminal import json_option, print_json, print_rows, printable, working
from clofai_core.data.corrections import LAYOUT_HELP

SHOWN_MISTAKES = 3  # of each kind


@click.command()
@click.argument("run")
@click.argument("data")
@click.option("--beside", metavar="RUN", help="A second detector, tested on the same images.")
@click.option("--split", default="all", help="Only the data's own test, val or train split.")
@click.option("--layout", default="", help=LAYOUT_HELP)
@json_option
def evaluate(run: str, data: str, beside: str | None, split: str, layout: str, as_json: bool) -> None:
    """Test a run, a version or ready on labelled images. Those that it was trained on are left out."""
    from clofai_core import api

    with working() as progress:
        result = api.evaluate(run, data, beside=beside, split=split, layout=layout, progress=progress)
    if as_json:
        print_json(result)
        return
    from clofai_core.analysis import evaluation_figures
    from clofai_core.analysis.tables import as_text

    for line in (*evaluation_figures.headlines(result), ""):
        click.echo(printable(line))
    table = as_text(evaluation_figures.table(result)).reset_index()
    print_rows([list(table), *table.to_numpy().tolist()])
    lines = ["", evaluation_figures.KEY, *result["reading"], *result["notes"], *result["unreadable"][:SHOWN_MISTAKES]]
    for label in ("real", "fake"):
        if worst := [each for each in result["mistakes"] if each["label"] == label][:SHOWN_MISTAKES]:
            named = ", ".join(f"{each['path']} ({each['p_fake']:.1%})" for each in worst)
            lines.append(f"The {label}s that {result['run']} was most wrong about: {named}")
    for line in lines:
        click.echo(printable(line))


COMMANDS = (evaluate,)
