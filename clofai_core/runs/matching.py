"""Finds the tasks that a run began with in its benchmark as that is now. They are known by content, not by name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress
from clofai_core.runs.config import Config, load_data
from clofai_core.settings import parse_list

if TYPE_CHECKING:
    from clofai_core.data.benchmark import Benchmark, Task


def load_as_before(config: Config, before: Mapping[str, Any], progress: Progress) -> "Benchmark":
    """The config's tasks at the size and fit of `before`, the description of the data in a run's start event."""
    return load_data(replace(config, image_size=before["size"], image_fit=before["fit"]), progress)


def split_tasks(benchmark: "Benchmark", before: Mapping[str, Any], run_id: str) -> tuple[list["Task"], list["Task"]]:
    """The tasks that the run began with, in its order, and the benchmark's others."""
    own, others = [], list(benchmark.tasks)
    for name, fingerprint in zip(before["tasks"], before["fingerprints"], strict=True):
        alike = [place for place, task in enumerate(others) if task.fingerprint == fingerprint]
        if not alike:
            changed = any(task.name == name for task in others)
            cause = f"its {name} holds other images, labels or splits" if changed else f"it has no task like {name}"
            raise ClofaiError(
                f"{benchmark.name} is not the data that run {run_id} began with: {cause}; restore it, "
                "say where that data is now, or start a new run."
            )
        own.append(others.pop(next((place for place in alike if others[place].name == name), alike[0])))
    return own, others


def order_of(tasks: "list[Task]", benchmark: "Benchmark") -> str:
    """The `tasks` setting that picks these from all the tasks. A name that a list would split becomes a number."""
    numbers = {task.name: str(number) for number, task in enumerate(benchmark.tasks, 1)}
    if [task.name for task in tasks] == list(numbers):
        return ""
    return ",".join(task.name if parse_list(task.name) == [task.name] else numbers[task.name] for task in tasks)
