"""A run as its events tell it. Live and finished runs are read alike."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from clofai_core.analysis.metrics import summarise
from clofai_core.errors import ClofaiError
from clofai_core.runs.config import Config
from clofai_core.runs.events import Event, read_events
from clofai_core.runs.store import Run, State


@dataclass(frozen=True, eq=False)
class History:
    """The same object is handed out until the log grows, so it can key a cache."""

    data: dict[str, Any] = field(default_factory=dict)  # empty until the data has been loaded
    device: str = ""
    begins: list[Event] = field(default_factory=list)
    steps: list[Event] = field(default_factory=list)
    probes: list[Event] = field(default_factory=list)
    stages: list[Event] = field(default_factory=list)

    @classmethod
    def of(cls, events: list[Event]) -> "History":
        kinds = {kind: [e for e in events if e["kind"] == kind] for kind in ("begin", "step", "probe", "stage")}
        starts = [event for event in events if event["kind"] == "start"]
        if not starts:
            return cls()
        for start in starts:
            for stage, row in enumerate(start["retested"]):
                kinds["stage"][stage] = kinds["stage"][stage] | row
        return cls(starts[-1]["data"], starts[-1]["device"], *kinds.values())

    @property
    def tasks(self) -> list[str]:
        return list(self.data.get("tasks", []))

    def table(self, events: list[Event], key: str) -> np.ndarray:
        """[events, tasks]. Tasks that were added after an event are NaN."""
        rows = np.full((len(events), len(self.tasks)), np.nan)
        for row, event in zip(rows, events, strict=True):
            row[: len(event[key])] = event[key]
        return rows

    @property
    def matrix(self) -> np.ndarray:
        """R[t, i]: the accuracy on task i after stage t."""
        return self.table(self.stages, "accuracy")

    @property
    def provisional(self) -> Event | None:
        """The latest point of the stage that is under way."""
        return self.probes[-1] if self.probes and self.probes[-1]["stage"] == len(self.stages) else None

    @cached_property
    def metrics(self) -> dict[str, float]:
        if not self.stages:
            return {}
        last = self.stages[-1]
        probe_stages = np.array([probe["stage"] for probe in self.probes])
        return summarise(self.matrix, last, self.table(self.probes, "accuracy"), probe_stages)

    @property
    def seconds_left(self) -> float | None:
        """This stage at its pace so far, and later ones growing as this one grew over the one before."""
        done = len(self.stages)
        ends = [0, *(stage["seconds"] for stage in self.stages)]
        lengths, spent = list(np.diff(ends)), 0.0
        if len(self.begins) > done and self.steps and self.steps[-1]["stage"] == done:
            begin, now = self.begins[-1], self.steps[-1]
            spent = now["seconds"] - ends[-1]
            share = (now["step"] - begin["step"]) / begin["steps"]
            if share > 0.1:
                lengths.append(spent / share)
        if not lengths:
            return None
        growth = max(0, lengths[-1] - lengths[-2]) if len(lengths) > 1 else 0
        lengths += [lengths[-1] + growth * n for n in range(1, len(self.tasks) - len(lengths) + 1)]
        return max(0.0, float(sum(lengths[done:]) - spent))


@dataclass(frozen=True)
class Overview:
    """A run as lists show it. Making one never fails: a damaged run says so in its state."""

    run: Run
    state: State
    config: Config
    history: History
    name: str = ""
    notes: str = ""

    @property
    def title(self) -> str:
        if self.state.status == "damaged":
            return f"damaged · {self.run.id}"
        data = self.history.data.get("name") or Path(self.config.data).name
        return f"{self.name or self.config.strategy} · {data} · {self.run.id}"

    def result(self) -> dict[str, Any]:
        """What `--json` prints."""
        history = self.history
        return {
            "run": self.run.id,
            "status": self.state.status,
            **({"error": self.state.message} if self.state.status in ("failed", "damaged") else {}),
            "name": self.name,
            "data": {key: history.data[key] for key in ("name", "fingerprint") if key in history.data},
            "device": history.device,
            "tasks": history.tasks,
            "accuracy": [stage["accuracy"] for stage in history.stages],
            "metrics": history.metrics,
            "config": {} if self.state.status == "damaged" else self.config.flat(),
        }


def overview(run: Run, *, steps: bool = False) -> Overview:
    """With `steps`, the history holds the losses and the moving weights too."""
    state = run.state()  # read first: if it says finished, the events read after it are complete
    try:
        version = None
        with suppress(FileNotFoundError):
            stat = run.log.stat()
            version = stat.st_size, stat.st_mtime_ns
        history = (_whole if steps else _brief)(run.log, version, steps)
        label = run.read("label")
        return Overview(run, state, run.config, history, str(label.get("name", "")), str(label.get("notes", "")))
    except (ClofaiError, OSError) as error:
        return Overview(run, State("damaged", str(error)), Config(), History())


def _read(log: Path, version: object, steps: bool) -> History:
    try:
        history = History.of(read_events(log, without=() if steps else ("step",)))
        _ = history.metrics, history.seconds_left
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ClofaiError(f"Run {log.parent.name} is damaged: its events do not fit together.") from error
    return history


_brief, _whole = lru_cache(maxsize=8192)(_read), lru_cache(maxsize=32)(_read)
