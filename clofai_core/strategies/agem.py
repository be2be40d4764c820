"""Averaged GEM: one constraint, from one batch of the whole memory."""

from typing import Any

import torch

from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, MEMORY_BATCH, Declaration
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "A-GEM",
    "Removes from each step the part that would raise the loss on a batch of stored images. A cheaper GEM.",
    "Chaudhry et al., 2019, arXiv:1812.00420",
    (*MEMORY, MEMORY_BATCH),
)


class AGEM(Rehearsal):
    def before_training_iteration(self, learner: Learner, **kwargs: Any) -> None:
        self.old = learner.gradient_of(*learner.load(self.memory, self.draw(self.options["memory_batch"])))

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        agreement = learner.gradient @ self.old
        learner.gradient.addcmul_(self.old, torch.where(agreement < 0, -agreement / (self.old @ self.old), 0))
