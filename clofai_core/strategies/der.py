"""Dark Experience Replay++: loss + α · (z − stored z)² + β · loss on stored labels."""

from typing import Any

import torch
import torch.nn.functional as F

from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, MEMORY_BATCH, Declaration, Setting
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "DER++",
    "Replays stored images against both their labels and the logits that they had when their task ended.",
    "Buzzega et al., 2020, arXiv:2004.07211",
    (
        *MEMORY,
        MEMORY_BATCH,
        Setting("der_alpha", 0.1, "Logit weight α", "The weight of matching the stored logits."),
        Setting("der_beta", 0.5, "Label weight β", "The weight of the stored labels."),
    ),
)


class DER(Rehearsal):
    def consolidate(self, learner: Learner) -> None:
        super().consolidate(learner)
        self.kept["logits"].append(learner.model.logits_of(self.kept["inputs"][-1]).to(learner.device))

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        alpha, beta = self.options["der_alpha"], self.options["der_beta"]
        index = self.draw(self.options["memory_batch"])  # one batch serves both terms, as in Avalanche
        inputs, labels = learner.load(self.memory, index)
        stored = torch.cat(self.kept["logits"])[index]
        learner.backpropagate(
            inputs, lambda out: alpha * F.mse_loss(out[:, 1], stored) + beta * F.cross_entropy(out, labels)
        )
