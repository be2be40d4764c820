"""Joins benchmarks: the way to add someone else's generator as the next task."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from clofai_core.data import NAMED
from clofai_core.data.benchmark import Benchmark
from clofai_core.data.files import list_files
from clofai_core.data.parquet import append_task
from clofai_core.data.sources import load_benchmark, locate
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress, silent


def append_sources(
    target: str, sources: Sequence[str], out: Path | None = None, progress: Progress = silent
) -> tuple[Benchmark, list[str]]:
    """Add the tasks of `sources`, at the target's image size, to the target or to a copy of it in `out`.

    Returns the result, and the files that could not be read.
    """
    base = load_benchmark(target, progress=progress)
    added = [load_benchmark(s, image_size=base.size, image_fit=base.fit, progress=progress) for s in sources]
    known = {task.fingerprint for task in base.tasks}
    for benchmark in added:
        for task in benchmark.tasks:
            if task.fingerprint in known:
                raise ClofaiError(f"{base.name} already holds the images of {task.name}.")
            known.add(task.fingerprint)
    files = list_files(locate(target))
    in_parquet = any(file.suffix == ".parquet" for file in files)
    if out is None:
        out, files = locate(target), []
        if target in NAMED or not (in_parquet and out.is_dir()):
            raise ClofaiError(f"{target} is not a parquet folder of your own; name a folder for the result.")
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ClofaiError(f"{out} already exists and is not an empty folder.")
    elif not in_parquet:
        added, files = [base, *added], []
    tasks = [(benchmark, task) for benchmark in added for task in benchmark.tasks]
    try:
        for file in files:  # the card, with its credits, comes along
            out.joinpath(*file.parts).parent.mkdir(parents=True, exist_ok=True)
            with file.open() as original, out.joinpath(*file.parts).open("wb") as copy:
                shutil.copyfileobj(original, copy)
        for done, (benchmark, task) in enumerate(tasks):
            progress(f"Writing {task.name}", done / len(tasks))
            append_task(out, task, f"{task.name} of {benchmark.name}", base.fit)
    except OSError as error:
        raise ClofaiError(f"Cannot write to {out} ({error.strerror}); name another folder for the result.") from error
    return load_benchmark(out, progress=progress), [file for benchmark in added for file in benchmark.skipped]
