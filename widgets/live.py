"""Parts of a page that follow work under way.

Drawing takes the CPU from training, in the server and in a browser on the same machine. So all tabs share one
allowance of refreshes, a hidden tab takes none of it, and only a tab in use refreshes every second regardless.
"""

import math
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from clofai_core.runs.queue import serve_queue
from clofai_core.runs.store import active_runs
from widgets.frame import text

REFRESHES_A_SECOND = min(8, max(1, (os.cpu_count() or 1) // 2))
IN_USE_SECONDS = 30  # after the pointer or a key last moved

_due: dict[object, float] = {}  # when each watching tab is expected back
_counting = threading.Lock()


def live(busy: Callable[[], object], draw: Callable[[], object], *, was_busy: bool | None = None) -> None:
    """Draw, again and again while `busy` says so. When that changes, the whole page is drawn anew.

    `was_busy` is what the rest of the page took to be so, if it has asked already.
    """
    was_busy = bool(busy()) if was_busy is None else was_busy

    @st.fragment
    def refresh() -> None:
        if bool(busy()) != was_busy:
            st.rerun()
        draw()
        if was_busy:
            _clock()(key="clock", data={"pause": _pause(), "inUse": IN_USE_SECONDS, "drawn": time.time()})

    refresh()


def queue_line() -> None:
    """How far the queued runs have got, with a way to stop them."""
    if not (busy := active_runs()):
        return
    serve_queue()
    now = next((run for run, state in busy.items() if state.status == "running"), list(busy)[-1])
    bar, button = st.columns([6, 1], vertical_alignment="center")
    count = f"{len(busy)} run{'s' * (len(busy) > 1)} to go"
    bar.progress(busy[now].fraction, text(f"{count} · {now.config.strategy} · {busy[now].message}"))
    if button.button("Stop all", width="stretch"):
        for run in sorted(busy, key=lambda run: busy[run].status):  # the queued first, so that none starts
            run.stop()


def _pause() -> int:
    """Seconds until this tab's next turn."""
    me, now = st.session_state.setdefault("watcher", object()), time.monotonic()
    with _counting:
        for gone in [tab for tab, due in _due.items() if due < now or tab is me]:
            del _due[gone]
        pause = math.ceil((len(_due) + 1) / REFRESHES_A_SECOND)
        _due[me] = now + 1.5 * pause + 2
    return pause


@st.cache_resource(show_spinner=False)
def _clock() -> Any:
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    return st.components.v2.component("clock", js=script, isolate_styles=False)
