"""Learning without Forgetting: loss + α · KL(old model ‖ model), on the new images."""

import copy
from typing import Any

import torch
import torch.nn.functional as F

from clofai_core.strategies.base import Learner, Strategy
from clofai_core.strategies.declaration import Declaration, Setting

STRATEGY = Declaration(
    "Learning without Forgetting",
    "Keeps the answers on new images close to the previous model's. Here the previous model tends to call "
    "new fakes real, so a large α holds learning back.",
    "Li and Hoiem, 2016, arXiv:1606.09282",
    (
        Setting("lwf_alpha", 1.0, "Distillation α", "The weight of the old answers.", dial=(0, 0.3, 1, 3, 10)),
        Setting("lwf_temperature", 2.0, "Temperature", "Softens both models' answers.", low=0.01),
    ),
)


class LwF(Strategy):
    def before_training_exp(self, learner: Learner, **kwargs: Any) -> None:
        self.teacher = copy.deepcopy(learner.model).eval()

    def before_backward(self, learner: Learner, **kwargs: Any) -> None:
        temperature = self.options["lwf_temperature"]
        with torch.no_grad():
            old = F.softmax(self.teacher(learner.mb_x) / temperature, 1)
        # Cross-entropy differs from KL by the teacher's entropy, which has no gradient.
        learner.loss += self.options["lwf_alpha"] * F.cross_entropy(learner.mb_output / temperature, old)
