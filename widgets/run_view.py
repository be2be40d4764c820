"""One run, drawn from its events, whether it is live, finished or recorded."""

import streamlit as st

from clofai_core.analysis import figures
from clofai_core.analysis.figures import HOW_TO_READ
from clofai_core.analysis.history import History, Overview
from clofai_core.analysis.metrics import METRICS
from clofai_core.runs.recorded import RECORDED
from widgets.chart import chart
from widgets.frame import table_downloads, text

HEADLINE = ("accuracy", "forgetting", "backward_transfer", "forward_transfer", "real_recall", "fake_recall")
IN_POINTS = ("forgetting", "backward_transfer", "forward_transfer")


def data_line(run: Overview) -> str:
    """Every result names its data."""
    data = run.history.data
    if not data:
        return ""
    kinds = {"demo": ":orange-badge[Demo data, not the paper's]", "clofai": ":green-badge[The published dataset]"}
    badge = kinds.get(run.config.data, ":gray-badge[Not the paper's data]")
    if run.run.folder.parent == RECORDED:
        badge = f":violet-badge[Recorded, not run here] {badge}"
    return f"{badge} {text(data['name'])} · {text(data['fingerprint'])} · {text(run.history.device)}"


def metric_row(history: History, keys: tuple[str, ...] = HEADLINE) -> None:
    for column, key in zip(st.columns(len(keys)), keys, strict=True):
        value = history.metrics.get(key)
        shown = "–" if value is None else f"{100 * value:.1f}" + (" pts" if key in IN_POINTS else "%")
        column.metric(METRICS[key][0], shown, help=METRICS[key][1])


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
    tasks = history.tasks
    stage = which.selectbox("Important to", range(len(tasks)), format_func=tasks.__getitem__, key="fisher-task")
    rows = count.number_input("Top parameters", 1, run.config.fisher_top, min(10, run.config.fisher_top))
    if stage >= len(history.stages):
        st.caption("That task has not been learned yet.")
        return
    table = fisher_table(history, stage).head(rows)
    formats = {"Fisher": "%.3g", "Then": "%.4f", "Now": "%.4f", "Change": "%+.4f", "Change %": "%+.1f"}
    large = "background-color: rgba(230, 159, 0, 0.3); font-weight: bold"
    st.dataframe(
        table.style.apply(lambda row: [large if row["Note"] == "large" else ""] * len(row), axis=1),
        column_config={name: st.column_config.NumberColumn(format=form) for name, form in formats.items()},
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
