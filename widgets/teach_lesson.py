"""The two ways to make a version. Either shows its proof first, and keeps nothing until it is asked to."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import streamlit as st

from clofai_core import api
from clofai_core.progress import Progress
from widgets import state, teach_proof, work
from widgets.frame import counted, text
from widgets.teach_images import empty_box, fakes_and_reals, image_box
from widgets.teach_inbox import forget_marked, marked

if TYPE_CHECKING:
    from clofai_core.teaching.draft import Draft


def lesson(detector: str) -> None:
    st.write(
        "Give about 20 images of a generator that it misses, or reals of your own that it accuses, or both. You will "
        "see what that fixes and what it costs before anything is kept. The detector itself is never changed."
    )
    sent, pin = marked(), False
    fakes, reals = fakes_and_reals(marked=sent)
    if counts := [counted(len(items), label) for label, items in sent.items() if items]:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(f"{' and '.join(counts)} that you marked on Score will be taught too.")
            pin = st.checkbox("Pin them", True, help="On keeping, so that every later version is rechecked on them.")
            st.button("Leave them out", icon=":material/close:", on_click=forget_marked)
    name = state.typed("Name", "name", placeholder="Such as the generator's", width=400)

    def draft(progress: Progress) -> "Draft":
        return api.draft_lesson(detector, fakes.images(), reals.images(), name, progress=progress)

    if _proposed("Teach and show the proof", "lesson", draft, (detector, fakes.identity, reals.identity, name)):
        if pin:
            api.pin(sent["fake"], sent["real"])
        forget_marked()
        _move_on("lesson", ["fakes", "reals"])


def threshold(detector: str) -> None:
    st.write(
        "Give reals like those that you will score, and the share of them that may be called fake. The threshold is "
        "set from them, as a new version. It takes 99 reals to tell 1%, and about 600 to be sure of it."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        reals = image_box("Your reals", "own")
    with right:
        fakes = image_box("Fakes to measure the cost on (optional)", "against")
    accuse = state.typed("Accuse at most", "accuse", "1%", width=200)

    def draft(progress: Progress) -> "Draft":
        return api.draft_threshold(detector, reals.images(), accuse, fakes.images(), progress=progress)

    if _proposed("Set it and show the cost", "threshold", draft, (detector, fakes.identity, reals.identity, accuse)):
        _move_on("threshold", ["own", "against"])


def _proposed(label: str, name: str, make: Callable[[Progress], "Draft"], inputs: object) -> bool:
    """Whether the draft has just been kept. One is shown only for the inputs and the pins that it was made with."""
    session, key = st.session_state, f"draft:{name}"
    of = inputs, api.pins()
    made_of, draft = session.get(key, (None, None))
    kind = "secondary" if made_of == of else "primary"
    with st.container():
        if made := work.button(label, name, lambda progress: (of, make(progress)), of=of, type=kind):
            session[key] = made
            st.rerun()
    if made_of != of or work.busy(name):
        return False
    with st.container(border=True):
        st.subheader(f"{text(draft.proof.summary)}: not kept yet", anchor=False)
        teach_proof.findings(draft.proof)
        with st.container(horizontal=True):
            keep = st.button("Keep this version", type="primary", icon=":material/save:", key=f"keep-{name}")
            st.button("Discard", icon=":material/close:", on_click=session.pop, args=[key, None], key=f"drop-{name}")
        if keep:
            draft.keep()
        teach_proof.tables(draft.proof)
    return bool(draft.kept)


def _move_on(name: str, boxes: list[str]) -> None:
    _, draft = st.session_state.pop(f"draft:{name}")
    for box in boxes:
        empty_box(box)
    st.session_state["teach-done"] = f"Kept as {draft.kept}. The detector that it came from is as it was."
    state.choose(dict.fromkeys([*boxes, "name"]), run=draft.kept, view="versions")
    st.rerun()
