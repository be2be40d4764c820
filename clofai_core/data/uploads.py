"""Puts an uploaded dataset among the kept benchmarks, and takes any of them away again."""

import os
import shutil
import uuid
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from clofai_core.atomic import patiently
from clofai_core.data.files import ARCHIVE, list_files
from clofai_core.data.images import SUFFIXES
from clofai_core.data.kept import kept_benchmarks, own_benchmark
from clofai_core.data.view_cache import remove_views
from clofai_core.data.writing import LOCK
from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder


def store_upload(content: IO[bytes], name: str) -> Path:
    """Keep a file under a name that no other has. One whose layout needs a correction is kept too."""
    archive = ARCHIVE.search(name)
    if not (ending := archive[0] if archive else name[-8:] * name.lower().endswith(".parquet")):
        raise ClofaiError(f"{name} is not a zip, a tar archive or a parquet file.")
    place, ending = own_benchmark(name.removesuffix(ending)), ending.lower()
    drafts = place.with_name(f".{uuid.uuid4().hex}")
    drafts.mkdir()
    try:
        content.seek(0)
        with (draft := drafts / f"{place.name}{ending}").open("wb") as file:
            shutil.copyfileobj(content, file)
        if not any(file.suffix in (*SUFFIXES, ".parquet") or ARCHIVE.search(file.name) for file in list_files(draft)):
            raise ClofaiError(f"{name} holds neither images nor parquet files.")
        names = (f"{place.name}{f'-{number}' * (number > 1)}{ending}" for number in count(1))
        with FileLock(home_folder("locks") / "uploads"):
            return draft.rename(next(path for path in map(place.with_name, names) if not path.exists()))
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def remove_kept(name: str) -> None:
    """Remove a kept benchmark and its decoded images. Of a link, only the link goes."""
    if not (path := next((path for path in kept_benchmarks() if path.name == name), None)):
        raise ClofaiError(f"The home keeps no benchmark called {name}.")
    remove_views(path.resolve())
    if path.is_symlink() or path.is_file():
        path.unlink()
        return
    try:  # Windows cannot rename a folder that has a file open, and so refuses by itself
        with FileLock(path / LOCK, timeout=0) if os.name != "nt" else nullcontext():
            gone = patiently(path.rename, path.with_name(f".{uuid.uuid4().hex}"))  # whole or absent
    except (Timeout, PermissionError) as error:
        raise ClofaiError(f"{name} is in use; wait for its build or append to end, or stop it.") from error
    shutil.rmtree(gone, ignore_errors=True)
