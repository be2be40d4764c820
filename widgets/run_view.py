"""One run, drawn from its events, whether it is live, finished or recorded."""

from dataclasses import replace

import streamlit as st

from clofai_core.analysis import figures
from clofai_core.analysis.figures import HOW_TO_READ
from clofai_core.analysis.history import History, Overview
from clofai_core.analysis.labels import settings_line
from clofai_core.analysis.metrics import METRICS, with_unit
from clofai_core.data.published import is_published
from clofai_core.runs.config import SETTINGS
from clofai_core.runs.recorded import RECORDED
from widgets import state
from widgets.chart import chart
from widgets.frame import table_downloads, text
from widgets.settings_form import setting_widget
from widgets.tables import number_columns

HEADLINE = ("accuracy", "forgetting", "backward_transfer", "forward_transfer", "real_recall", "fake_recall")
SHORTCUT = "Shortcut alone", "The mean accuracy over all tasks of a rule that sees only the files' format and size."
TOP = replace(SETTINGS["fisher_top"], key="top", label="Top parameters", help="At most as many as the run followed.")


def data_line(run: Overview) -> str:
    """Every result names its data."""
    data = run.history.data
    if not data:
        return ""
    badge = (
        ":orange-badge[Demo data, not the paper's]"
        if run.config.data == "demo"
        else ":gray-badge[Not the paper's data]"
    )
    if is_published(run.config.data, data["notes"]):
        badge = ":green-badge[The published dataset]"
    if run.run.folder.parent == RECORDED:
        badge = f":violet-badge[Recorded, not run here] {badge}"
    return f"{badge} {text(data['name'])} · {text(data['fingerprint'])} · {text(run.history.device)}"


def about(run: Overview) -> None:
    """A run's data and settings, and whether its labels can be told without looking at the pictures."""
    st.caption(f"{data_line(run)} &ensp; {text(settings_line(run))}".strip().removeprefix("&ensp;"))
    if shortcut := run.history.data.get("shortcut"):
        st.warning(text(shortcut["cause"]), icon=":material/warning:")


def metric_row(history: History, keys: tuple[str, ...] = HEADLINE) -> None:
    shown = []
    for key in keys:
        shown.append((*METRICS[key], with_unit(key, history.metrics[key]) if key in history.metrics else "–"))
        if key == "accuracy" and (shortcut := history.data.get("shortcut")):
            shown.append((*SHORTCUT, with_unit(key, shortcut["accuracy"])))
    for column, (title, help, value) in zip(st.columns(len(shown)), shown, strict=True):
        column.metric(title, value, help=help)


def main_charts(run: Overview) -> None:
    left, right = st.columns([2, 3])
    with left:
        chart(figures.heatmap(run.history), "heatmap", HOW_TO_READ["heatmap"])
    with right:
        chart(figures.curves(run.history), "curves", HOW_TO_READ["curves"], of=run.run.id)


def fisher_panel(run: Overview) -> None:
    from clofai_core.analysis.tables import LARGE_CHANGE, fisher_table

    history = run.history
    st.subheader("Fisher table", anchor=False)
    if not history.stages:
        st.caption("It fills when the first task has been learned.")
        return
    if not history.stages[0]["fisher"]:
        st.info("This strategy solves for its head from statistics. No weights drift, so there is no Fisher table.")
        return
    which, count = st.columns(2)
    with which:
        stage = history.tasks.index(state.select("Important to", "important_to", history.tasks))
    with count:
        rows = setting_widget(TOP, 10)
    if stage >= len(history.stages):
        st.caption("That task has not been learned yet.")
    if stage >= len(history.stages) or not isinstance(rows, int):
        return
    table = fisher_table(history, stage).head(rows)
    large = "background-color: rgba(230, 159, 0, 0.3); font-weight: bold"
    st.dataframe(
        table.style.apply(lambda row: [large if row["Note"] == "large" else ""] * len(row), axis=1),
        column_config=number_columns(table),
        placeholder="–",
        key="fisher-table",
    )
    st.caption(
        "These weights mattered most when the task ended; watch later tasks move them. "
        f"Changes of {LARGE_CHANGE}% or more are highlighted, and a value near zero gets no percentage."
    )
    table_downloads(table, "fisher")


def side_charts(run: Overview) -> None:
    history = run.history
    left, right = st.columns(2)
    if history.stages and "confusion" in history.stages[-1]:
        with left:
            st.subheader("Naming the generator", anchor=False)
            chart(figures.confusion(history), "confusion", HOW_TO_READ["confusion"])
    elif history.steps:
        with left:
            st.subheader("Loss", anchor=False)
            chart(figures.loss(history), "loss", HOW_TO_READ["loss"], of=run.run.id)
    with right:
        st.subheader("Recall on reals and on fakes", anchor=False)
        chart(figures.recall(history), "recall", HOW_TO_READ["recall"])
