"""A head that learns task after task from class statistics alone.

It keeps a count, mean and covariance of the features for each source: every generator, clean and degraded, and every
kind of real image. Its discriminants are solved from those, so nothing is overwritten.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor

from clofai_core.data.benchmark import REAL
from clofai_core.detector.heads.base import Head, Lesson
from clofai_core.detector.heads.gaussians import Gaussian, Planes, Sources, discriminant, ridged_factor

SAME_REALS = 2.0  # the separation under which two sets of reals count as one kind
FEW = 15  # images, with which a taught source is taken to be twice as wide as it looks


class Discriminants(Head):
    statistics = ("reals.covariance", "fakes.covariance")
    generator: Tensor
    naming_weight: Tensor
    naming_bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reals, self.fakes = Sources(width), Sources(width)
        self.planes = Planes(width)
        self.register_buffer("generator", torch.zeros(0, dtype=torch.long))  # of each source of fakes
        self.register_buffer("naming_weight", torch.zeros(0, width))  # [fakes, D]
        self.register_buffer("naming_bias", torch.zeros(0))

    def learn(self, lesson: Lesson) -> None:
        generator = self.generator.new_tensor([len(set(self.generator.tolist()))])
        for label, features in lesson.kinds():
            source = Gaussian.of(features)
            if lesson.anchors:  # a finished detector's limits of novelty were set for sources with many images
                source = replace(source, covariance=source.covariance * (1 + FEW / source.count))
            if label == REAL:
                # Reals of another kind, such as JPEGs after PNGs, stay apart: no one plane separates a mixture well.
                gaps = [discriminant(known, source).separation for known in self.reals]
                self.reals.add(source, gaps.index(min(gaps)) if gaps and min(gaps) < SAME_REALS else None)
            else:
                self.fakes.add(source)
                self.generator = torch.cat([self.generator, generator])
        self.planes.solve(self.fakes, self.reals)
        if len(self.fakes):
            self._solve_naming()

    def _solve_naming(self) -> None:
        means = self.fakes.mean.cpu().double()
        factor = ridged_factor(self.fakes.covariance.mean(0).cpu().double(), self.fakes.count.sum().item())
        weight = torch.cholesky_solve((means - means.mean(0)).T, factor).T
        self.naming_weight = weight.float().contiguous().to(self.naming_weight.device)
        self.naming_bias = (-(weight * (means + means.mean(0))).sum(1) / 2).float().to(self.naming_bias.device)

    def forward(self, features: Tensor) -> Tensor:
        """Both classes are equally likely, and so is every source of fakes."""
        if not self.planes.bias.numel():
            return features.new_zeros(len(features), 1)
        shares = self.reals.tasks / self.reals.tasks.sum()
        against_all_reals = -(shares.log() - self.planes(features)).logsumexp(2)  # [N, fakes]
        return against_all_reals.logsumexp(1, keepdim=True) - math.log(len(self.fakes))

    def source_scores(self, features: Tensor) -> Tensor:
        """[N, D] → logits [N, fakes] of which source of fakes each image comes from."""
        return (features.to(self.naming_bias.device) @ self.naming_weight.T + self.naming_bias).cpu()

    def attribute(self, features: Tensor) -> Tensor | None:
        scores, generator = self.source_scores(features), self.generator.cpu()
        columns = [scores[:, generator == each].logsumexp(1) for each in generator.unique()]
        return torch.stack(columns, 1) if columns else None

    def source_models(self) -> "Discriminants":
        return self
