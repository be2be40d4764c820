"""Training passes as CUDA graphs. At 32×32 a GPU otherwise waits on some thousand kernel launches a step."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from clofai_core.detector.detector import Detector
from clofai_core.training.flat import views

MAX_GRAPHS = 8  # each holds its activations; rarer batch shapes run eagerly


def as_function(model: Detector) -> Callable[[Tensor, Tensor], Tensor]:
    """The model as a function of its inputs and flat weights, so that its gradient is one tensor."""
    parameters = model.trainable()
    return lambda inputs, flat: torch.func.functional_call(model, views(flat, parameters), (inputs,))


class GraphedModel:
    """A graph has one set of activations: run a pass's backward before the next forward of that shape."""

    def __init__(self, model: Detector, flat: nn.Parameter) -> None:
        self.model, self.flat = model, flat
        self.graphs: dict[tuple[torch.Size, bool], Any] = {}

    def __call__(self, inputs: Tensor) -> Tensor:
        key = inputs.shape, self.model.frozen_statistics
        if key not in self.graphs:
            if len(self.graphs) == MAX_GRAPHS:
                return self.model(inputs)
            self.graphs[key] = self._capture(inputs)
        return self.graphs[key](inputs, self.flat).clone()

    def _capture(self, inputs: Tensor) -> Any:
        """Capturing runs warm-up passes, whose random draws and BatchNorm updates are undone."""
        statistics = [buffer.clone() for buffer in self.model.buffers()]
        with torch.random.fork_rng([inputs.device]):
            sample = inputs.clone(), self.flat.detach().requires_grad_()  # shares the weights' memory
            graph = torch.cuda.make_graphed_callables(as_function(self.model), sample)
        for buffer, before in zip(self.model.buffers(), statistics, strict=True):
            buffer.copy_(before)
        return graph
