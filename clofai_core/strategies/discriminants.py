"""One linear discriminant for each generator against the reals, combined by log-sum-exp."""

from clofai_core.strategies.base import Strategy, Task
from clofai_core.strategies.declaration import Declaration

STRATEGY = Declaration(
    "Discriminants",
    "Keeps a mean and covariance for each generator, and solves for one discriminant each. Nothing is "
    "overwritten, no image is kept, and it can name a fake's generator. On CLIP's wide features, all generators "
    "share one discriminant and a sketch of their covariance.",
    "After Fisher, 1936, and Hayes and Kanan, 2020, arXiv:1909.01520",
    closed_form=True,
    head="discriminants",
)


class PerGenerator(Strategy):
    def consolidate(self, learner: Task) -> None:
        learner.model.head.learn(learner.lesson())

    def bytes_kept(self, learner: Task) -> int:
        return sum(statistic.nbytes for statistic in learner.model.head.buffers())
