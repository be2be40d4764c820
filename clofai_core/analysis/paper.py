"""The paper's tables, the runs behind each, and ours beside them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from clofai_core.analysis.groups import Group, recipe
from clofai_core.analysis.history import overview
from clofai_core.analysis.tables import fisher_table
from clofai_core.home import ASSETS
from clofai_core.runs.config import Config, make_config
from clofai_core.runs.presets import PRESETS

CITATION = (
    "Doherty, Lee and Gomes, “CLOFAI: A Dataset of Real And Fake Image Classification Tasks for Continual "
    "Learning”, arXiv:2501.11140"
)
TASKS = [f"task{number}" for number in range(1, 6)]
CAVEATS = {
    2: "Tasks 2 and 4 look swapped in this table: after stage 2 it has 54.4 on the task just learned and 78.9 "
    "on an unseen one, unlike every other table. It is kept as printed.",
    **dict.fromkeys((5, 6), "These runs use the authors' estimate of importance, which is not a true Fisher."),
    7: "The paper does not name its ten parameters, so compare the size of the changes, not row with row. "
    "Ours are from naive training, ranked by the exact Fisher.",
    **dict.fromkeys((8, 9), "The authors draw a new sample of each old task at every stage; our memory is fixed."),
}


def titles() -> dict[int, str]:
    matrices = {int(k[5:]): p.title.partition(": ")[2] for k, p in PRESETS.items() if k.startswith("table")}
    return dict(sorted({1: "each task alone", 7: "drift of important parameters", **matrices}.items()))


@cache
def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(ASSETS / "paper_tables" / f"{name}.csv")


def published(table: int) -> pd.DataFrame:
    """In per cent."""
    if table == 1:
        return _read("isolated_accuracy").set_index("task")
    if table == 7:
        return _read("fisher_top10_change").set_index("rank")
    rows = _read("accuracy_matrices")
    return rows[rows.table == table].set_index("trained_through")[TASKS]


def configs_behind(table: int, data: str) -> list[Config]:
    if table == 1:
        return [make_config("table4", data=data, tasks=str(number)) for number in range(1, 6)]
    if table == 7:
        return [make_config("table4", data=data, tasks="1,2")]
    return [make_config(f"table{table}", data=data)]


def groups_behind(table: int, data: str, groups: Sequence[Group]) -> list[Group | None]:
    """For each run behind a table, the newest finished runs with its recipe."""

    def key(config: Config) -> tuple[object, ...]:
        return config.data, config.tasks, recipe(config)

    return [next((g for g in groups if key(g.config) == key(c)), None) for c in configs_behind(table, data)]


def ours(table: int, found: Sequence[Group | None]) -> np.ndarray | None:
    """Our figures in the shape of the table's, NaN where one is missing; None if there are none yet."""
    if table == 1:
        return np.array([100 * g.matrix[0, 0] if g else np.nan for g in found]) if any(found) else None
    if found[0] is None:
        return None
    if table == 7:
        changes = fisher_table(overview(found[0].runs[0].run, steps=True).history, 0)["Change %"]
        return changes.reindex(range(1, 11)).to_numpy()
    return 100 * found[0].matrix[:5, :5] if len(found[0].tasks) >= len(TASKS) else None


def beside(theirs: pd.DataFrame, figures: np.ndarray | None) -> pd.DataFrame:
    """A table of one column of figures, with ours and the difference."""
    table = theirs.rename(columns={theirs.columns[-1]: "published, %"})
    table["ours, %"] = np.nan if figures is None else figures
    table["difference"] = table["ours, %"] - table["published, %"]
    return table.round(2)
