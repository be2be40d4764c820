"""Training: one run or a sweep, in this process or queued for a worker."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from clofai_core.api.results import Result, result
from clofai_core.data.shortcuts import Shortcut, shortcut
from clofai_core.errors import ClofaiWarning
from clofai_core.jobs import queue, sweeps
from clofai_core.jobs.admission import admit
from clofai_core.jobs.queue import serve_queue
from clofai_core.jobs.resuming import ready_to_resume
from clofai_core.jobs.sweeps import Grid
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import Config, make_config
from clofai_core.runs.store import Run, find_run

__all__ = [
    "find_sweep",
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

OnStart = Callable[[list[str]], object] | None
"""Called with the ids of the runs before they train, so that they can be found if the call fails or is stopped."""


def train(
    preset: str | None = None,
    *,
    name: str = "",
    progress: Progress = silent,
    on_start: OnStart = None,
    **settings: object,
) -> Result:
    """Train in this process and store the run. Settings win over the preset, and it over the paper's recipe."""
    (admitted,) = admit([make_config(preset, **settings)], progress, trainer="here")
    _warn_of([admitted.shortcut])
    from clofai_core.jobs.execution import execute

    run = admitted.store(name)
    with run.claimed():
        if on_start:
            on_start([run.id])
        execute(run, progress, benchmark=admitted.benchmark)
    return result(run)


def submit(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> str:
    """Check the settings and the data, queue a run for a worker process, and return its id."""
    (admitted,) = admit([make_config(preset, **settings)], progress)
    _warn_of([admitted.shortcut])
    run = admitted.store(name)
    queue.enqueue(run)
    return run.id


def start(preset: str | None = None, *, name: str = "", progress: Progress = silent, **settings: object) -> str:
    """As `submit`, but if a run just like it is queued or running, return that one: a double click starts one run."""
    (admitted,) = admit([make_config(preset, **settings)], progress)
    return queue.queue_once(admitted, name).id


def keep_warm(device: str = "auto") -> None:
    """Have a worker load torch now, so that the next queued run starts at once."""
    queue.ensure_worker(device)


def resume(
    run: str | Run,
    *,
    data: str | Path | None = None,
    tasks: str | None = None,
    device: str | None = None,
    all_tasks: bool = False,
    edited: bool = False,
    progress: Progress = silent,
    on_start: OnStart = None,
) -> Result:
    """Go on from the last finished task, to any tasks added since.

    `data` is where the benchmark is now, and `tasks` a longer order. With `all_tasks`, the tasks that the run's
    order left out are learned too. `edited` lets it go on with a strategy whose file has been edited.
    """
    run, changes = find_run(run), {"data": data, "tasks": tasks, "device": device}
    with run.claimed():
        if ready_to_resume(run, changes, progress, all_tasks=all_tasks, edited=edited, trainer="here"):
            from clofai_core.jobs.execution import execute

            benchmark = run.load_data(progress)
            _warn_of([shortcut(benchmark)])
            run.stop_request.unlink(missing_ok=True)
            if on_start:
                on_start([run.id])
            execute(run, progress, benchmark=benchmark)
    return result(run)


def submit_resume(
    run: str | Run,
    *,
    data: str | Path | None = None,
    tasks: str | None = None,
    device: str | None = None,
    all_tasks: bool = False,
    edited: bool = False,
    progress: Progress = silent,
) -> bool:
    """As `resume`, queued for a worker. False if the run has nothing left to learn."""
    run, changes = find_run(run), {"data": data, "tasks": tasks, "device": device}
    with run.claimed():
        more = ready_to_resume(run, changes, progress, all_tasks=all_tasks, edited=edited, trainer="worker")
    if more:
        queue.enqueue(run)
    return more


def plan_sweep(
    preset: str | None = None, *, grid: Grid | None = None, seeds: int = 1, **settings: object
) -> list[Config]:
    """The settings of each run of a sweep, in the order of training. It loads and stores nothing.

    A setting's values in `grid` are a list, or a text such as `16, 256`.
    """
    return sweeps.plan_sweep(preset, settings, grid or {}, seeds)


def find_sweep(plan: Sequence[Config], progress: Progress = silent) -> list[str | None]:
    """For each run of a plan, the id of the stored run that a sweep would reuse or resume, or None."""
    return [run.id if run else None for run in sweeps.stored_runs(admit(plan, progress), progress)]


def submit_sweep(plan: Sequence[Config], progress: Progress = silent) -> list[str]:
    """Queue the runs of a plan that are not finished yet, and return the id of each run of the plan."""
    return [run.id for run in sweeps.gather_runs(admit(plan, progress), queue.enqueue, progress)]


def sweep(
    preset: str | None = None,
    *,
    grid: Grid | None = None,
    seeds: int = 1,
    ray: str | None = None,
    progress: Progress = silent,
    on_start: OnStart = None,
    **settings: object,
) -> list[Result]:
    """Train every combination in `grid` with `seeds` seeds, here or on the Ray cluster at an address.

    Finished runs are reused, unfinished ones resumed, and a run that fails has an `error` in its result.
    """
    plan = plan_sweep(preset, grid=grid, seeds=seeds, **settings)
    members = admit(plan, progress, trainer="ray" if ray else "here")
    _warn_of(member.shortcut for member in members)
    with ExitStack() as stack:
        train_all: Callable[[Sequence[Run], Progress], None] = _train_here
        if ray and not all(run and run.state().status == "finished" for run in sweeps.stored_runs(members, progress)):
            from clofai_core.jobs.cluster import joined

            train_all = stack.enter_context(joined(ray))
        runs = sweeps.gather_runs(members, stack.enter_context(sweeps.waiting_room()), progress)
        if on_start:
            on_start([run.id for run in runs])
        if pending := [run for run in dict.fromkeys(runs) if run.state().status != "finished"]:
            train_all(pending, progress)
    return [result(run) for run in runs]


def _warn_of(shortcuts: Iterable[Shortcut]) -> None:
    """Tell the caller where the files' format or size gives the label away."""
    for warning in dict.fromkeys(each.warning for each in shortcuts if each.warning):
        warnings.warn(warning, ClofaiWarning, stacklevel=3)


def _train_here(runs: Sequence[Run], progress: Progress) -> None:
    from clofai_core.jobs.execution import execute_all

    execute_all(runs, progress)
