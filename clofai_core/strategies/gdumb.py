"""GDumb: store a sample of each task, and train a fresh model on the store alone."""

from clofai_core.detector.examples import Examples
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, Declaration
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "GDumb",
    "Starts again at every task and trains only on the memory. A test of whether cleverer strategies earn "
    "their keep. The memory is balanced by task as well as class, since new tasks bring no new classes.",
    "Prabhu, Torr and Dokania, ECCV 2020",
    MEMORY,
)


class GDumb(Rehearsal):
    acts_on_first_task = True

    def training_set(self, learner: Learner) -> Examples:
        super().consolidate(learner)
        learner.start_afresh()
        return self.memory

    def consolidate(self, learner: Learner) -> None:
        """The task was stored before training."""
