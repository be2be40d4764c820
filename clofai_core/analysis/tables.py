"""A run's tables, and tables as files in which text stays text."""

import pandas as pd

from clofai_core.analysis.history import History

LARGE_CHANGE = 25  # per cent
NEAR_ZERO = 0.01  # a value under this, or under a tenth of its layer's typical size, gets no percentage


def accuracy_table(history: History) -> pd.DataFrame:
    """In per cent, a row a stage."""
    stages = pd.Index(history.tasks[: len(history.stages)], name="after")
    return pd.DataFrame(100 * history.matrix, stages, history.tasks).round(2)


def fisher_table(history: History, stage: int) -> pd.DataFrame:
    """The parameters that mattered most to a finished stage's task, then and now."""
    moved = history.steps and history.steps[-1]["stage"] > stage
    rows = history.stages[stage]["fisher"]
    values = history.steps[-1]["weights"][stage] if moved else [row["value"] for row in rows]
    table = []
    for row, now in zip(rows, values, strict=True):
        then = row["value"]
        near_zero = abs(then) < max(NEAR_ZERO, row["scale"] / 10)
        percent = float("nan") if near_zero else 100 * (now - then) / abs(then)
        table.append(
            {
                "Layer": row["layer"],
                "Index": ", ".join(map(str, row["index"])),
                "Fisher": row["fisher"],
                "Then": then,
                "Now": now,
                "Change": now - then,
                "Change %": percent,
                "Note": "starts near zero" if near_zero else "large" if abs(percent) >= LARGE_CHANGE else "",
            }
        )
    return pd.DataFrame(table, pd.RangeIndex(1, len(table) + 1, name="Rank"))


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe. The mark tells Excel UTF-8."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if risky else cell

    safe = table.map(inert).rename(index=inert, columns=inert)
    return safe.to_csv(index=table.index.name is not None).encode("utf-8-sig")


def to_latex(table: pd.DataFrame) -> str:
    """Needs the booktabs package."""
    style = table.style.format(precision=2, escape="latex", na_rep="")
    style = style.format_index(escape="latex", axis=0).format_index(escape="latex", axis=1)
    return style.to_latex(hrules=True)
