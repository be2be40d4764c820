"""Uploading, extending and building benchmarks."""

from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from clofai_core import api
from clofai_core.analysis.pictures import contact_sheet
from clofai_core.background import Background
from clofai_core.data import MAX_SIZE
from clofai_core.data.appending import append_sources
from clofai_core.data.kept import own_benchmark
from clofai_core.data.uploads import store_upload
from clofai_core.errors import ClofaiError
from clofai_core.generators.registry import FAMILIES
from clofai_core.generators.request import MIN_PER_CLASS, MIN_SIZE, Request
from widgets.frame import errors_shown, progress_bar, text, typed_path
from widgets.live import live
from widgets.settings_form import choose_data


def upload_form() -> None:
    help = "Images in folders such as task1/train/real and task1/train/fake, or parquet files."
    file = st.file_uploader("Upload a zip", "zip", help=help)
    if file and st.session_state.get("uploaded") != file.file_id:
        with errors_shown(), progress_bar() as progress:
            choose_data(store_upload(file, file.name, progress))
            st.session_state["uploaded"] = file.file_id
            st.rerun()


def append_form(target: str) -> None:
    st.write("Add another generator's images as the next task. A finished run can then go on to learn it.")
    with st.form("append"):
        source = st.text_input("Folder or zip of the new task")
        name = st.text_input("Name of the longer benchmark", f"{Path(target).stem}-longer")
        if st.form_submit_button("Append", type="primary"):
            with errors_shown(), progress_bar() as progress:
                out = own_benchmark(name)
                result = append_sources(target, [typed_path(source)], out, progress)
                st.success(text(f"{out} holds {', '.join(result.tasks)}."))
                if result.skipped:
                    st.dataframe({"Left out": result.skipped})


@st.cache_resource
def _latest() -> dict[str, Any]:
    """The server's one build, with its folder and its generators' samples."""
    return {}


def build_form() -> None:
    latest = _latest()
    busy = bool(latest and latest["job"].busy())
    st.write("Train generators on your own photos, and get a task for each, as the paper did.")
    with st.form("build"):
        left, right = st.columns(2)
        reals = left.text_input("Folder of real images")
        name = right.text_input("Name of the benchmark", "my-benchmark", help="An existing one is added to.")
        help = "You can also type the hub name or the folder of an unconditional diffusers pipeline."
        generators = st.multiselect("Generators", FAMILIES, Request.generators, accept_new_options=True, help=help)
        first, second, third = st.columns(3)
        options: dict[str, Any] = {
            "per_class": first.number_input("Reals, and fakes, a task", MIN_PER_CLASS, value=Request.per_class),
            "seconds": second.number_input("Seconds of training a generator", 1, value=int(Request.seconds)),
            "size": third.number_input("Image size", MIN_SIZE, MAX_SIZE, Request.size),
            "crops": first.toggle("Many crops of each photo", True),
            "order": second.toggle("Easiest task first", True, help="By a small CNN's accuracy on each alone."),
        }
        if st.form_submit_button("Build", type="primary", disabled=busy) and not busy:
            if not (folder := typed_path(reals)):
                raise ClofaiError("Give the folder of real images.")
            out = own_benchmark(name)
            samples: dict[str, np.ndarray] = {}
            options |= {"generators": generators, "on_samples": samples.__setitem__}
            job = Background(lambda progress: api.build_data(folder, out, progress=progress, **options))
            latest.update(job=job, out=out, samples=samples)
    if latest:
        live(latest["job"].busy, lambda: _show_build(**latest))


def _show_build(job: Background, out: Path, samples: dict[str, np.ndarray]) -> None:
    if job.busy():
        bar, button = st.columns([6, 1], vertical_alignment="center")
        bar.progress(job.status[1], text(job.status[0]))
        button.button("Stop", on_click=job.stop, width="stretch")
    elif job.error:
        st.error(text(job.error))
    elif built := job.result:
        st.success(text(f"{out} now holds {', '.join(f'{t.name} ({t.generator})' for t in built.tasks)}."))
        if built.skipped:
            st.dataframe({"Left out": built.skipped})
    else:
        st.info("Stopped. Finished generators' tasks were written.")
    for name, images in list(samples.items()):
        st.image(contact_sheet(images, 16, 2), text(name))
