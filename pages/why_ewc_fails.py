"""Tests the paper's guess that the same parameters matter to every task."""

from functools import partial

import streamlit as st

from clofai_core import api
from clofai_core.analysis import diagnosis_figures as figures
from clofai_core.analysis.history import overview, overviews
from clofai_core.runs.recorded import recorded_runs
from clofai_core.runs.store import ACTIVE
from widgets import run_view, work
from widgets.chart import chart
from widgets.frame import page
from widgets.run_controls import run_picker

page("Why EWC fails")
st.title("Why EWC fails", anchor=False)
st.write(
    "EWC can only help if tasks depend on different weights, and if weights are where the forgetting happens. "
    "Test both on any run that was trained by gradient steps."
)
own = [run for run in overviews() if len(run.history.stages) > 1 and run.state.status not in ACTIVE]
recorded = [overview(run) for run in recorded_runs() if (run.folder / "diagnosis.json").exists()]
run = run_picker([*recorded, *(run for run in own if run.history.stages[0]["fisher"])])
run_view.about(run)

report = run.run.report("diagnosis")
if not report:
    style = {"type": "primary", "help": "It takes a few seconds a task."}
    report = work.button(
        "Examine this run", f"diagnose-{run.run.id}", partial(api.diagnose, run.run), shared=True, **style
    )
if report:
    restored = (
        "This run froze its BatchNorm statistics after the first task, so putting them back changes nothing."
        if run.config.batch_norm == "freeze"
        else "BatchNorm statistics are not weights, so λ cannot hold them; where the third bar rises, they "
        "caused that much of the forgetting."
    )
    panels = [
        ("Fisher mass by layer", figures.mass_by_layer, "Where the lines coincide, tasks lean on the same layers."),
        (
            "Overlap of the top 1% of parameters",
            figures.overlap,
            "Unrelated tasks would share 1%; the more they share, the more protecting one blocks the next.",
        ),
        (
            "Importance against drift",
            figures.importance_against_drift,
            "If protection works, the line falls to the right: the important weights move least.",
        ),
        ("Old BatchNorm statistics put back", figures.restored_statistics, restored),
    ]
    for column, (title, draw, how) in zip([*st.columns(2), *st.columns(2)], panels, strict=True):
        with column:
            st.subheader(title, anchor=False)
            chart(draw(report), draw.__name__, how, of=run.run.id)
