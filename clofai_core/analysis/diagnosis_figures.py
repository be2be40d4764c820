"""Figures of a diagnosis: why protecting weights did or did not stop the forgetting."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clofai_core.analysis.figures import PERCENT
from clofai_core.analysis.style import Figure, chance_line, colour, figure, grid, marker, plain

Report = Mapping[str, Any]


def mass_by_layer(report: Report) -> Figure:
    traces = [
        {"x": report["layers"], "y": [100 * share for share in shares], "name": plain(task)}
        | {"mode": "lines+markers", "marker": marker(index, 5)}
        for index, (task, shares) in enumerate(zip(report["tasks"], report["mass"], strict=True))
    ]
    layers = {"title": "Layer, from input to output", "showticklabels": len(report["layers"]) <= 12}
    return figure(traces, layers, "Share of the Fisher mass, %", hovermode="x unified")


def overlap(report: Report) -> Figure:
    percent = 100 * np.array(report["overlap"])
    text = [[f"{value:.0f}" for value in row] for row in percent]
    return grid(percent, text, report["tasks"], report["tasks"], ("Shared, %", ""), limits=(-100, 100))


def importance_against_drift(report: Report) -> Figure:
    traces = [
        {"x": bands["fisher"], "y": bands["drift"], "name": plain(task), "mode": "lines+markers", "marker": marker(i)}
        for i, (task, bands) in enumerate(zip(report["tasks"], report["drift"], strict=False))
    ]
    x = {"title": "Fisher value", "type": "log", "exponentformat": "e"}
    return figure(traces, x, {"title": "Mean drift during the next task", "rangemode": "tozero"})


def restored_statistics(report: Report) -> Figure:
    bars = {"learned": "When just learned", "final": "At the end", "restored": "At the end, old statistics"}
    traces = [
        {
            "type": "bar",
            "x": [plain(task) for task in report["tasks"][:-1]],
            "y": [round(100 * value, 1) for value in report[key]],
            "name": name,
            "marker": {"color": colour(index), "pattern": {"shape": ("", "/", ".")[index]}},
        }
        for index, (key, name) in enumerate(bars.items())
    ]
    return figure(traces, {"type": "category"}, PERCENT, shapes=[chance_line()])
