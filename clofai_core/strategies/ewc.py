"""Elastic Weight Consolidation: loss + λ/2 · Σ_tasks Σ F_task · (θ − θ_task)²."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from clofai_core.detector.examples import split_batches
from clofai_core.detector.importance import batched_fisher, empirical_fisher
from clofai_core.strategies.anchoring import Anchored
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import EWC_LAMBDA, Declaration, Setting

STRATEGY = Declaration(
    "EWC",
    "Ties each weight to its old value, with a spring as stiff as its Fisher information. Keeps no images.",
    "Kirkpatrick et al., 2017, arXiv:1612.00796",
    (
        EWC_LAMBDA,
        Setting(
            "fisher",
            "exact",
            "Fisher estimator",
            "Exact takes the expectation over the model's own labels, empirical uses the true labels, batched "
            "squares whole batches' gradients as Avalanche does, and authors is the CLOFAI code's, made anew "
            "from each batch of the new task. λ is on another scale for each.",
            choices=("exact", "empirical", "batched", "authors"),
        ),
    ),
)


class EWC(Anchored):
    stiffness_key = "ewc_lambda"

    def consolidate(self, learner: Learner) -> None:
        match self.options["fisher"]:
            case "exact":
                self.add_anchor(learner, learner.fisher())
            case "empirical":
                self.add_anchor(learner, empirical_fisher(learner.model, *learner.importance_sample()))
            case "batched":
                batches = self.batches(learner, learner.task)
                self.add_anchor(learner, batched_fisher(learner.model, batches))
            case "authors":
                self.kept["anchor"] = [learner.weights.clone()]

    def add_anchor(self, learner: Learner, fisher: Tensor) -> None:
        """Each task keeps its own spring. Springs add up to one: stiffness ΣF, anchored at ΣF·θ / ΣF."""
        old = self.kept["anchor"]
        self.anchor_here(learner, fisher, keep=1)
        if old:
            total = self.kept["importance"][0]
            self.kept["anchor"] = [old[0].lerp(learner.weights, torch.where(total > 0, fisher / total, 1))]

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        if self.options["fisher"] != "authors":
            super().after_backward(learner)
        elif self.options["ewc_lambda"]:
            self.pull(learner, authors_fisher(learner))


def authors_fisher(learner: Learner) -> Tensor:
    """Squared gradients of mean log p(fake), by chunks of 100. In train mode, so BatchNorm statistics move."""
    squares = torch.zeros_like(learner.weights)
    for chunk in split_batches(learner.mb_x, 100):
        squares += learner.gradient_of(chunk, lambda logits: F.log_softmax(logits, 1)[:, 1].mean()).square()
    return squares / 100
