"""Maximally Interfered Retrieval: replay the stored images that the coming step would hurt most."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, MEMORY_BATCH, Declaration, Setting
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "Maximally Interfered Retrieval",
    "Tries each step first, and replays the stored images whose loss it would raise the most.",
    "Aljundi et al., 2019, arXiv:1908.04742",
    (
        *MEMORY,
        MEMORY_BATCH,
        Setting("mir_candidates", 128, "Candidates", "How many stored images are tried at each step.", low=2),
    ),
)


class MIR(Rehearsal):
    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        inputs, labels = learner.load(self.memory, self.draw(self.options["mir_candidates"]))
        worst = interference(learner, inputs, labels).argsort(descending=True, stable=True)
        chosen = worst[: self.options["memory_batch"]]
        learner.backpropagate(inputs[chosen], labels[chosen])


@torch.no_grad()
def interference(learner: Learner, inputs: Tensor, labels: Tensor) -> Tensor:
    """How much each image's loss rises under a virtual step of plain gradient descent."""
    weights = learner.weights.clone()
    with learner.model.looking():
        before = F.cross_entropy(learner.model(inputs), labels, reduction="none")
        learner.weights.sub_(learner.gradient, alpha=learner.optimizer.defaults["lr"])
        after = F.cross_entropy(learner.model(inputs), labels, reduction="none")
    learner.weights.copy_(weights)
    return after - before
