"""Training: one run, a queued run, or a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from clofai_core.analysis.history import overview
from clofai_core.api.results import Result
from clofai_core.detector.catalogue import check_model
from clofai_core.jobs.queue import enqueue
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import load_data, make_config
from clofai_core.runs.store import Run, create_run, find_run

__all__ = ["has_more", "resume", "submit", "sweep", "train"]


def train(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> Result:
    """Train in this process and store the run. Settings win over the preset, and it over the paper's recipe."""
    config = make_config(preset, **settings)
    load_data(config, progress)  # bad data, a missing device or an unknown model is refused before a run is stored
    from clofai_core.devices import resolve_device
    from clofai_core.jobs.execution import execute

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
            from clofai_core.jobs.execution import execute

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
    from clofai_core.jobs.sweeps import gather_runs, plan_sweep, reserved

    members = gather_runs(plan_sweep(preset, settings, grid or {}, seeds), progress)
    if pending := [run for run in members if run.state().status != "finished"]:
        with reserved(pending):
            if ray:
                from clofai_core.jobs.cluster import run_on_ray

                run_on_ray(pending, ray, progress)
            else:
                from clofai_core.jobs.execution import execute_all

                execute_all(pending, progress)
    return [overview(run).result() for run in members]
