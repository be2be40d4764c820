"""Streaming linear discriminant analysis on frozen features."""

import torch

from clofai_core.strategies.base import Strategy, Task
from clofai_core.strategies.declaration import Declaration, Setting

STRATEGY = Declaration(
    "Streaming LDA",
    "Keeps the two classes' means and one covariance of frozen features, and solves for the head. "
    "The order of the tasks makes no difference to it.",
    "Hayes and Kanan, 2020, arXiv:1909.01520",
    (Setting("slda_shrinkage", 1e-4, "Shrinkage ε", "Mixes the identity into the covariance.", 1e-12, 1),),
    closed_form=True,
)


class StreamingLDA(Strategy):
    def consolidate(self, learner: Task) -> None:
        features, labels = (tensor.cpu() for tensor in learner.task.parts[0])
        members = torch.stack([labels == 0, labels == 1]).double()  # [2, N]
        features = features.double()
        moments = [members.sum(1, keepdim=True), members @ features, features.T @ features]
        if old := self.kept["moments"]:
            moments = [before.cpu() + new for before, new in zip(old, moments, strict=True)]
        self.kept["moments"] = counts, sums, squares = moments
        means = sums / counts
        covariance = (squares - sums.T @ means) / counts.sum()
        shrunk = covariance.lerp(torch.eye(len(covariance)).double(), self.options["slda_shrinkage"])
        weight = torch.linalg.solve(shrunk, means[1] - means[0])
        learner.model.head.weight.data.copy_(weight)
        learner.model.head.bias.data.copy_(-weight @ means.mean(0))
