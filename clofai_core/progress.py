"""How long jobs tell a page or a terminal where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the fraction of it that is finished."""


class Stopped(BaseException):
    """Raised by a progress report to end the job. Not an Exception, so that no handler of errors takes it for one."""


def silent(what: str, fraction: float) -> None:
    """Report to no one."""
