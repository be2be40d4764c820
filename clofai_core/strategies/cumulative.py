"""Training on every task so far."""

from clofai_core.detector.examples import Examples
from clofai_core.strategies.base import Learner, Strategy, Task
from clofai_core.strategies.declaration import Declaration

STRATEGY = Declaration(
    "Cumulative",
    "Keeps all old data and trains on it together with the new. The upper landmark, and the paper's baseline.",
    "Doherty, Lee and Gomes, 2025, arXiv:2501.11140",
)


class Cumulative(Strategy):
    def training_set(self, learner: Learner) -> Examples:
        return Examples([part for task in learner.tasks_so_far() for part in task.parts])

    def bytes_kept(self, learner: Task) -> int:
        each = learner.task.parts[0][0][0].nbytes + 1  # an input and its label
        return each * learner.trained_so_far()
