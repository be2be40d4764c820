"""Picking a run, and what can be done to it: stop, resume, study, export."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from clofai_core import api
from clofai_core.analysis import figures
from clofai_core.analysis.export import FORMATS, command, export
from clofai_core.analysis.history import Overview
from clofai_core.jobs.queue import enqueue
from clofai_core.runs.store import ACTIVE, RESUMABLE
from widgets import state
from widgets.chart import chart
from widgets.frame import duration, errors_shown, progress_bar, text, typed_path


def run_picker(runs: Sequence[Overview], *, label_shown: bool = True) -> Overview:
    """The address always names the run, so that it can be linked to, and a newer run does not take its place."""
    by_id = {run.run.id: run for run in runs}
    state.follow("run", by_id.__contains__)
    if (wanted := state.chosen("run")) not in by_id:
        if wanted:
            st.warning(f"Run {text(wanted)} is not available here, so another is shown.")
        state.choose(run=runs[0].run.id)
    titles = {run_id: run.title for run_id, run in by_id.items()}
    return by_id[state.select("Run", "run", titles, label_visibility="visible" if label_shown else "collapsed")]


def status_line(run: Overview, about: str) -> None:
    state, history = run.state, run.history
    bar, button = st.columns([7, 1], vertical_alignment="center")
    done = f"{len(history.stages)} of {len(history.tasks)} tasks" if history.tasks else "no task"
    if state.status in ACTIVE:
        facts = [state.message or state.status.capitalize()]
        if history.steps:
            facts.append(f"step {history.steps[-1]['step']:,} · loss {history.steps[-1]['loss']:.3f}")
        if (left := history.seconds_left) is not None:
            facts.append(f"about {duration(left)} left")
        bar.progress(state.fraction, f"{text(' · '.join(facts))} &emsp; {about}")
        button.button("Stop", on_click=run.run.stop, icon=":material/stop:", width="stretch")
    elif state.status == "finished":
        bar.progress(1.0, f"Finished {done} in {duration(history.metrics.get('seconds', 0))} &emsp; {about}")
    elif state.status in ("failed", "damaged"):
        bar.error(text(state.message if state.status == "damaged" else f"Failed: {state.message}"))
    else:
        resuming = "Resuming goes on from there."
        bar.warning(f"{state.status.capitalize()} with {done} finished. {text(state.message)} {resuming} {about}")
    if state.status in RESUMABLE and button.button("Resume", icon=":material/resume:", width="stretch"):
        with errors_shown():
            enqueue(run.run)
            st.rerun()


def robustness_panel(run: Overview) -> None:
    st.subheader("Robustness", anchor=False)
    report = run.run.report("robustness")
    if not report and st.button("Test under JPEG, rescaling, blur and noise"):
        with errors_shown(), progress_bar() as progress:
            report = api.robustness(run.run, progress)
    if report:
        chart(figures.robustness(report), "robustness", figures.HOW_TO_READ["robustness"])


def continuation_panel(run: Overview) -> None:
    with st.expander("Go on to new tasks"):
        help = "The same benchmark with tasks appended (see the Data page). Learned tasks are not trained again."
        data = st.text_input("Benchmark", run.config.data, help=help, key=f"more-{run.run.id}")
        if st.button("Learn the new tasks"):
            with errors_shown(), progress_bar() as progress:
                with run.run.claimed():
                    more = api.has_more(run.run, typed_path(data), progress=progress)
                if more:
                    enqueue(run.run)
                    st.rerun()
                st.info("This run has learned every task of that benchmark.")


def export_panel(run: Overview) -> None:
    st.subheader("Export", anchor=False)
    with st.container(horizontal=True):
        for kind, form in FORMATS.items():
            if kind != "command":
                name = f"{run.run.id}{form.suffix}"
                make = partial(export, run.run, kind)
                st.download_button(form.title, make, name, on_click="ignore", icon=":material/download:")
    st.code(command(run.config), "bash", wrap_lines=True)
