"""Scoring images."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from clofai_core.runs.store import Run, find_run

if TYPE_CHECKING:
    from clofai_core.scoring.inputs import Scorable
    from clofai_core.scoring.scorer import Score


__all__ = ["iter_scores", "score"]


def score(run: str | Run, images: "Scorable | Iterable[Scorable]") -> list["Score"]:
    """Score paths (of images, folders or zips), PIL images or uint8 arrays, in order."""
    return list(iter_scores(run, images))


def iter_scores(run: str | Run, images: "Scorable | Iterable[Scorable]") -> Iterator["Score"]:
    """As `score`, one at a time, in flat memory."""
    run = find_run(run)
    from clofai_core.scoring.inputs import expand
    from clofai_core.scoring.scorer import Scorer

    return Scorer(run).score(expand(images))
