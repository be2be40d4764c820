"""A run's tables, and any table as shown and as a file, in which text stays text and numbers stay numbers.

A column named `X ±` is the spread of column `X`. It is a column of its own in CSV, and joined to `X` elsewhere.
"""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from clofai_core.analysis.history import History

LARGE_CHANGE = 25  # per cent
NEAR_ZERO = 0.01  # a value under this, or under a tenth of its layer's typical size, gets no percentage
MATRIX_NOTE = "Accuracy, %. Bracketed tasks are not yet seen."
SPREAD = " ±"
_FORMULA = re.compile(r"^(?=\s*[=+\-@])|(?<=[;\t])(?=[=+\-@])")  # some spreadsheets split at ; or a tab
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}  # after a row's \\, a bracket or a star would be read as its option
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "λ": r"$\lambda$", "–": r"\textendash{}"}
)


def accuracy_table(history: History) -> pd.DataFrame:
    """In per cent, a row a stage."""
    return matrix_table(100 * history.matrix, history.tasks)


def matrix_table(percent: np.ndarray, tasks: Sequence[str]) -> pd.DataFrame:
    table = pd.DataFrame(percent, pd.Index(tasks[: len(percent)], name="after"), list(tasks)).round(2)
    unseen = [tasks[stage + 1 :] for stage in range(len(table))]
    return presented(table, dict.fromkeys(tasks, "%.2f"), bracketed=unseen, note=MATRIX_NOTE)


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
    formats = {"Fisher": "%.3g", "Then": "%.4f", "Now": "%.4f", "Change": "%+.4f", "Change %": "%+.1f"}
    return presented(pd.DataFrame(table, pd.RangeIndex(1, len(table) + 1, name="Rank")), formats)


def presented(
    table: pd.DataFrame, formats: Mapping[str, str], *, bracketed: Sequence[Sequence[str]] = (), note: str = ""
) -> pd.DataFrame:
    """The table, carrying how it is shown.

    `formats` are printf formats by column, `bracketed` names each row's columns whose figure stands in brackets,
    and `note` is a line under the table in LaTeX.
    """
    table.attrs = {"formats": dict(formats), "bracketed": [list(row) for row in bracketed], "note": note}
    return table


def formats_of(table: pd.DataFrame) -> dict[str, str]:
    return {column: form for column, form in table.attrs.get("formats", {}).items() if column in table}


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell as a reader sees it."""
    formats = formats_of(table)
    cells = {name: [_cell(value, formats.get(name, "%.6g")) for value in table[name]] for name in table}
    for name in [name for name in cells if f"{name}{SPREAD}" in cells]:
        spreads = cells.pop(f"{name}{SPREAD}")
        cells[name] = [f"{mean} ± {sd}" if sd else mean for mean, sd in zip(cells[name], spreads, strict=True)]
    for row, names in enumerate(table.attrs.get("bracketed", [])[: len(table)]):
        for name in names:
            cells[name][row] = cells[name][row] and f"({cells[name][row]})"
    return pd.DataFrame(cells, table.index)


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe. The byte-order mark tells Excel UTF-8."""

    def inert(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    rounded = table.copy()
    for name, form in formats_of(table).items():
        rounded[name] = [
            value if pd.isna(value) or isinstance(value, Integral) else float(form % value) for value in table[name]
        ]
    safe = rounded.map(inert).rename(index=inert, columns=inert).rename_axis(inert(table.index.name))
    # With this line end, the writer quotes a cell that holds either of its characters.
    return safe.to_csv(index=table.index.name is not None, lineterminator="\r\n").encode("utf-8-sig")


def to_latex(table: pd.DataFrame) -> str:
    """Needs the booktabs package."""
    shown, named = as_text(table), table.index.name is not None
    sides = "l" * named + "".join("r" if pd.api.types.is_numeric_dtype(table[name]) else "l" for name in shown)
    head, *rows = (
        " & ".join(map(_latex, cells)) + r" \\"
        for cells in ([*[table.index.name] * named, *shown.columns], *shown.itertuples(named))
    )
    note = table.attrs.get("note")
    foot = [rf"\multicolumn{{{len(sides)}}}{{l}}{{\footnotesize {_latex(note)}}} \\"] if note else []
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *rows, r"\bottomrule", *foot]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _cell(value: object, form: str) -> str:
    if pd.isna(value):
        return ""
    return form % value if isinstance(value, Real) and not isinstance(value, Integral) else str(value)


def _latex(cell: object) -> str:
    text = " ".join(str(cell).split())
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))
