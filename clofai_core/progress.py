"""How long jobs tell a page or a terminal where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with what is being done and the fraction of it that is finished."""


def silent(what: str, fraction: float) -> None:
    """Report to no one."""
