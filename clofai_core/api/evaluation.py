"""Evaluating a detector on labelled data."""

from pathlib import Path

from clofai_core.api.results import Result
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import reporting
from clofai_core.progress import Progress, silent
from clofai_core.runs.versions import Model, find_model
from clofai_core.scoring.lookup import warn_if_hidden
from clofai_core.settings import match_name

__all__ = ["evaluate"]

SPLITS = ("all", "test", "val", "train")


def evaluate(
    run: str | Model | None,
    data: str | Path,
    *,
    beside: str | Model | None = None,
    split: str = "all",
    layout: str = "",
    thumbnails: bool = False,
    progress: Progress = silent,
) -> Result:
    """How well a run, a version or `ready` judges the pixels of labelled images that it was not trained on.

    With `beside`, a second detector is tested on the same images, and its report is under that key.
    With `thumbnails`, each of the worst mistakes has a data URL of what the detector saw.
    """
    warn_if_hidden(run)
    models = [find_model(run), *([] if beside is None else [find_model(beside)])]
    if not (part := match_name(split, SPLITS)):
        raise ClofaiError(f"split must be {' or '.join(SPLITS)}, not {split!r}.")
    from clofai_core.data.sources import open_image_set

    with reporting(progress) as report:
        report("Reading the list of images", 0)
        image_set = open_image_set(data, layout=layout, progress=report)
        listing = image_set.listing(report, for_training=False)
        report("Loading the detector", 0)
        from clofai_core.evaluation.labelled import evaluate_together

        reports = evaluate_together(models, listing, "" if part == "all" else part, thumbnails, report)
    first, *others = ({"run": each["run"], "data": image_set.name} | each for each in reports)
    return first | {"beside": others[0]} if others else first
