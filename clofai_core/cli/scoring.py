"""The commands that score images, and that say whose signatures on them count."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from clofai_core.cli.terminal import json_option, print_json_list, printable, uncollected, working
from clofai_core.errors import ClofaiError, ClofaiWarning
from clofai_core.heartbeat import reporting
from clofai_core.runs.versions import READY, default_model, find_model

if TYPE_CHECKING:
    from clofai_core.scoring.scores import Score

NAMED_IN_A_GROUP = 3


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[RUN] IMAGE_OR_FOLDER...")
@click.option("--groups", is_flag=True, help="Give each unfamiliar image its group. The list then comes at the end.")
@json_option
def score(words: Sequence[str], groups: bool, as_json: bool) -> int:
    """Say whether images are real or fake. Exits with 1 if a file could not be read.

    RUN is a run, a version, or ready, the detector that ships. The default is ready, unless you chose another.
    """
    from clofai_core import api

    with working() as progress, reporting(progress, "Loading the detector"), uncollected():
        run, paths = _run_and_paths(words)
        if run is None and (default := default_model()) != READY:
            click.echo(printable(f"Scoring with your default, {default.name or default.id}."), err=True)
        scores = api.iter_scores(run, paths)
        first = _up_to_an_answer(scores)  # which may have to download a backbone
    scores = chain(first, scores)
    tally = _Tally()
    counted = tally.of(api.grouped(list(scores)) if groups else scores)
    if as_json:
        print_json_list(each.as_dict() for each in counted)
    else:
        for each in counted:
            click.echo(printable(_line(each)))
        for note in tally.notes():
            click.echo(printable(note), err=True)
    return int(tally.failed)


def _run_and_paths(words: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    """The first of several words is RUN if it names a detector. A part of a run's id gives way to a file."""
    first, *rest = words
    path = Path(first).expanduser()
    try:
        find_model(first, exact=path.exists())
    except ClofaiError:
        if rest and not (path.exists() or path.suffix or path.name != first):
            raise  # a mistyped run, which another detector must not answer for
        return None, words
    if not rest:
        if path.exists():
            return None, words
        raise ClofaiError(f"{first} is a detector; give the images to score after it.")
    if path.exists():
        warnings.warn(f"{first} is taken as RUN. For the file or folder, write ./{first}.", ClofaiWarning, stacklevel=1)
    return first, rest


def _up_to_an_answer(scores: Iterator["Score"]) -> list["Score"]:
    found: list[Score] = []
    with suppress(StopIteration):
        while not found or found[-1].error:
            found.append(next(scores))
    return found


def _line(each: "Score") -> str:
    if each.error:
        return f"error          {each.path}  {each.error}"
    group = f"group {each.group} · " if each.group else ""
    return f"{each.verdict:<6} {each.p_fake:6.1%}  {each.path}  {group}{each.remarks}".rstrip()


class _Tally:
    """What is said after the list, gathered in flat memory as it passes."""

    def __init__(self) -> None:
        self.failed = self.needs_ready = self.needs_lists = False
        self.unfamiliar = 0
        self.kept: list[Score] = []

    def of(self, scores: Iterable["Score"]) -> Iterator["Score"]:
        from clofai_core.scoring.grouping import MOST_IMAGES

        for each in scores:
            self.failed |= each.error is not None
            self.needs_ready |= each.needs_ready
            self.needs_lists |= each.needs_trust_lists
            self.unfamiliar += each.unfamiliar
            if each.unfamiliar and len(self.kept) < MOST_IMAGES:
                self.kept.append(each)
            yield each

    def notes(self) -> Iterator[str]:
        from clofai_core import api

        if self.needs_lists:
            yield "Signatures count only once the published trust lists are installed: clofai trust update"
        if self.needs_ready:
            yield "This run sees only thumbnails. For photos, ask the detector that ships: clofai score ready IMAGE..."
        elif self.unfamiliar > 1:
            yield f"{self.unfamiliar:,} images are unlike anything that it learned. By likeness (--groups lists all):"
            members = api.grouped(self.kept)
            for group in sorted({each.group or 0 for each in members}):
                names = [each.path for each in members if each.group == group]
                more = f" and {len(names) - NAMED_IN_A_GROUP:,} more" * (len(names) > NAMED_IN_A_GROUP)
                yield f"  group {group}: {', '.join(names[:NAMED_IN_A_GROUP])}{more}"


@click.group()
def trust() -> None:
    """The lists of whose Content Credentials count as valid."""


@trust.command()
def update() -> None:
    """Download C2PA's official lists, and the interim ones before them. Your own files are left alone."""
    from clofai_core import api

    with working() as progress:
        files = api.update_trust_lists(progress)
    for file in files:
        click.echo(printable(str(file)))


COMMANDS = (score, trust)
