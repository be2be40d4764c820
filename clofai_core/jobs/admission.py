"""Refuses settings that cannot be trained, before a run is stored. Every way of making a run comes through here.

`python -m clofai_core.jobs.admission DEVICE MODEL` checks those two for a process that has no torch.
"""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from clofai_core.data.benchmark import Benchmark
from clofai_core.data.shortcuts import Shortcut, shortcut
from clofai_core.detector.catalogue import MODELS
from clofai_core.errors import ClofaiError
from clofai_core.home import child_environment
from clofai_core.progress import Progress, silent
from clofai_core.runs.config import Config, load_data, resolved
from clofai_core.runs.origin import Origin, origin_of, store_origin
from clofai_core.runs.store import Run, create_run
from clofai_core.strategies.fingerprints import code_of

DATA_SETTINGS = ("data", "tasks", "layout", "image_size", "image_fit")  # what loading turns into content
REFUSED = 3  # the exit status of a check whose last line of output is the cause
_accepted: set[tuple[str, str]] = set()  # devices and models that another process has checked


@dataclass(frozen=True)
class Admitted:
    """Settings that can be trained, and the data that they stand for."""

    config: Config
    benchmark: Benchmark
    shortcut: Shortcut
    left_out: dict[str, str]  # see Origin

    def store(self, name: str = "") -> Run:
        run = create_run(self.config, name)
        store_origin(run, Origin(code_of(self.config.strategy), left_out=self.left_out))
        return run

    def adopt(self, run: Run) -> None:
        """Point an unfinished run of the same recipe at this data and device."""
        run.reconfigure(self.config)
        store_origin(run, replace(origin_of(run), left_out=self.left_out))


def admit(configs: Sequence[Config], progress: Progress = silent, *, trainer: str = "worker") -> list[Admitted]:
    """Check each config's device, model, data and task order.

    `trainer` is who will train: `here` (this process), a `worker` on this machine, or `ray`, whose devices are its own.
    """
    check_devices_and_models(configs, progress, trainer)
    configs = [resolved(config, progress) for config in configs]
    loaded = {key: _load(config, progress) for key, config in {data_key(c): c for c in configs}.items()}
    return [Admitted(config, *loaded[data_key(config)]) for config in configs]


def check_devices_and_models(configs: Sequence[Config], progress: Progress, trainer: str) -> None:
    for device, model in dict.fromkeys(("cpu" if trainer == "ray" else c.device, c.model) for c in configs):
        if device in ("auto", "cpu") and model in MODELS:
            continue
        if trainer == "worker" and "torch" not in sys.modules:
            _check_elsewhere(device, model, progress)
        else:
            _check(device, model)


def _load(config: Config, progress: Progress) -> tuple[Benchmark, Shortcut, dict[str, str]]:
    benchmark = load_data(config, progress)
    whole = load_data(replace(config, tasks=""), progress) if config.tasks else benchmark
    chosen = {task.name for task in benchmark.tasks}
    left_out = {task.name: task.fingerprint for task in whole.tasks if task.name not in chosen}
    return benchmark, shortcut(benchmark), left_out


def data_key(config: Config) -> tuple[object, ...]:
    """Configs with the same key load the same benchmark."""
    return tuple(value for key, value in config.flat().items() if key in (*DATA_SETTINGS, "split_seed", "copies"))


def _check(device: str, model: str) -> None:
    from clofai_core.detector.building import check_model
    from clofai_core.devices import resolve_device

    resolve_device(device)
    check_model(model)


def _check_elsewhere(device: str, model: str, progress: Progress) -> None:
    """Importing torch takes seconds that cannot be interrupted, and memory that the dashboard would keep."""
    if (device, model) in _accepted:
        return
    command = [sys.executable, "-m", __name__, device, model]
    output = None
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=child_environment()
    ) as process:
        try:
            while output is None:
                progress("Checking the device and the model", 0)
                with suppress(subprocess.TimeoutExpired):
                    output = process.communicate(timeout=0.2)[0]
        finally:
            process.kill()
    if process.returncode:
        cause = output.decode(errors="replace").strip().rpartition("\n")[2]
        raise ClofaiError(cause if process.returncode == REFUSED else f"Could not check {model} on {device}: {cause}")
    _accepted.add((device, model))


if __name__ == "__main__":
    try:
        _check(*sys.argv[1:])
    except ClofaiError as error:
        sys.stdout.buffer.write(f"\n{' '.join(str(error).split())}".encode(errors="replace"))
        sys.exit(REFUSED)
