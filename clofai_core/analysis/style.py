"""What all figures share: colours that are safe for colour-blind readers on light and dark, and a frame."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# Plotly's JSON form. `plotly.graph_objects.Figure` takes it, but checks it too slowly for a live page.
Figure = dict[str, Any]

# Okabe and Ito's palette, without its black and its pale yellow, and with a blue light enough for dark pages.
COLOURS = ("#1485CC", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#999999")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "star", "cross", "triangle-down")
GREY = "#888888"
DIVERGING = [[0, "#ee9b3a"], [0.25, "#f6cf9a"], [0.5, "#f2f2f2"], [0.75, "#b5d7ec"], [1, "#5fa8dc"]]
MOST_POINTS = 1000
MOST_MARKERS = 100


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int, size: int = 7) -> dict[str, Any]:
    return {"color": colour(index), "symbol": SYMBOLS[index % len(SYMBOLS)], "size": size}


def plain(text: str) -> str:
    """Plotly reads tags and TeX in labels; users' names must stay text."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "%&#123;")


def figure(traces: Iterable[dict[str, Any]], x: Any, y: Any, height: int = 340, **layout: Any) -> Figure:
    """`x` and `y` are an axis's title, or all its options."""
    xaxis, yaxis = ({"title": axis} if isinstance(axis, str) else axis for axis in (x, y))
    xaxis, yaxis = (axis | {"title": {"text": axis.get("title", ""), "standoff": 8}} for axis in (xaxis, yaxis))
    frame = {
        "xaxis": {"automargin": True, **xaxis},
        "yaxis": {"automargin": True, **yaxis},
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0, "maxheight": 0.7},
    }
    return {"data": list(traces), "layout": frame | layout}


def points(x: ArrayLike, y: ArrayLike, digits: int = 1, *, markers: bool = True) -> dict[str, Any]:
    """A trace's points. Of a long line, each stretch keeps its highest and its lowest, so that no dip is lost."""
    x, y = np.asarray(x), np.asarray(y, float)
    if len(y) > MOST_POINTS:
        width = -(-2 * len(y) // MOST_POINTS)
        stretches = np.pad(y, (0, -len(y) % width), "edge").reshape(-1, width)
        extremes = np.stack([stretches.argmin(1), stretches.argmax(1)]) + np.arange(0, len(y), width)
        kept = np.union1d(extremes, [0, len(y) - 1])
        x, y = x[kept], y[kept]
    mode = "lines+markers" if markers and len(y) <= MOST_MARKERS else "lines"
    return {"x": x.tolist() or [None], "y": y.round(digits).tolist() or [None], "mode": mode}


def chance_line() -> dict[str, Any]:
    dotted = {"color": GREY, "width": 1, "dash": "dot"}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 50, "y1": 50, "line": dotted}


def grid(
    values: np.ndarray,
    text: Sequence[Sequence[str]],
    columns: Sequence[str],
    rows: Sequence[str],
    titles: tuple[str, str],
    *,
    limits: tuple[float, float] = (0, 100),
    hover: Sequence[Sequence[str]] | None = None,
    **layout: Any,
) -> Figure:
    """A heatmap on a fixed scale whose middle is neutral, with each cell's text written in it."""
    trace = {
        "type": "heatmap",
        "z": [[None if np.isnan(value) else value for value in row] for row in values.tolist()],
        "text": text,
        "texttemplate": "%{text}" if len(columns) <= 12 else "",
        "textfont": {"color": "#111111", "size": 14 if len(columns) <= 6 else 10},
        "hovertext": hover or text,
        "hovertemplate": "%{hovertext}<extra></extra>",
        "hoverongaps": False,
        "colorscale": DIVERGING,
        "zmin": limits[0],
        "zmax": limits[1],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    x, y = (
        {
            "title": title,
            "tickvals": list(range(len(names))),
            "ticktext": [plain(_shortened(name, letters)) for name in names],
            "showgrid": False,
            "zeroline": False,
            "fixedrange": True,
        }
        for title, names, letters in zip(titles, (columns, rows), (14, 22), strict=True)
    )
    if sum(map(len, columns)) > 36:  # at the angle that Plotly would choose, it hides those that overlap
        x |= {"tickangle": 90}
    return figure([trace], x, y | {"range": [len(rows) - 0.45, -0.55]}, **layout)


def _shortened(name: str, letters: int) -> str:
    """Without its middle, since names often differ only at one end."""
    return name if len(name) <= letters else f"{name[: letters - 5]}…{name[-4:]}"
