"""Lets a long computation be stopped from deep inside, without handing a callback through every function."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from clofai_core.progress import Progress, silent

_listener: ContextVar[Progress] = ContextVar("listener", default=silent)
ASIDE_SECONDS = 3


def beat(what: str = "", fraction: float = 0) -> None:
    """Call it at least once a second, with `what` if there is something to tell. The listener may raise to stop."""
    _listener.get()(what, fraction)


@contextmanager
def reporting(progress: Progress, what: str = "Working") -> Iterator[Progress]:
    """Passes the beats of this thread's work on to `progress`, and yields the way to say where that work is.

    A bare beat repeats the last report. A slow part that names itself, such as a download, is shown while it lasts.
    """
    status, aside, named = (what, 0.0), ("", 0.0), -math.inf

    def report(what: str, fraction: float) -> None:
        nonlocal status, named
        status, named = (what, fraction), -math.inf
        progress(*status)

    def hear(what: str, fraction: float) -> None:
        nonlocal aside, named
        if what:
            aside, named = (what, fraction), time.monotonic()
        progress(*(aside if time.monotonic() - named < ASIDE_SECONDS else status))

    token = _listener.set(hear)
    try:
        yield report
    finally:
        _listener.reset(token)
