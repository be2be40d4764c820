"""Training: one run or a sweep, in this process or queued for a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from clofai_core.analysis.history import overview
from clofai_core.api.results import Result
from clofai_core.jobs import queue, sweeps
from clofai_core.jobs.admission import admit
from clofai_core.jobs.queue import serve_queue
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import Config, load_data, make_config
from clofai_core.runs.store import Run, create_run, find_run

__all__ = [
    "find_sweep",
    "has_more",
    "keep_warm",
    "plan_sweep",
    "resume",
    "serve_queue",
    "start",
    "submit",
    "submit_resume",
    "submit_sweep",
    "sweep",
    "train",
]

Grid = Mapping[str, Sequence[object]]


def train(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> Result:
    """Train in this process and store the run. Settings win over the preset, and it over the paper's recipe."""
    (admitted,) = admit([make_config(preset, **settings)], progress, trainer="here")
    from clofai_core.jobs.execution import execute

    run = create_run(admitted.config, name)
    with run.claimed():
        execute(run, progress)
    return overview(run).result()


def submit(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> str:
    """Check the settings and the data, queue a run for a worker process, and return its id."""
    (admitted,) = admit([make_config(preset, **settings)], progress)
    run = create_run(admitted.config, name)
    queue.enqueue(run)
    return run.id


def start(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> str:
    """As `submit`, but if a run just like it is queued or running, return that one: a double click starts one run."""
    (admitted,) = admit([make_config(preset, **settings)], progress)
    return queue.start_once(admitted.config, name).id


def keep_warm(device: str = "auto") -> None:
    """Have a worker load torch now, so that the next queued run starts at once."""
    queue.ensure_worker(device)


def resume(
    run: str | Run,
    *,
    data: str | Path | None = None,
    tasks: str | None = None,
    all_tasks: bool = False,
    progress: Progress = silent,
) -> Result:
    """Go on from the last finished task, to any tasks added since.

    `data` is where the benchmark is now, and `tasks` a longer order. With `all_tasks`, the tasks that the run's
    order left out are learned too.
    """
    run = find_run(run)
    with run.claimed():
        if has_more(run, data, tasks, progress, all_tasks):
            from clofai_core.jobs.execution import execute

            run.stop_request.unlink(missing_ok=True)
            execute(run, progress)
    return overview(run).result()


def submit_resume(
    run: str | Run,
    *,
    data: str | Path | None = None,
    tasks: str | None = None,
    all_tasks: bool = False,
    progress: Progress = silent,
) -> bool:
    """As `resume`, queued for a worker. False if the run has nothing left to learn."""
    run = find_run(run)
    with run.claimed():
        more = has_more(run, data, tasks, progress, all_tasks)
    if more:
        queue.enqueue(run)
    return more


def has_more(
    run: Run,
    data: str | Path | None = None,
    tasks: str | None = None,
    progress: Progress = silent,
    all_tasks: bool = False,
) -> bool:
    """Whether a run, which the caller holds, has anything left to do. Points it at `data` if that fits it."""
    changes = {key: value for key, value in {"data": data, "tasks": tasks}.items() if value is not None}
    config = make_config(None, **run.config.flat() | changes)
    if all_tasks and config.tasks:
        names = [task.name for each in (config.tasks, "") for task in load_data(replace(config, tasks=each)).tasks]
        config = replace(config, tasks=",".join(dict.fromkeys(names)))
    benchmark = load_data(config, progress)
    run.check_unchanged(benchmark)
    run.reconfigure(replace(run.config, data=config.data, tasks=config.tasks))
    seen = overview(run)
    return seen.state.status != "finished" or len(seen.history.stages) < len(benchmark.tasks)


def plan_sweep(
    preset: str | None = None, *, grid: Grid | None = None, seeds: int = 1, **settings: object
) -> list[Config]:
    """The settings of each run of a sweep, in the order of training. It loads and stores nothing."""
    return sweeps.plan_sweep(preset, settings, grid or {}, seeds)


def find_sweep(plan: Sequence[Config], progress: Progress = silent) -> list[str | None]:
    """For each run of a plan, the id of the stored run that a sweep would reuse or resume, or None."""
    return [run and run.id for run in sweeps.stored_runs(admit(plan, progress))]


def submit_sweep(plan: Sequence[Config], progress: Progress = silent) -> list[str]:
    """Queue the runs of a plan that are not finished yet, and return the id of each run of the plan."""
    return [run.id for run in sweeps.queue_missing(plan, progress)]


def sweep(
    preset: str | None = None,
    *,
    grid: Grid | None = None,
    seeds: int = 1,
    ray: str | None = None,
    progress: Progress = silent,
    **settings: object,
) -> list[Result]:
    """Train every combination in `grid` with `seeds` seeds, here or on the Ray cluster at an address.

    Finished runs are reused, unfinished ones resumed, and a run that fails has an `error` in its result.
    """
    plan = plan_sweep(preset, grid=grid, seeds=seeds, **settings)
    members = sweeps.gather_runs(admit(plan, progress, trainer="ray" if ray else "here"))
    if pending := [run for run in members if run.state().status != "finished"]:
        with sweeps.reserved(pending):
            if ray:
                from clofai_core.jobs.cluster import run_on_ray

                run_on_ray(pending, ray, progress)
            else:
                from clofai_core.jobs.execution import execute_all

                execute_all(pending, progress)
    return [overview(run).result() for run in members]
