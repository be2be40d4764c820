"""The words, the table and the curve of an evaluation on labelled data."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from clofai_core.analysis.style import GREY, Figure, colour, figure, plain
from clofai_core.analysis.tables import presented

Evaluation = Mapping[str, Any]
ALL = "All sources"
HEADINGS = {
    "accuracy": "Accuracy",
    "low": "from",
    "high": "to",
    "auc": "AUC",
    "average_precision": "AP",
    "recall_at_1": "At 1%",
    "recall_at_5": "At 5%",
    "decided": "Decided",
    "right_when_decided": "Right",
    "reals_accused": "Accused",
    "calibration_error": "ECE",
}
KEY = (
    "In %, the worst source first. Accuracy weighs reals and fakes alike; from and to are its 95% interval. AP is "
    "average precision. At 1% and 5%: the fakes caught at that rate of false alarms. Decided: given a verdict; Right: "
    "of those. Accused: reals called fake. ECE is the calibration error. A source of one class is ranked against all "
    "images of the other."
)


def by_letter(result: Evaluation) -> dict[str, Evaluation]:
    """The evaluation as A, and the one beside it as B."""
    return {"A": result, **({"B": result["beside"]} if "beside" in result else {})}


def headlines(result: Evaluation, titles: Mapping[str, str] | None = None) -> list[str]:
    both, lines = by_letter(result), [f"{result['images']:,} images of {result['data']}."]
    if result["left_out"]:
        lines[0] += f" {result['left_out']:,} more were among the training images, and are left out."
    if result["unreadable"]:
        lines[0] += f" Files that could not be used: {len(result['unreadable']):,}."
    for letter, each in both.items():
        overall, title = each["overall"], (titles or {}).get(each["run"], each["run"])
        low, high = overall["accuracy_interval"]
        line = f"{title}: {overall['accuracy']:.1%} accurate ({low:.1%} to {high:.1%})"
        lines.append(
            f"{letter} is {line}, and alone right on {each['right_alone']:,}." if len(both) > 1 else f"{line}."
        )
    return lines


def table(result: Evaluation) -> pd.DataFrame:
    """In per cent, a row for each source and detector."""
    both = by_letter(result)
    groups = [(ALL, [each["overall"] for each in both.values()])] * (len(result["sources"]) > 1)
    by_source = [{row["source"]: row for row in each["sources"]} for each in both.values()]
    groups += [(source, [each[source] for each in by_source]) for source in by_source[0]]
    rows = []
    for source, group in groups:
        for letter, row in zip(both, group, strict=True):
            values = row | dict(zip(("low", "high"), row["accuracy_interval"], strict=True))
            shown = {head: float("nan") if values[key] is None else 100 * values[key] for key, head in HEADINGS.items()}
            which = {"Of": letter} if len(both) > 1 else {}
            rows.append({"Source": source, **which, "Reals": row["reals"], "Fakes": row["fakes"], **shown})
    return presented(pd.DataFrame(rows).set_index("Source"), dict.fromkeys(HEADINGS.values(), "%.1f"), note="In %.")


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
