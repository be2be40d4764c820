"""Experience replay."""

from clofai_core.detector.examples import Examples
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, Declaration
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "Replay",
    "Shuffles a few stored images of each old task into the new task's data.",
    "Chaudhry et al., 2019, arXiv:1902.10486",
    MEMORY,
)


class Replay(Rehearsal):
    def training_set(self, learner: Learner) -> Examples:
        return Examples(learner.task.parts + self.memory.parts)
