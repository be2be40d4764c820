"""Uploading, extending and building benchmarks."""

import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from clofai_core.analysis.pictures import contact_sheet
from clofai_core.data.appending import append_sources
from clofai_core.data.uploads import own_benchmark, store_upload
from clofai_core.errors import ClofaiError
from clofai_core.generators.registry import FAMILIES
from widgets.frame import errors_shown, progress_bar, text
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
                result, skipped = append_sources(target, [source.strip()], out, progress)
                st.success(text(f"{out} holds {', '.join(task.name for task in result.tasks)}."))
                if skipped:
                    st.dataframe({"Left out": skipped})


class _Cancelled(BaseException):
    pass


@dataclass
class _Build:
    """Runs on a thread of the server, so that it outlives the page that started it."""

    thread: threading.Thread | None = None
    status: tuple[str, float] = ("Starting", 0)
    samples: dict[str, np.ndarray] = field(default_factory=dict)
    outcome: str = ""
    skipped: list[str] = field(default_factory=list)
    failed: bool = False
    cancelled: bool = False

    def report(self, what: str, fraction: float) -> None:
        if self.cancelled:
            raise _Cancelled
        self.status = what, fraction

    def run(self, out: Path, order: bool, **options: Any) -> None:
        try:
            from clofai_core.generators.build import build_benchmark
            from clofai_core.training.isolation import isolated_accuracy

            measure = isolated_accuracy if order else None
            show = self.samples.__setitem__
            built = build_benchmark(
                out=out, isolated_accuracy=measure, progress=self.report, on_samples=show, **options
            )
            self.skipped = built.skipped
            self.outcome = f"{out} now holds {', '.join(f'{t.name} ({t.generator})' for t in built.tasks)}."
        except _Cancelled:
            self.outcome = "Stopped. Finished generators' tasks were written."
        except Exception as error:
            self.failed, self.outcome = True, str(error) if isinstance(error, ClofaiError) else repr(error)

    @property
    def busy(self) -> bool:
        return self.thread is not None and self.thread.is_alive()


@st.cache_resource
def _builds() -> list[_Build]:
    return [_Build()]


def build_form() -> None:
    builds = _builds()
    st.write("Train generators on your own photos, and get a task for each, as the paper did.")
    with st.form("build"):
        left, right = st.columns(2)
        reals = left.text_input("Folder of real images")
        name = right.text_input("Name of the benchmark", "my-benchmark", help="An existing one is added to.")
        help = "You can also type the hub name or the folder of an unconditional diffusers pipeline."
        generators = st.multiselect(
            "Generators", list(FAMILIES), list(FAMILIES)[:5], accept_new_options=True, help=help
        )
        first, second, third = st.columns(3)
        options: dict[str, Any] = {
            "per_class": first.number_input("Reals, and fakes, a task", 5, value=800),
            "seconds": second.number_input("Seconds of training a generator", 1, value=120),
            "size": third.number_input("Image size", 32, 256, 32),
            "crops": first.toggle("Many crops of each photo", True),
            "order": second.toggle("Easiest task first", True, help="By a small CNN's accuracy on each alone."),
        }
        if st.form_submit_button("Build", type="primary", disabled=builds[0].busy) and not builds[0].busy:
            if not reals.strip():
                raise ClofaiError("Give the folder of real images.")
            job = _Build()
            folder = Path(reals.strip()).expanduser()
            work = partial(job.run, own_benchmark(name), reals=folder, generators=generators, **options)
            job.thread, builds[0] = threading.Thread(target=work, daemon=True), job
            job.thread.start()
    st.fragment(_show_build, run_every=1 if builds[0].busy else None)(builds[0], builds[0].busy)


def _show_build(job: _Build, was_busy: bool) -> None:
    if job.busy != was_busy:
        st.rerun()
    if job.busy:
        bar, button = st.columns([6, 1], vertical_alignment="center")
        bar.progress(min(1.0, job.status[1]), text(job.status[0]))
        button.button("Stop", on_click=setattr, args=(job, "cancelled", True), width="stretch")
    elif job.outcome:
        (st.error if job.failed else st.success)(text(job.outcome))
    if job.skipped:
        st.dataframe({"Left out": job.skipped})
    for name, images in list(job.samples.items()):
        st.image(contact_sheet(images, 16, 2), text(name))
