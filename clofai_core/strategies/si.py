"""Synaptic Intelligence: importance is Σ_steps −g · Δθ / (total drift² + ξ)."""

from typing import Any

import torch

from clofai_core.strategies.anchoring import Anchored
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import Declaration, Setting, stiffness

STRATEGY = Declaration(
    "Synaptic Intelligence",
    "Protects each weight by how much it lowered the loss along the path of training. Keeps no images. "
    "Its λ is twice the paper's c.",
    "Zenke, Poole and Ganguli, 2017, arXiv:1703.04200",
    (
        stiffness("si_lambda", 10.0, (0, 0.1, 1, 10, 1000)),
        Setting("si_damping", 1e-3, "Damping ξ", "Bounds the importance of weights that hardly moved.", 1e-12),
    ),
)


class SI(Anchored):
    stiffness_key = "si_lambda"
    acts_on_first_task = True

    def before_training_exp(self, learner: Learner, **kwargs: Any) -> None:
        self.start = learner.weights.clone()
        self.path = torch.zeros_like(self.start)

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        self.task_gradient, self.previous = learner.gradient.clone(), learner.weights.clone()
        super().after_backward(learner)

    def after_update(self, learner: Learner, **kwargs: Any) -> None:
        self.path.addcmul_(self.task_gradient, self.previous.sub_(learner.weights))

    def consolidate(self, learner: Learner) -> None:
        drift = learner.weights - self.start
        # A negative importance would push the weight away without bound.
        self.anchor_here(learner, self.path.clamp(min=0) / (drift**2 + self.options["si_damping"]), keep=1)
