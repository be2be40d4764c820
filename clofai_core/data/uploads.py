"""Benchmarks that were uploaded or built on the dashboard. They live in the home, apart from downloads."""

import shutil
from itertools import count
from pathlib import Path
from typing import IO

from clofai_core.atomic import replacing
from clofai_core.data.kept import own_benchmark
from clofai_core.data.sources import load_benchmark
from clofai_core.progress import Progress


def store_upload(content: IO[bytes], name: str, progress: Progress) -> Path:
    """Keep a zip under a name that no other has, if it holds a benchmark."""
    place = own_benchmark(Path(name).stem)
    names = (f"{place.name}{f'-{number}' * (number > 1)}.zip" for number in count(1))
    path = next(path for path in map(place.with_name, names) if not path.exists())
    content.seek(0)
    with replacing(path) as draft, draft.open("wb") as file:
        shutil.copyfileobj(content, file)
    try:
        load_benchmark(path, progress=progress)
    except BaseException:
        path.unlink()
        raise
    return path
