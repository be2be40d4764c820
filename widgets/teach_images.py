"""Where images of one class are given on the Teach page: uploaded, as a path, or sent from Score."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st

from clofai_core.data.files import File
from clofai_core.errors import ClofaiError
from clofai_core.settings import parse_path
from widgets import state
from widgets.frame import counted
from widgets.teach_inbox import Marked

if TYPE_CHECKING:
    from clofai_core.scoring.inputs import Item, Scorable


@dataclass(frozen=True)
class Given:
    uploads: dict[str, File]
    path: str
    marked: list["Item"]

    @property
    def identity(self) -> object:
        return tuple(self.uploads), self.path, tuple(map(id, self.marked))

    def images(self) -> list["Scorable"]:
        if self.path.strip() and not parse_path(self.path).exists():
            raise ClofaiError(f"There is no file or folder {parse_path(self.path)}.")
        return [*self.marked, *self.uploads.values(), *([parse_path(self.path)] if self.path.strip() else [])]


def image_box(label: str, name: str, marked: list["Item"] | None = None) -> Given:
    """Uploads are held apart from the box, which forgets them when it is not drawn."""
    session = st.session_state
    key = f"{name}-box-{session.get(f'{name}-boxes', 0)}"

    def take() -> None:
        session[f"{name}-files"] = {file.file_id: File.in_memory(file.name, file.getvalue()) for file in session[key]}

    shown = st.file_uploader(
        label, accept_multiple_files=True, key=key, on_change=take, help="Images, or zips of them."
    )
    uploads = session.get(f"{name}-files", {})
    if uploads and not shown:
        clear = f"Clear {counted(len(uploads), 'earlier upload')}"
        st.button(clear, key=f"{name}-clear", icon=":material/close:", on_click=empty_box, args=[name])
    path = state.typed(f"{label}: or a folder on this computer", name, placeholder="~/Pictures/new")
    return Given(uploads, path, marked or [])


def fakes_and_reals(prefix: str = "", marked: Marked | None = None) -> tuple[Given, Given]:
    """Two boxes side by side, named `prefix` and then fakes or reals."""
    sent, (left, right) = marked or {}, st.columns(2, gap="medium")
    with left:
        fakes = image_box("Fakes", f"{prefix}fakes", sent.get("fake"))
    with right:
        return fakes, image_box("Reals", f"{prefix}reals", sent.get("real"))


def empty_box(name: str) -> None:
    session = st.session_state
    session[f"{name}-files"], session[f"{name}-boxes"] = {}, session.get(f"{name}-boxes", 0) + 1
