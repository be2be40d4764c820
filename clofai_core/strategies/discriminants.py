"""One linear discriminant for each generator against the reals, combined by log-sum-exp."""

from clofai_core.strategies.base import Learner, Strategy
from clofai_core.strategies.declaration import Declaration

STRATEGY = Declaration(
    "Discriminants",
    "Keeps a mean and covariance for each generator, and solves for one discriminant each. Nothing is "
    "overwritten, no image is kept, and it can name a fake's generator.",
    "After Fisher, 1936, and Hayes and Kanan, 2020, arXiv:1909.01520",
    closed_form=True,
    head="discriminants",
)


class PerGenerator(Strategy):
    def consolidate(self, learner: Learner) -> None:
        learner.model.head.learn(*learner.task.parts[0])

    def bytes_kept(self, learner: Learner) -> int:
        return sum(statistic.nbytes for statistic in learner.model.head.buffers())
