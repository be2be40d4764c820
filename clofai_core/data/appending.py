"""Joins benchmarks: the way to add someone else's generator as the next task."""

from collections.abc import Sequence
from pathlib import Path

from clofai_core.data.benchmark import Benchmark
from clofai_core.data.files import list_files
from clofai_core.data.parquet import append_task
from clofai_core.data.sources import load_benchmark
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
    if out is None:
        out = Path(target).expanduser()
        if target in ("demo", "clofai") or not out.is_dir() or all(f.suffix != ".parquet" for f in list_files(out)):
            raise ClofaiError(f"{target} is not a parquet folder of your own; name a folder for the result.")
    elif out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ClofaiError(f"{out} already exists and is not an empty folder.")
    else:
        added.insert(0, base)
    tasks = [(benchmark, task) for benchmark in added for task in benchmark.tasks]
    try:
        for done, (benchmark, task) in enumerate(tasks):
            progress(f"Writing {task.name}", done / len(tasks))
            append_task(out, task, f"{task.name} of {benchmark.name}", base.fit)
    except OSError as error:
        raise ClofaiError(f"Cannot write to {out} ({error.strerror}); name another folder for the result.") from error
    return load_benchmark(out, progress=progress), [file for benchmark in added for file in benchmark.skipped]
