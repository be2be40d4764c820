"""The table and the curve of an evaluation on labelled data."""

from collections.abc import Mapping, Sequence
from typing import Any

from clofai_core.analysis.style import GREY, Figure, colour, figure, plain

Evaluation = Mapping[str, Any]
ALL = "All sources"

# For each figure: its heading, and what it is.
FIGURES = {
    "accuracy": ("Accuracy", "At a probability of 50%, with reals and fakes weighed alike."),
    "low": ("from", "The lower end of the accuracy's 95% interval."),
    "high": ("to", "The upper end of the accuracy's 95% interval."),
    "auc": ("AUC", "The chance that a fake scores higher than a real."),
    "average_precision": ("AP", "Average precision. It depends on the share of fakes among the images."),
    "recall_at_1": ("At 1%", "Recall: the fakes caught at a threshold that accuses at most 1% of these reals."),
    "recall_at_5": ("At 5%", "Recall: the fakes caught at a threshold that accuses at most 5% of these reals."),
    "decided": ("Decided", "Images that got a verdict other than unsure."),
    "right_when_decided": ("Right", "Of those verdicts, the ones that were right."),
    "reals_accused": ("Accused", "Reals that got the verdict fake."),
    "calibration_error": (
        "Calibration",
        "The mean gap between the probability and the share of fakes. Lower is better.",
    ),
}


def rows(evaluations: Sequence[Evaluation]) -> list[dict[str, Any]]:
    """In per cent, a row for each source. With two detectors, each source has a row for A and one for B."""
    by_source = [{row["source"]: row for row in each["sources"]} for each in evaluations]
    groups = [(ALL, [each["overall"] for each in evaluations])] * (len(by_source[0]) > 1)
    groups += [(source, [each[source] for each in by_source]) for source in by_source[0]]
    table = []
    for source, group in groups:
        for letter, row in zip("AB", group, strict=False):
            values = row | dict(zip(("low", "high"), row["accuracy_interval"], strict=True))
            shown = {
                head: None if values[key] is None else round(100 * values[key], 1) for key, (head, _) in FIGURES.items()
            }
            which = {"Detector": letter} if len(group) > 1 else {}
            table.append({"Source": source, **which, "Reals": row["reals"], "Fakes": row["fakes"], **shown})
    return table


def roc(curves: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    traces = [
        {
            "x": [round(100 * share, 2) for share in curve["false_alarms"]],
            "y": [round(100 * share, 2) for share in curve["recall"]],
            "name": plain(name),
            "mode": "lines",
            "line": {"color": colour(index), "dash": "dash" if index else "solid"},
        }
        for index, (name, curve) in enumerate(curves.items())
    ]
    chance = {
        "type": "line",
        "x0": 0,
        "y0": 0,
        "x1": 100,
        "y1": 100,
        "line": {"color": GREY, "width": 1, "dash": "dot"},
    }
    x, y = ({"title": title, "range": [-1, 101]} for title in ("Reals accused, %", "Fakes caught, %"))
    return figure(traces, x, y, 400, shapes=[chance], showlegend=True)
