"""Uploading, extending, building and deleting benchmarks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import streamlit as st

from clofai_core import api
from clofai_core.analysis.pictures import contact_sheet
from clofai_core.errors import ClofaiError
from clofai_core.generators.registry import FAMILIES
from clofai_core.generators.request import NUMBERS, Request
from clofai_core.progress import Progress
from widgets import state, work
from widgets.frame import errors_shown, text
from widgets.settings_form import setting_widget

UPLOAD, PATH = "Upload…", "A folder or zip…"
UPLOAD_TYPES = ("zip", "tar", "gz", "tgz", "bz2", "xz", "parquet")

_samples: dict[str, np.ndarray] = {}  # of each generator of the server's one build


def upload(label: str, name: str, resets: Sequence[str]) -> str:
    """Keep an uploaded file, and make it the choice `name`. Gives the reason while a refused one is in the box."""
    session, help = st.session_state, "Images in folders such as task1/train/real, or parquet files."
    # Once a file is kept, or something else is chosen, the box is a new and empty one.
    key = f"upload-{name}-{session.get('data-changes', 0)}-{state.chosen(name)}"
    if not (file := st.file_uploader(label, UPLOAD_TYPES, key=key, help=help)):
        return ""
    try:
        path = api.upload_data(file, file.name)
    except (ClofaiError, OSError) as error:
        return str(error)
    _changed(dict.fromkeys(resets) | {name: path})


def delete_button(source: str) -> None:
    """For a benchmark that the home keeps."""
    for path in api.kept_data():
        if str(path) == source and st.button(f"Delete {text(path.name)}", icon=":material/delete:"):
            _confirm_delete(path)


@st.dialog("Delete this benchmark?")
def _confirm_delete(path: Path) -> None:
    st.write(f"**{text(path.name)}** and its images are removed from {text(path.parent)}, for good.")
    st.write("Runs that were trained on it keep their results, but cannot be resumed.")
    with st.container(horizontal=True):
        if st.button("Cancel"):
            st.rerun()
        if st.button("Delete for good", type="primary"):
            with errors_shown():
                api.delete_data(path.name)
                _select("demo", f"{path.name} was deleted.")


def show_outcome() -> None:
    """What the last append, build or deletion did, for as long as its result is selected."""
    source, sentence, skipped = st.session_state.get("data-outcome", (None, "", ()))
    if source != state.chosen("data", "demo"):
        st.session_state.pop("data-outcome", None)
        return
    st.success(text(sentence))
    if skipped:
        with st.expander(f"Files that were not added: {len(skipped):,}", icon=":material/warning:"):
            st.dataframe({"Reason": skipped})


def append_form(target: str, target_name: str, target_layout: str) -> None:
    st.write("Add another generator's images as the next task. A finished run can then go on to learn it.")
    left, right = st.columns(2, gap="medium")
    with left:
        others = {str(path): path.name for path in api.kept_data() if str(path) != target}
        source = state.select("New task from", "add", {UPLOAD: UPLOAD, PATH: PATH, **others}, resets=["add_layout"])
        if source == PATH:
            source = state.typed("Folder or zip of the new task", "add_path")
        elif source == UPLOAD:
            source = ""
            if refusal := upload("Zip of the new task", "add", ["add_layout"]):
                st.error(text(refusal), icon=":material/error:")
    with right:
        help = "To add to a benchmark that was built or extended here, give its own name."
        name = state.typed("Name of the longer benchmark", "longer", _free_name(target_name), help=help)
        help = "Only where its folders or columns are misread, such as fake=1 or task=1; class=2."
        layout = state.typed("Layout of the new task", "add_layout", help=help)

    def append(progress: Progress) -> Any:
        out = api.place_for_data(name)
        reading = {"layout": layout, "benchmark_layout": target_layout}
        return api.append_data(target, [source], None if str(out) == target else out, progress=progress, **reading)

    of = target, source, name, layout
    if done := work.button("Append", "append", append, of=of, shared=True, type="primary", disabled=not source):
        sentence = f"Added {', '.join(done.added)}. {done.path.name} holds {', '.join(done.tasks)}."
        _select(done.path, sentence, done.skipped, ["view", "add", "add_path", "add_layout", "longer"])


def build_form() -> None:
    st.write("Train generators on your own photos, and get a task for each, as the paper did.")
    left, right = st.columns(2)
    with left:
        reals = state.typed("Folder of real images", "reals")
    with right:
        name = state.typed("Name of the benchmark", "name", "my-benchmark", help="An existing one is added to.")
    options: dict[str, Any] = {"generators": _generators()}
    for column, key in zip(st.columns(3), ("per_class", "seconds", "size"), strict=True):
        with column:
            options[key] = setting_widget(NUMBERS[key], NUMBERS[key].default)
    with st.container(horizontal=True, gap="large"):
        options["crops"] = state.switch("Many crops of each photo", "crops", True)
        help = "By a small CNN's accuracy on each alone."
        options["order"] = state.switch("Easiest task first", "order", True, help=help)

    def build(progress: Progress) -> Any:
        _samples.clear()
        if not reals.strip():
            raise ClofaiError("Give the folder of real images.")
        out = api.place_for_data(name)
        return out, api.build_data(reals, out, progress=progress, on_samples=_samples.__setitem__, **options)

    if st.button("Build", key="start-build", type="primary", disabled=work.busy("build")):
        work.start("build", build, shared=True)
    finished = f"Finished generators' tasks were written: {', '.join(_samples)}."
    stopped = f"Stopped. {finished if _samples else 'No generator had finished, so nothing was written.'}"
    if done := work.watch("build", _show_samples, stopped=stopped):
        out, built = done
        work.forget("build")
        added = ", ".join(f"{task.name} ({task.generator})" for task in built.tasks)
        _select(out, f"Added {added}. {out.name} holds {', '.join(built.holds)}.", built.skipped, ["view"])


def _generators() -> list[str]:
    chosen = state.chosen("generators", "\n".join(Request.generators)).splitlines()
    bound = state.bind("generators", chosen, lambda new: state.choose(generators="\n".join(new)))
    help = "You can also type the hub name or the folder of an unconditional diffusers pipeline."
    st.multiselect("Generators", list(dict.fromkeys([*FAMILIES, *chosen])), accept_new_options=True, help=help, **bound)
    return chosen


def _show_samples() -> None:
    for name, images in list(_samples.items()):
        st.image(contact_sheet(images, 16, 2), text(name))


def _free_name(target: str) -> str:
    taken = {path.name for path in api.kept_data()}
    stem = api.place_for_data(f"{target.partition('-longer')[0][:40]}-longer").name
    return next(name for n in range(1, len(taken) + 2) if (name := stem + f"-{n}" * (n > 1)) not in taken)


def _select(source: Path | str, outcome: str, skipped: Sequence[str] = (), resets: Sequence[str] = ()) -> None:
    st.session_state["data-outcome"] = str(source), outcome, skipped
    _changed(dict.fromkeys(["layout", "task", *resets]) | {"data": source})


def _changed(choices: Mapping[str, object]) -> NoReturn:
    """Draw the page anew, now that the kept benchmarks are not what they were."""
    st.session_state["data-changes"] = st.session_state.get("data-changes", 0) + 1
    state.choose(choices)
    st.rerun()
