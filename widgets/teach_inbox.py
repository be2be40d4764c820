"""Images that the Score page hands to the Teach page. They wait in the tab's session."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import streamlit as st

if TYPE_CHECKING:
    from clofai_core.scoring.inputs import Item

Marked = dict[str, list["Item"]]  # under "fake" and "real", by their true label


def send_to_teach(model_id: str, *, fakes: Sequence["Item"] = (), reals: Sequence["Item"] = ()) -> None:
    """Open the Teach page on that detector, with these images in its lesson."""
    st.session_state["marked"] = {"fake": list(fakes), "real": list(reals)}
    st.switch_page("pages/teach.py", query_params={"run": model_id})


def marked() -> Marked:
    return st.session_state.get("marked", {"fake": [], "real": []})


def forget_marked() -> None:
    st.session_state.pop("marked", None)
