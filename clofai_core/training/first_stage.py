"""Trains the first task once for all runs of a sweep that differ only in their strategy's settings."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from torch import Tensor

from clofai_core.runs.events import Event
from clofai_core.runs.store import Run
from clofai_core.training.learner import Learner
from clofai_core.training.monitor import Monitor


@dataclass
class FirstStage:
    """Remembers the latest first stage. The learner leaves the strategy out of it, so sharing is exact."""

    key: object = None
    weights: dict[str, Tensor] = field(default_factory=dict)
    moments: dict[str, Tensor] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    def share(self, run: Run, learner: Learner, monitor: Monitor, learn: Callable[[], None]) -> None:
        key = replace(run.config, strategy="", options={}), learner.feed.benchmark.fingerprint
        if key == self.key:
            learner.model.load_state_dict(self.weights)
            learner.optimizer.load_moments(_copied(self.moments))
            monitor.replay(self.events)
            return
        learn()
        self.key, self.events = key, [event for event in run.events() if event["kind"] != "start"]
        self.weights, self.moments = _copied(learner.model.state_dict()), _copied(learner.optimizer.moments())


def _copied(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.clone() for name, tensor in tensors.items()}
