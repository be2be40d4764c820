"""The Python interface. The `clofai` command is a thin layer over it, and the dashboard uses the same parts.

Heavy libraries are imported where they are needed, so that listing runs does not wait for torch.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clofai_core.analysis import export as exporting
from clofai_core.analysis.history import overview, overviews
from clofai_core.errors import ClofaiError
from clofai_core.generators.request import Request
from clofai_core.models.catalogue import check_model
from clofai_core.progress import Progress, silent
from clofai_core.runs import bundle
from clofai_core.runs.config import load_data, make_config
from clofai_core.runs.queue import enqueue
from clofai_core.runs.store import Run, create_run, find_run

if TYPE_CHECKING:
    from numpy import ndarray

    from clofai_core.generators.build import Build
    from clofai_core.scoring.inputs import Scorable
    from clofai_core.scoring.scorer import Score

Result = dict[str, Any]


def train(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> Result:
    """Train in this process and store the run. Settings win over the preset, and it over the paper's recipe."""
    config = make_config(preset, **settings)
    load_data(config, progress)  # bad data, a missing device or an unknown model is refused before a run is stored
    from clofai_core.devices import resolve_device
    from clofai_core.training.execution import execute

    resolve_device(config.device)
    check_model(config.model)
    run = create_run(config, name)
    with run.claimed():
        execute(run, progress)
    return overview(run).result()


def submit(preset: str | None = None, *, name: str = "", **settings: object) -> str:
    """Queue a run for a worker process and return its id at once."""
    run = create_run(make_config(preset, **settings), name)
    enqueue(run)
    return run.id


def resume(
    run: str | Run, *, data: str | Path | None = None, tasks: str | None = None, progress: Progress = silent
) -> Result:
    """Go on from the last finished task, to any tasks added since. `data` is where the benchmark is now."""
    run = find_run(run)
    with run.claimed():
        if has_more(run, data, tasks, progress):
            from clofai_core.training.execution import execute

            run.stop_request.unlink(missing_ok=True)
            execute(run, progress)
    return overview(run).result()


def has_more(run: Run, data: str | Path | None = None, tasks: str | None = None, progress: Progress = silent) -> bool:
    """Whether a run, which the caller holds, has anything left to do. Points it at `data` if that fits it."""
    changes = {key: value for key, value in {"data": data, "tasks": tasks}.items() if value is not None}
    config = make_config(None, **run.config.flat() | changes)
    benchmark = load_data(config, progress)
    run.check_unchanged(benchmark)
    if changes:
        run.reconfigure(replace(run.config, data=config.data, tasks=config.tasks))
    seen = overview(run)
    return seen.state.status != "finished" or len(seen.history.stages) < len(benchmark.tasks)


def runs() -> list[Result]:
    """Every stored run, newest first."""
    return [run.result() for run in overviews()]


def result(run: str | Run) -> Result:
    return overview(find_run(run)).result()


def stop(run: str | Run) -> None:
    find_run(run).stop()


def delete(run: str | Run) -> None:
    find_run(run).delete()


def score(run: str | Run, images: "Scorable | Iterable[Scorable]") -> list["Score"]:
    """Score paths (of images, folders or zips), PIL images or uint8 arrays, in order."""
    return list(iter_scores(run, images))


def iter_scores(run: str | Run, images: "Scorable | Iterable[Scorable]") -> Iterator["Score"]:
    """As `score`, one at a time, in flat memory."""
    run = find_run(run)
    from clofai_core.scoring.inputs import expand
    from clofai_core.scoring.scorer import Scorer

    return Scorer(run).score(expand(images))


def sweep(
    preset: str | None = None,
    *,
    grid: Mapping[str, Sequence[object]] | None = None,
    seeds: int = 1,
    ray: str | None = None,
    progress: Progress = silent,
    **settings: object,
) -> list[Result]:
    """Train every combination in `grid` with `seeds` seeds, here or on the Ray cluster at an address.

    Finished runs are reused, unfinished ones resumed, and a run that fails has an `error` in its result.
    """
    from clofai_core.runs.sweeps import gather_runs, plan_sweep, reserved

    members = gather_runs(plan_sweep(preset, settings, grid or {}, seeds), progress)
    if pending := [run for run in members if run.state().status != "finished"]:
        with reserved(pending):
            if ray:
                from clofai_core.training.cluster import run_on_ray

                run_on_ray(pending, ray, progress)
            else:
                from clofai_core.training.execution import execute_all

                execute_all(pending, progress)
    return [overview(run).result() for run in members]


def robustness(run: str | Run, progress: Progress = silent) -> Result:
    """Test a run's latest model under JPEG, rescaling, blur and noise. The report is stored with the run."""
    from clofai_core.training.studies import study_robustness

    return study_robustness(find_run(run), progress)


def diagnose(run: str | Run, progress: Progress = silent) -> Result:
    """Measure where a run's Fisher information lies and what its forgetting is due to."""
    from clofai_core.training.studies import study_forgetting

    return study_forgetting(find_run(run), progress)


def export(run: str | Run, kind: str) -> bytes:
    """A run as csv, latex, figures, html, tensorboard, model, run or command."""
    return exporting.export(find_run(run), kind)


def import_run(file: str | Path) -> str:
    """Add a run that was exported whole, and return its id here."""
    if not Path(file).is_file():
        raise ClofaiError(f"There is no file {file}.")
    return bundle.import_run(Path(file), Path(file).name).id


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
