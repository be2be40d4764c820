"""Files that are either whole or absent, whenever the process dies."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from clofai_core.errors import ClofaiError

Result = TypeVar("Result")


def patiently(action: Callable[..., Result], *arguments: object) -> Result:
    """Windows denies a rename while a reader has the file open, and a read during the rename. Neither lasts."""
    for pause in (0.001, 0.005, 0.02, 0.1, 0.4):
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(pause)
    return action(*arguments)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        patiently(draft.replace, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def creating(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """As `replacing`, for a path that a user chose: its folder is made, and what is there already is left alone."""

    def check_free() -> None:
        if path.exists() and not path.is_file():
            raise ClofaiError(f"{path} is not an ordinary file; name another place.")
        if os.path.lexists(path) and not replace:
            raise ClofaiError(f"{path} already exists; name another file, or add --force to replace it.")

    check_free()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            yield draft
            check_free()
    except OSError as error:
        cause = "a file has the name of its folder" if isinstance(error, FileExistsError) else error.strerror
        raise ClofaiError(f"Cannot write {path}: {cause}.") from error


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1), encoding="utf-8")
