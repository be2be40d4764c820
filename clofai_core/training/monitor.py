"""Watches training and writes what it sees to the event log. It never changes the result."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clofai_core.errors import ClofaiError
from clofai_core.runs.events import Event, EventLog
from clofai_core.training.learner import Learner
from clofai_core.training.measures import recalls
from clofai_core.training.seeds import balanced_sample

REPORT_SECONDS = 0.5
PROBES = (0.01, 0.025, 0.05, 0.1, 0.18, 0.3, 0.45, 0.62, 0.8)  # shares of a stage; forgetting is fastest early


class Monitor:
    """An Avalanche plugin. `heartbeat` gets the stage and its finished share at every step, and may raise to stop."""

    def __init__(
        self, learner: Learner, log: EventLog, finished: list[Event], heartbeat: Callable[[int, float], None]
    ) -> None:
        self.learner, self.log, self.heartbeat = learner, log, heartbeat
        self.step = finished[-1]["step"] if finished else 0
        self._zero = time.perf_counter() - (finished[-1]["seconds"] if finished else 0)
        self._watched: list[Tensor] = []
        for stage in finished:
            self.watch(stage.get("fisher", []))
        tests = [task.test for task in learner.feed.benchmark.tasks]
        # The same images for every seed, so that runs' curves can be compared.
        self._sample = [balanced_sample(test.labels, learner.config.eval_images, 0) for test in tests]
        self._labels = [test.labels[index] for test, index in zip(tests, self._sample, strict=True)]

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self._zero, 3)

    def replay(self, events: list[Event]) -> None:
        """Take over the events of a first stage that another run trained, and the time that it took."""
        for event in events:
            self.log.write(**event)
        self.step, self._zero = events[-1]["step"], time.perf_counter() - events[-1]["seconds"]

    def watch(self, rows: list[dict[str, Any]]) -> None:
        positions = [row["position"] for row in rows]
        self._watched.append(torch.tensor(positions, dtype=torch.long, device=self.learner.device))

    def watched_values(self) -> list[list[float]]:
        return [[float(f"{v:.7g}") for v in self.learner.weights[index].tolist()] for index in self._watched]

    def probe(self, logits: list[np.ndarray] | None = None) -> None:
        """A point on the curves. Logits of the whole test sets, if they are at hand, spare the pass."""
        learner = self.learner
        if logits is None:
            inputs = torch.cat([t[index] for t, index in zip(learner.feed.tests, self._sample, strict=True)])
            ends = np.cumsum([len(index) for index in self._sample])
            sampled = np.split(learner.model.logits_of(inputs).numpy(), ends[:-1])
        else:
            sampled = [z[index] for z, index in zip(logits, self._sample, strict=True)]
        self.log.write("probe", stage=learner.stage, step=self.step, **recalls(sampled, self._labels))

    def solving(self) -> None:
        """A stage without gradient steps counts as one step."""
        self.log.write("begin", stage=self.learner.stage, step=self.step, steps=1, seconds=self.seconds)
        if self.step == 0:
            self.probe()
        self.step += 1

    def before_training_exp(self, learner: Learner, **kwargs: Any) -> None:
        self._steps = learner.train_epochs * learner.examples.batch_count(learner.train_mb_size)
        every = learner.config.eval_every
        self._probes = range(0, self._steps, every) if every else {math.ceil(s * self._steps) for s in PROBES}
        self._losses: list[Tensor] = []
        self._done, self._reported = 0, time.perf_counter()
        self.log.write("begin", stage=learner.stage, step=self.step, steps=self._steps, seconds=self.seconds)
        if self.step == 0:
            self.probe()

    def after_training_iteration(self, learner: Learner, **kwargs: Any) -> None:
        self.step += 1
        self._done += 1
        self._losses.append(learner.loss.detach())  # read only when reported: reading waits for a GPU
        last = self._done == self._steps
        probing = self._done in self._probes and not last
        if probing or last or time.perf_counter() - self._reported > REPORT_SECONDS:
            self._report()
        if probing:
            self.probe()
        self.heartbeat(learner.stage, self._done / self._steps)

    def _report(self) -> None:
        loss = float(torch.cat(self._losses).mean())
        self.check_finite(loss)
        now = {"step": self.step, "seconds": self.seconds, "loss": round(loss, 6)}
        self.log.write("step", stage=self.learner.stage, **now, weights=self.watched_values())
        self._losses, self._reported = [], time.perf_counter()

    def check_finite(self, value: float) -> None:
        if not math.isfinite(value + float(self.learner.weights.sum())):
            raise ClofaiError(
                f"Training diverged at step {self.step} (the loss or the weights became NaN or infinite); "
                "lower learning_rate or the strategy's λ."
            )
