"""Replay in which every batch holds old images."""

from collections.abc import Iterator

import torch
from torch import Tensor

from clofai_core.detector.examples import Examples
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, Declaration
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "Replay, balanced batches",
    "Joins each batch of the new task to as many stored images, so that a small memory is not drowned out.",
    "Chaudhry et al., 2019, arXiv:1902.10486",
    MEMORY,
)


class BalancedReplay(Rehearsal):
    def batches(self, learner: Learner, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        for inputs, labels in super().batches(learner, examples):
            old_inputs, old_labels = learner.load(self.memory, self.draw(len(labels)))
            yield torch.cat([inputs, old_inputs]), torch.cat([labels, old_labels])
