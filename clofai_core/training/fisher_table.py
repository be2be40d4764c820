"""The observer that picks the parameters of each finished task that are worth following, and follows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clofai_core.detector.detector import Predictions
from clofai_core.detector.network import Network
from clofai_core.runs.events import Event
from clofai_core.training.learner import TaskLearner


class FisherRows:
    def __init__(self, learner: TaskLearner, finished: list[Event]) -> None:
        self.learner = learner
        self._positions: list[Tensor] = []
        for stage in finished:
            self._follow(stage["fisher"])

    def after_stage(self, tests: Sequence[Predictions]) -> dict[str, Any]:
        rows = top_parameters(self.learner.model, self.learner.fisher(), self.learner.config.fisher_top)
        self._follow(rows)
        return {"fisher": rows}

    def values(self) -> list[list[float]]:
        """What each finished stage's parameters are now."""
        return [[float(f"{v:.7g}") for v in self.learner.weights[index].tolist()] for index in self._positions]

    def _follow(self, rows: list[dict[str, Any]]) -> None:
        positions = [row["position"] for row in rows]
        self._positions.append(torch.tensor(positions, dtype=torch.long, device=self.learner.device))


def top_parameters(model: Network, fisher: Tensor, count: int) -> list[dict[str, Any]]:
    """The `count` scalars of highest Fisher value. `scale` is the root mean square of their layer."""
    parameters = list(model.trainable().items())
    starts = np.cumsum([0, *(parameter.numel() for _, parameter in parameters)])
    values, positions = fisher.topk(min(count, len(fisher)))
    rows = []
    for value, position in zip(values.tolist(), positions.tolist(), strict=True):
        layer = int(np.searchsorted(starts, position, "right")) - 1
        name, tensor = parameters[layer][0], parameters[layer][1].detach()
        index = [int(i) for i in np.unravel_index(position - starts[layer], tensor.shape)]
        rows.append(
            {
                "layer": name,
                "index": index,
                "position": position,
                "fisher": float(f"{value:.6g}"),
                "value": float(f"{float(tensor[tuple(index)]):.7g}"),
                "scale": float(f"{float(tensor.square().mean().sqrt()):.4g}"),
            }
        )
    return rows
