"""Class statistics that can be kept in place of images, and the linear discriminants solved from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from clofai_core.heartbeat import beat

SHRINKAGE = 0.1  # the ridge, as a share of each feature's variance, when images are as many as features
VARIANCE_FLOOR = 1e-4
GROWTH = 1.2  # by which a source must have grown before the discriminants against it are solved again


@dataclass(frozen=True)
class Gaussian:
    """Held on the CPU, because solving needs float64 and not every device has it."""

    count: float
    mean: Tensor  # [D]
    covariance: Tensor  # [D, D]

    @classmethod
    def of(cls, features: Tensor) -> "Gaussian":
        features = features.cpu().double()
        return cls(len(features), features.mean(0), features.T.cov(correction=0))

    def merged(self, other: "Gaussian") -> "Gaussian":
        count = self.count + other.count
        share, gap = other.count / count, other.mean - self.mean
        covariance = self.covariance.lerp(other.covariance, share) + share * (1 - share) * gap.outer(gap)
        return Gaussian(count, self.mean + share * gap, covariance)

    def distance(self, features: Tensor) -> Tensor:
        """[N, D] -> squared Mahalanobis distances [N], scaled so that new members average about 1."""
        return ((features.cpu() - self.mean.float()) @ self._whitening).square().sum(1)

    @cached_property
    def _whitening(self) -> Tensor:
        beat()
        factor = ridged_factor(self.covariance, self.count)
        whitening = torch.linalg.solve_triangular(factor, torch.eye(len(factor)).double(), upper=False).T
        seen = (whitening * (self.covariance @ whitening)).sum().clamp(min=1e-3)
        expected = seen / (1 - seen / self.count).clamp(min=1e-3)  # each member had lowered its own distance
        return (whitening / expected.sqrt()).float()


class Sources(nn.Module):
    """A growing list of Gaussians, held in buffers."""

    tasks: Tensor
    count: Tensor
    mean: Tensor
    covariance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("tasks", torch.zeros(0))  # how many tasks each source appeared in
        self.register_buffer("count", torch.zeros(0))
        self.register_buffer("mean", torch.zeros(0, width))
        self.register_buffer("covariance", torch.zeros(0, width, width))

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, index: int) -> Gaussian:
        mean, covariance = self.mean[index].cpu().double(), self.covariance[index].cpu().double()
        return Gaussian(self.count[index].item(), mean, covariance)

    def __iter__(self) -> Iterator[Gaussian]:
        return (self[index] for index in range(len(self)))

    def add(self, source: Gaussian, into: int | None = None) -> None:
        """Append a source, or merge it into an earlier one."""
        if into is None:
            into = len(self)
            for name, buffer in list(self.named_buffers()):
                setattr(self, name, torch.cat([buffer, buffer.new_zeros(1, *buffer.shape[1:])]))
        else:
            source = self[into].merged(source)
        self.tasks[into] += 1
        self.count[into] = source.count
        self.mean[into] = source.mean.float()
        self.covariance[into] = source.covariance.float()


@dataclass(frozen=True)
class Discriminant:
    weight: Tensor  # [D]
    bias: Tensor
    separation: float  # squared distance between the classes' scores, in their standard deviations


def discriminant(negative: Gaussian, positive: Gaussian) -> Discriminant:
    """Fisher's linear discriminant with a ridge, scaled to give log odds on images it has not seen."""
    beat()
    gap = positive.mean - negative.mean
    within = (negative.covariance + positive.covariance) / 2
    count = 4 / (1 / negative.count + 1 / positive.count)  # of a balanced sample that is as informative
    inverse = torch.cholesky_inverse(ridged_factor(within, count, gap.square() / 4))
    weight = inverse @ gap

    # Each image pulled the weight towards itself. Leaving it out takes that pull from its class's mean score
    # and widens the scores, as in generalised cross-validation.
    pulls = [(inverse * side.covariance).sum() / max(side.count - 1, 1) for side in (negative, positive)]
    stretch = 1 / (1 - (pulls[0] + pulls[1]) / 4).clamp(min=0.05)
    low, high = weight @ negative.mean + pulls[0] * stretch, weight @ positive.mean - pulls[1] * stretch
    variance = weight @ within @ weight * stretch**2 + VARIANCE_FLOOR
    distance = (high - low).clamp(min=1e-3)
    slope = distance / variance
    return Discriminant(slope * weight, -slope * (low + high) / 2, (slope * distance).item())


def ridged_factor(covariance: Tensor, count: float, between: Tensor | float = 0.0) -> Tensor:
    """The Cholesky factor of a covariance, shrunk the more the fewer images it came from."""
    ridge = SHRINKAGE * len(covariance) / count * (covariance.diagonal() + between) + VARIANCE_FLOOR
    return torch.linalg.cholesky(covariance + ridge.diag())


class Planes(nn.Module):
    """The discriminant of every source of fakes against every one of some other sources."""

    weight: Tensor
    bias: Tensor
    solved_on: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.zeros(0, 0, width))  # [fakes, others, D]
        self.register_buffer("bias", torch.zeros(0, 0))
        self.register_buffer("solved_on", torch.zeros(0, 0))  # how many images the other source had by then

    def solve(self, fakes: Sources, others: Sources) -> None:
        """Solve the planes that are new or out of date. Solving all would take time quadratic in the tasks."""
        for name, old in list(self.named_buffers()):
            new = old.new_zeros(len(fakes), len(others), *old.shape[2:])
            new[: old.shape[0], : old.shape[1]] = old
            setattr(self, name, new)
        for fake, other in (others.count >= GROWTH * self.solved_on).cpu().nonzero().tolist():
            plane = discriminant(others[other], fakes[fake])
            self.weight[fake, other] = plane.weight.float().to(self.weight.device)
            self.bias[fake, other] = plane.bias.item()
            self.solved_on[fake, other] = others.count[other]

    def forward(self, features: Tensor) -> Tensor:
        """[N, D] -> log odds [N, fakes, others]."""
        return torch.einsum("nd,fod->nfo", features, self.weight) + self.bias
