"""Is this image real or fake?"""

import random

import streamlit as st

from clofai_core.analysis.history import overviews
from clofai_core.data.benchmark import CLASSES
from clofai_core.data.files import File
from clofai_core.jobs.queue import start_once
from clofai_core.runs.config import load_data, make_config
from clofai_core.runs.store import active_runs
from clofai_core.scoring.inputs import Item, expand
from widgets.frame import errors_shown, page, progress_bar
from widgets.live import live, queue_line
from widgets.run_controls import run_picker
from widgets.run_view import data_line

page("Score")


def wait_for_a_run() -> None:
    if not active_runs() and st.button("Train on the demo", type="primary", icon=":material/play_arrow:"):
        start_once(make_config("best", data="demo"))
        st.rerun()
    live(active_runs, queue_line)


def forget_sample() -> None:
    st.session_state.pop("sample", None)


with errors_shown(stop=True):
    if not (runs := [run for run in overviews() if run.history.stages]):
        st.title("Score an image", anchor=False)
        st.write("Scoring needs a trained run, and there is none yet.")
        wait_for_a_run()
        st.stop()
    with st.sidebar:
        run = run_picker(runs)
        st.caption(data_line(run))
        help = "JPEG, PNG, WebP, GIF, BMP, TIFF, AVIF or HEIC, or a zip of them. They are not kept."
        files = st.file_uploader("Images", accept_multiple_files=True, help=help, on_change=forget_sample)
        if st.button("Score a test image", icon=":material/casino:", width="stretch"):
            with progress_bar() as progress:
                task = random.choice(load_data(run.config, progress).tasks[: len(run.history.stages)])
            row = random.randrange(len(task.test))
            truth = f"A {CLASSES[task.test.labels[row]]} test image of {task.name}"
            st.session_state["sample"] = (truth, task.test.images[row].copy(), run.history.data["source_sides"][0])
        titles = {other.run.id: other for other in runs if other is not run}
        others = st.multiselect(
            "Beside other runs", list(titles), format_func=lambda i: titles[i].title, max_selections=4
        )

    sample = st.session_state.get("sample")
    if not (files or sample):
        st.title("Score an image", anchor=False)
        st.write(
            "Upload images on the left, or try one from the test set. A run knows only the kind of image that "
            "it learned from, and says **unsure** about the rest. A verdict is evidence, never proof."
        )
    with st.spinner("Loading the model"):
        from widgets import score_view  # brings torch, so the page is drawn first

        score_view.scorer_of(run)
    if sample:
        score_view.answer(Item(*sample), run, [titles[i] for i in others])
    elif files:
        items = list(expand([File.in_memory(file.name, file.getvalue()) for file in files]))
        item = items[0] if len(items) == 1 else score_view.gallery(items, run, [file.file_id for file in files])
        if item:
            score_view.answer(item, run, [titles[i] for i in others])
