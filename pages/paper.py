"""The paper's tables, and ours beside them."""

import streamlit as st

from clofai_core.analysis import comparisons, figures, paper
from clofai_core.analysis.groups import data_label, group_seeds
from clofai_core.analysis.history import overviews
from clofai_core.jobs.sweeps import queue_missing
from clofai_core.runs.store import active_runs
from widgets.chart import chart
from widgets.frame import errors_shown, page, progress_bar, table_downloads, text
from widgets.live import live, queue_line
from widgets.settings_form import data_picker

page("Paper")
st.title("The paper's tables", anchor=False)
st.caption(paper.CITATION)
titles = paper.titles()
which, where, button = st.columns([3, 3, 2], vertical_alignment="bottom")
number = which.selectbox("Table", list(titles), 3, lambda number: f"Table {number}: {titles[number]}")
with where:
    data = data_picker("on", "clofai")


def results() -> None:
    queue_line()
    runs = overviews()
    behind = paper.configs_behind(number, data)
    for run in [run for run in runs if run.config in behind][:1]:
        if run.state.status == "failed":
            st.error(text(run.state.message))
    theirs, found = paper.published(number), paper.groups_behind(number, data, group_seeds(runs))
    ours = paper.ours(number, found)
    if ours is not None and data == "clofai":
        st.success("Ours is on the published dataset, so this is a reproduction.")
    elif ours is not None:
        label = data_label(next(filter(None, found)).runs[0])
        st.warning(f"Not a reproduction: ours is on {text(label)}, whose generators are not the paper's.")
    if number in (1, 7):
        theirs = paper.beside(theirs, ours)
        st.dataframe(theirs, placeholder="–")
    else:
        published, measured, gap = st.columns(3)
        with published:
            st.subheader("Published", anchor=False)
            chart(
                figures.matrix_figure(theirs.to_numpy(), paper.TASKS, digits=2),
                "published",
                "Bracketed tasks are unseen.",
            )
        if ours is None:
            measured.info("Queue the runs to see ours here.")
        else:
            with measured:
                st.subheader("Ours", anchor=False)
                chart(
                    figures.matrix_figure(ours, paper.TASKS, digits=2), "ours", "Seeds that you have run are averaged."
                )
            with gap:
                st.subheader("Ours minus published", anchor=False)
                how = "Sampling alone gives about ±2 points on 2,000 test images."
                chart(comparisons.difference(ours - theirs.to_numpy(), paper.TASKS), "gap", how)
    if number in paper.CAVEATS:
        st.info(paper.CAVEATS[number], icon=":material/info:")
    table_downloads(theirs, f"table{number}")


with errors_shown(stop=True):
    if button.button("Queue the runs behind it", type="primary", icon=":material/play_arrow:", width="stretch"):
        with errors_shown(), progress_bar() as progress:
            queue_missing(paper.configs_behind(number, data), progress)
    live(active_runs, results)
