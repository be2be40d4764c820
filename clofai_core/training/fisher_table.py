"""The parameters of a finished task that are worth following."""

from typing import Any

import numpy as np
from torch import Tensor

from clofai_core.detector.detector import Detector


def top_parameters(model: Detector, fisher: Tensor, count: int) -> list[dict[str, Any]]:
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
