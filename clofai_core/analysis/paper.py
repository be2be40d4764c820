"""The paper's tables, the runs behind each, and ours beside them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from clofai_core.analysis.groups import Group
from clofai_core.analysis.history import Overview, overview
from clofai_core.analysis.labels import recipe
from clofai_core.analysis.metrics import sampling_error
from clofai_core.analysis.tables import fisher_table, matrix_table, presented
from clofai_core.data.published import is_downloaded, is_published
from clofai_core.errors import ClofaiError
from clofai_core.home import ASSETS
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import Config, load_data, make_config
from clofai_core.runs.presets import PRESETS

CITATION = (
    "Doherty, Lee and Gomes, “CLOFAI: A Dataset of Real And Fake Image Classification Tasks for Continual "
    "Learning”, arXiv:2501.11140"
)
TASKS = [f"task{number}" for number in range(1, 6)]
SIZE, TEST_IMAGES = 32, 2000  # of the published dataset: pixels a side, and images a task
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


def configs_behind(table: int, data: str, layout: str = "") -> list[Config]:
    preset = "table4" if table in (1, 7) else f"table{table}"
    orders = {1: ["1", "2", "3", "4", "5"], 7: ["1,2"]}.get(table, [""])
    return [make_config(preset, data=data, layout=layout, tasks=order) for order in orders]


def contents(configs: Sequence[Config], runs: Sequence[Overview], progress: Progress = silent) -> list[str | None]:
    """The fingerprint of the data of each run behind a table.

    The published dataset is not downloaded for this: without it, earlier runs on it tell, or else nothing does.
    """
    if configs[0].data == "clofai" and not is_downloaded():
        known = {r.config.tasks: r.history.data["fingerprint"] for r in runs if _on_published(r)}
        return [known.get(config.tasks) for config in configs]
    benchmarks = [load_data(config, progress) for config in configs]
    if not configs[0].tasks and len(benchmarks[0].tasks) < len(TASKS):
        raise ClofaiError(f"The table has five tasks, and {benchmarks[0].name} has {len(benchmarks[0].tasks)}.")
    return [benchmark.fingerprint for benchmark in benchmarks]


def _on_published(run: Overview) -> bool:
    data = run.history.data
    return bool(data) and is_published(run.config.data, data["notes"]) and data["size"] == SIZE


def groups_behind(table: int, fingerprints: Sequence[str | None], groups: Sequence[Group]) -> list[Group | None]:
    """For each run behind a table, the finished runs with its recipe and its data's content, under whatever name."""
    by_content = {(g.runs[0].history.data["fingerprint"], *sorted(recipe(g.config).items())): g for g in groups[::-1]}
    recipes = [sorted(recipe(config).items()) for config in configs_behind(table, "demo")]
    return [by_content.get((fingerprint, *each)) for fingerprint, each in zip(fingerprints, recipes, strict=True)]


def is_reproduction(found: Sequence[Group | None], published_contents: Sequence[str | None]) -> bool | None:
    """Whether our runs are on the published images. None if those are not here to compare, and ours could be them."""
    pairs = [(g.runs[0].history.data, theirs) for g, theirs in zip(found, published_contents, strict=True) if g]
    if all(theirs for _, theirs in pairs):
        return all(data["fingerprint"] == theirs for data, theirs in pairs)
    alike = all(data["size"] == SIZE and {*map(sum, data["test_counts"])} == {TEST_IMAGES} for data, _ in pairs)
    return None if alike else False


def sampling_note(group: Group) -> str:
    history = group.runs[0].history
    counts = history.data["test_counts"][: len(TASKS)]
    cells = (cell for stage in history.stages for cell in zip(stage["real"], stage["fake"], counts, strict=False))
    error = 100 * max(sampling_error(*cell) for cell in cells)
    sizes = " to ".join(f"{n:,}" for n in sorted({min(map(sum, counts)), max(map(sum, counts))}))
    return f"On {sizes} test images a task, sampling alone moves a cell of ours by up to ±{error:.1f} points (95%)."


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


def beside(table: int, figures: np.ndarray | None, source: str) -> pd.DataFrame:
    """The published figures, with ours and the difference. `source` marks ours with what they were measured on."""
    theirs = published(table)
    if table in (1, 7):
        both = theirs.rename(columns={theirs.columns[-1]: "published, %"})
        if figures is not None:
            both[f"{source}, %"] = figures
            both["difference, points"] = figures - both["published, %"]
        return presented(both, {name: "%.2f" for name in both if name.endswith(("%", "points"))})
    parts = {"published, %": theirs.to_numpy()}
    if figures is not None:
        parts |= {f"{source}, %": figures, "ours minus published, points": figures - theirs.to_numpy()}
    blocks = [matrix_table(percent, TASKS) for percent in parts.values()]
    both = pd.concat(blocks)
    both.insert(0, "source", np.repeat(list(parts), len(TASKS)))
    shown = blocks[0].attrs
    return presented(both, shown["formats"], bracketed=shown["bracketed"] * len(parts), note=shown["note"])
