"""Parameters and gradients as two flat vectors, so that Adam, penalties and projections are a few calls."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn


def views(flat: Tensor, parameters: Mapping[str, nn.Parameter]) -> dict[str, Tensor]:
    """A flat vector cut into the shapes of `parameters`."""
    pieces = flat.split([parameter.numel() for parameter in parameters.values()])
    return {name: piece.view(p.shape) for (name, p), piece in zip(parameters.items(), pieces, strict=True)}


class FlatAdam(torch.optim.Adam):
    """Rehouses `parameters` in one vector, `flat`, and their gradients in `flat.grad`."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], lr: float) -> None:
        self.flat = nn.Parameter(torch.cat([p.detach().flatten() for p in parameters.values()]))
        self.flat.grad = self.gradient = torch.zeros_like(self.flat)
        values, gradients = views(self.flat.data, parameters), views(self.gradient, parameters)
        for name, parameter in parameters.items():
            parameter.data, parameter.grad = values[name], gradients[name]
        super().__init__([self.flat], lr, fused=self.flat.device.type != "mps")

    def zero_grad(self, set_to_none: bool = False) -> None:
        self.gradient.zero_()

    def moments(self) -> dict[str, Tensor]:
        return dict(self.state[self.flat])

    def load_moments(self, moments: Mapping[str, Tensor]) -> None:
        self.load_state_dict(self.state_dict() | {"state": {0: dict(moments)} if moments else {}})
