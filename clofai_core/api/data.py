"""Checking, building and extending benchmarks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clofai_core.api.results import Result
from clofai_core.generators.request import Request
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import load_data, make_config

if TYPE_CHECKING:
    from numpy import ndarray

    from clofai_core.generators.build import Build


__all__ = ["build_data", "check_data"]


def check_data(source: str | Path, *, progress: Progress = silent, **settings: object) -> Result:
    """Import a benchmark, count its images and check its health. Settings such as `image_size` apply."""
    from clofai_core.data.health import check_health, count_images

    benchmark = load_data(make_config(None, data=source, **settings), progress)
    about = {key: getattr(benchmark, key) for key in ("name", "fingerprint", "size", "fit", "notes", "skipped")}
    return {**about, "tasks": count_images(benchmark), "problems": check_health(benchmark)}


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
    request = Request(**options)
    from clofai_core.generators.build import build_benchmark

    measure = None
    if order:
        from clofai_core.training.isolation import isolated_accuracy

        measure = partial(isolated_accuracy, device=request.device)
    folders = Path(reals).expanduser(), Path(out).expanduser()
    return build_benchmark(*folders, request, isolated_accuracy=measure, progress=progress, on_samples=on_samples)
