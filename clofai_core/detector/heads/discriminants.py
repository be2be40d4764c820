"""A head that learns task after task from class statistics alone.

It keeps a count, mean and covariance of the features for each source: every generator, and every kind of real
image. The discriminants are solved afresh from those after each task, so nothing is overwritten.
"""

import torch
from torch import Tensor, nn

from clofai_core.detector.heads.gaussians import Gaussian, Planes, Sources, discriminant, ridged_factor

SAME_REALS = 2.0  # the separation under which two tasks' reals count as one kind


class Discriminants(nn.Module):
    naming_weight: Tensor
    naming_bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reals, self.fakes = Sources(width), Sources(width)  # fakes has one source a task
        self.planes = Planes(width)
        self.register_buffer("naming_weight", torch.zeros(0, width))  # [fakes, D]
        self.register_buffer("naming_bias", torch.zeros(0))

    def learn(self, features: Tensor, labels: Tensor) -> None:
        """Add a task from its features [N, D] and labels [N], where 1 is fake."""
        real = Gaussian.of(features[labels == 0])
        # Reals of another kind, such as JPEGs after PNGs, stay apart: no one plane separates a mixture well.
        gaps = [discriminant(known, real).separation for known in self.reals]
        self.reals.add(real, gaps.index(min(gaps)) if gaps and min(gaps) < SAME_REALS else None)
        self.fakes.add(Gaussian.of(features[labels == 1]))
        self.planes.solve(self.fakes, self.reals)

        means = self.fakes.mean.cpu().double()
        factor = ridged_factor(self.fakes.covariance.mean(0).cpu().double(), self.fakes.count.sum().item())
        weight = torch.cholesky_solve((means - means.mean(0)).T, factor).T
        self.naming_weight = weight.contiguous().to(self.naming_weight)
        self.naming_bias = (-(weight * (means + means.mean(0))).sum(1) / 2).to(self.naming_bias)

    def forward(self, features: Tensor) -> Tensor:
        """[N, D] → the log odds of fake [N, 1], with every task, and both classes, equally likely."""
        if not len(self.fakes):
            return features.new_zeros(len(features), 1)
        against_all_reals = -(self.reals.tasks.log() - self.planes(features)).logsumexp(2)  # [N, fakes]
        return against_all_reals.logsumexp(1, keepdim=True)

    def generator_scores(self, features: Tensor) -> Tensor:
        """[N, D] → logits [N, tasks] of which task's generator made each image, if it is fake."""
        return (features.to(self.naming_bias.device) @ self.naming_weight.T + self.naming_bias).cpu()
