"""Opening, checking, building, extending and removing benchmarks."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from clofai_core.api.results import Result
from clofai_core.data.kept import kept_benchmarks, lasting_name, own_benchmark
from clofai_core.generators.request import Request
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import SETTINGS, load_data, make_config
from clofai_core.settings import parse_path

if TYPE_CHECKING:
    from numpy import ndarray

    from clofai_core.data.appending import Appended
    from clofai_core.data.benchmark import Benchmark
    from clofai_core.data.reading import Survey
    from clofai_core.generators.build import Build


__all__ = [
    "append_data",
    "build_data",
    "check_data",
    "clear_data",
    "data_problems",
    "delete_data",
    "download_data",
    "is_downloaded",
    "kept_data",
    "open_data",
    "place_for_data",
    "survey_data",
    "upload_data",
]


def open_data(source: str | Path, *, progress: Progress = silent, **settings: object) -> "Benchmark":
    """A benchmark as training would see it. Settings such as `image_size` and `layout` apply."""
    return load_data(make_config(None, data=lasting_name(source), **settings), progress)


def survey_data(source: str | Path, layout: str = "", progress: Progress = silent) -> "Survey":
    """The folder levels or columns of a source, what was taken as its classes, and why it is refused if it is."""
    from clofai_core.data.sources import open_image_set

    return open_image_set(source, layout=layout, progress=progress).survey(progress)


def check_data(source: str | Path, *, progress: Progress = silent, **settings: object) -> Result:
    """Import a benchmark, say how it was read, count its images and check its health."""
    from clofai_core.data.health import all_clear, count_images
    from clofai_core.data.shortcuts import shortcut

    benchmark = open_data(source, progress=progress, **settings)
    keys = "name", "fingerprint", "size", "fit", "reading", "notes", "skipped"
    return {
        **{key: getattr(benchmark, key) for key in keys},
        "tasks": count_images(benchmark),
        "problems": (problems := data_problems(benchmark, progress)),
        "all_clear": "" if problems else all_clear(benchmark),
        "shortcut": asdict(shortcut(benchmark)),
    }


def data_problems(benchmark: "Benchmark", progress: Progress = silent) -> list[str]:
    """A sentence for each thing in an opened benchmark that would mislead a detector or its evaluation."""
    from clofai_core.data.health import check_health
    from clofai_core.data.shortcuts import shortcut

    progress("Checking the images", 0)
    return [*filter(None, [shortcut(benchmark).warning]), *check_health(benchmark)]


def build_data(
    reals: str | Path,
    out: str | Path,
    *,
    order: bool = False,
    progress: Progress = silent,
    on_samples: "Callable[[str, ndarray], None] | None" = None,
    **options: Any,
) -> "Build":
    """Train generators on a folder of real images, and write a task for each. Options are those of `Request`."""
    request, folders = Request.parse(**options), (parse_path(reals), parse_path(out))
    from clofai_core.generators.build import build_benchmark

    measure = None
    if order:
        from clofai_core.training.isolation import isolated_accuracy

        measure = partial(isolated_accuracy, device=request.device)
    return build_benchmark(*folders, request, isolated_accuracy=measure, progress=progress, on_samples=on_samples)


def append_data(
    benchmark: str | Path,
    sources: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    *,
    layout: str = "",
    benchmark_layout: str = "",
    split_seed: int | str = 0,
    progress: Progress = silent,
) -> "Appended":
    """Add the tasks of `sources`, read with `layout`, after those of a benchmark, or to a copy of it in `out`."""
    from clofai_core.data.appending import append_sources

    return append_sources(
        benchmark,
        [sources] if isinstance(sources, str | Path) else sources,
        None if out is None else parse_path(out),
        progress,
        layout=layout,
        target_layout=benchmark_layout,
        split_seed=int(SETTINGS["split_seed"].parse(split_seed)),
    )


def kept_data() -> list[Path]:
    """The benchmarks in the home. Each can be given as data by its name alone."""
    return kept_benchmarks()


def place_for_data(name: str) -> Path:
    """Where to build or append a benchmark so that the home keeps it under this name."""
    return own_benchmark(name)


def upload_data(content: IO[bytes], name: str) -> Path:
    """Keep an archive or a parquet file in the home, under its file name or one like it that is free."""
    from clofai_core.data.uploads import store_upload

    return store_upload(content, name)


def delete_data(name: str) -> None:
    """Remove the benchmark that the home keeps under exactly this name. Runs on it stay, but cannot be resumed."""
    from clofai_core.data.uploads import remove_kept

    remove_kept(name)


def download_data(progress: Progress = silent, source: str = "clofai") -> Path:
    """Fetch the published dataset, or `hf:OWNER/NAME`, unless it is here already."""
    from clofai_core.data.sources import locate

    return locate(source, progress)


def is_downloaded(source: str = "clofai") -> bool:
    """Whether a source can be opened without a download."""
    from clofai_core.data import hub, published

    name = lasting_name(source)
    return published.is_downloaded() if name == "clofai" else not name.startswith("hf:") or hub.is_here(name)


def clear_data() -> None:
    """Remove downloads, decoded images and cached features. Runs and your own benchmarks stay."""
    from clofai_core.data.sources import clear_downloads

    clear_downloads()
