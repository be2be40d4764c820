"""Which runs a sweep consists of. A sweep has no state of its own: it is found again from its settings."""

import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product

from filelock import FileLock

from clofai_core.errors import ClofaiError
from clofai_core.jobs.admission import Admitted, admit
from clofai_core.jobs.queue import enqueue
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import Config, make_config
from clofai_core.runs.locks import lock_path
from clofai_core.runs.store import RESUMABLE, Run, create_run, list_runs

MAX_RUNS = 2000


def plan_sweep(
    preset: str | None, settings: Mapping[str, object], grid: Mapping[str, Sequence[object]], seeds: int
) -> list[Config]:
    """Seed by seed, so that neighbours share their first task and every point gets a first value early."""
    if seeds < 1:
        raise ClofaiError(f"seeds must be 1 or more, not {seeds}.")
    for key, values in grid.items():
        if isinstance(values, str) or not len(values):
            raise ClofaiError(f"The grid needs a list of values for {key}.")
    if (count := seeds * math.prod(map(len, grid.values()))) > MAX_RUNS:
        raise ClofaiError(f"This sweep has {count:,} runs, past the limit of {MAX_RUNS:,}.")
    points = [
        make_config(preset, **{**settings, **dict(zip(grid, values, strict=True))})
        for values in product(*grid.values())
    ]
    configs = [replace(point, seed=point.seed + offset) for offset in range(seeds) for point in points]
    return list({_identity(config): config for config in configs}.values())


def stored_runs(members: Sequence[Admitted]) -> list[Run | None]:
    """For each member, the stored run with its settings and its data's content, if there is one."""
    wanted = {_identity(member.config): member.benchmark.fingerprint for member in members}
    found: dict[object, Run] = {}
    for run in list_runs():
        with suppress(ClofaiError):
            key = _identity(run.config)
            fits = key in wanted and run.data().get("fingerprint", wanted[key]) == wanted[key]
            if fits and (key not in found or run.state().status == "finished"):
                run.events()  # a damaged run is passed over
                found[key] = run
    return [found.get(_identity(member.config)) for member in members]


def gather_runs(members: Sequence[Admitted]) -> list[Run]:
    """For each member, its stored run or else a new one."""
    with FileLock(lock_path("sweep")):
        return [run or create_run(member.config) for member, run in zip(members, stored_runs(members), strict=True)]


@contextmanager
def reserved(runs: Sequence[Run]) -> Iterator[None]:
    """Show runs as queued while this process works through them, and as interrupted if it dies."""
    holder = f"sweep{secrets.token_hex(4)}"
    with FileLock(lock_path(holder)):
        for run in runs:
            if run.state().status in RESUMABLE:
                with suppress(ClofaiError), run.claimed():
                    run.stop_request.unlink(missing_ok=True)
                    run.set_state("queued", "Waiting its turn in a sweep", holder=holder)
        yield
    with suppress(OSError):
        lock_path(holder).unlink()


def queue_missing(configs: Sequence[Config], progress: Progress = silent) -> list[Run]:
    runs = gather_runs(admit(configs, progress))
    for run in runs:
        if run.state().status in RESUMABLE:
            with suppress(ClofaiError):  # another tab was quicker
                enqueue(run)
    return runs


def _identity(config: Config) -> tuple[object, ...]:
    return tuple(sorted(replace(config, device="", cuda_graphs=False).flat().items()))
