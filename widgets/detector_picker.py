"""Picking what scores: `ready`, a version or a run."""

from collections.abc import Iterable, Mapping

import streamlit as st

from widgets import state
from widgets.frame import text


def detector_picker(titles: Mapping[str, str], resets: Iterable[str] = ()) -> str:
    """The first of `titles` is the default. The choice follows the user from other pages."""
    state.follow("run", titles.__contains__)
    if (wanted := state.chosen("run")) and wanted not in titles:
        st.warning(f"{text(wanted)} is not available here, so the default detector is shown.")
        state.settle(dict.fromkeys(resets))
    help = "ready ships with the lab, and takes any photo. A run knows only the kind of image that it learned from."
    return state.select("Detector", "run", titles, resets=resets, help=help)
