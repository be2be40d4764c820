"""Runs side by side."""

import streamlit as st

from clofai_core.analysis import comparisons, figures, groups
from clofai_core.analysis.history import Overview, overviews
from clofai_core.runs.bundle import import_run
from widgets.chart import chart
from widgets.frame import errors_shown, page, table_downloads, text

page("Compare")
MOST_DRAWN = 12


@st.dialog("Delete runs")
def confirm_deletion(doomed: list[Overview]) -> None:
    st.write(f"Delete {len(doomed)} run{'s' * (len(doomed) > 1)} for good, with results and checkpoints?")
    st.text("\n".join(run.title for run in doomed[:10]))
    if st.button("Delete for good", type="primary"):
        with errors_shown():
            for run in doomed:
                run.run.delete()
            st.rerun()


@st.dialog("Name and notes")
def edit_label(run: Overview) -> None:
    with st.form("label", border=False):
        name, notes = st.text_input("Name", run.name, 200), st.text_area("Notes", run.notes, max_chars=10_000)
        if st.form_submit_button("Save", type="primary"):
            with errors_shown():
                run.run.write("label", {"name": name, "notes": notes})
                st.rerun()


def run_table(runs: list[Overview]) -> tuple[list[Overview], list[Overview]]:
    """The runs that the filter shows, and the selected ones. The address holds those, also where they are hidden."""
    words, upload = st.columns([5, 1], vertical_alignment="bottom")
    wanted = words.text_input("Filter", placeholder="Words that a row must hold, such as: replay demo")
    with upload.popover("Import a run", width="stretch"), errors_shown():
        file = st.file_uploader("A run exported whole", "zip")
        if file and st.button("Import"):
            st.query_params["runs"] = import_run(file, file.name).id
            st.rerun()
    if not runs:
        st.info("No runs yet. Start one on the Train page.")
        st.stop()
    table = groups.filtered(groups.runs_table(runs), wanted)
    ids, selected = list(table.index), st.query_params.get("runs", "").split(",")
    key = f"runs-{hash(tuple(ids))}"

    def remember() -> None:
        hidden = [run_id for run_id in selected if run_id and run_id not in ids]
        st.query_params["runs"] = ",".join(hidden + [ids[row] for row in st.session_state[key].selection.rows])

    rows = [row for row, run_id in enumerate(ids) if run_id in selected]
    default = {"selection": {"rows": rows}}
    columns = {title: st.column_config.NumberColumn(format="%.1f") for title in list(groups.COLUMNS.values())[:-1]}
    columns["Settings"] = st.column_config.TextColumn(width="medium")
    height = min(300, 38 + 35 * len(table))
    st.dataframe(
        table,
        key=key,
        on_select=remember,
        selection_default=default,
        height=height,
        placeholder="",
        column_config=columns,
    )  # type: ignore[call-overload]
    chosen = [run for run in runs if run.run.id in selected]
    with st.container(horizontal=True):
        if st.button("Name and notes", disabled=len(chosen) != 1, icon=":material/edit:"):
            edit_label(chosen[0])
        if st.button("Delete", disabled=not chosen, icon=":material/delete:"):
            confirm_deletion(chosen)
        table_downloads(table, "runs")
    return [run for run in runs if run.run.id in table.index], chosen


def overlay(runs: list[Overview], key: str) -> None:
    tasks = runs[0].history.tasks
    names = [run.short_title for run in runs]
    shown = dict(zip([None, *range(len(tasks))], ["Mean of the tasks seen", *tasks], strict=True))
    task = st.selectbox("Curves of", list(shown), format_func=shown.__getitem__, key=f"task-{key}")
    histories = {name: run.history for name, run in zip(names, runs, strict=True)}
    chart(
        comparisons.overlaid(histories, task), f"overlay-{key}", "A dip just after a whole number is the stability gap."
    )
    heads, columns = st.columns(3, vertical_alignment="bottom"), st.columns(3)
    heads[2].write("B minus A, in points")
    pair = [
        heads[side].selectbox(label, names, min(side, len(names) - 1), key=f"{label}-{key}-{len(names)}")
        for side, label in enumerate(("Matrix A", "Matrix B"))
    ]
    for side, name in enumerate(pair):
        with columns[side]:
            chart(figures.heatmap(histories[name]), f"matrix-{side}-{key}")
    with columns[2]:
        change = comparisons.matrix_change(*(histories[name] for name in pair))
        chart(comparisons.difference(change, tasks), f"difference-{key}", "Blue is where B does better.")


listed, selection = run_table(overviews())
if not selection:
    st.caption("Tick runs to overlay their curves and matrices. Below, all the rows are grouped by seed.")
for label, members in groups.by_data(selection or listed).items():
    st.subheader(f"On {text(label)}", anchor=False)
    fingerprint = members[0].history.data["fingerprint"]
    if grouped := groups.group_seeds(members):
        st.dataframe(summary := groups.groups_table(grouped))
        table_downloads(summary, f"groups-{fingerprint}")
    if selection:
        overlay(members[:MOST_DRAWN], fingerprint)
if len(selection) > 1:
    st.subheader("Settings that differ", anchor=False)
    if (differing := groups.config_difference(selection)).empty:
        st.caption("None: these runs have the same settings.")
    else:
        st.dataframe(differing)
        table_downloads(differing, "settings")
