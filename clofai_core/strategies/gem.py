"""Gradient Episodic Memory: take the nearest gradient along which no old loss rises."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import MEMORY, Declaration, Setting
from clofai_core.strategies.memory import Rehearsal

STRATEGY = Declaration(
    "GEM",
    "Bends each step so that the loss on no old task's stored images rises. One more pass for each old task.",
    "Lopez-Paz and Ranzato, 2017, arXiv:1706.08840",
    (*MEMORY, Setting("gem_margin", 0.5, "Margin", "The least pull towards each old task in a bent step.")),
)


class GEM(Rehearsal):
    def before_training_exp(self, learner: Learner, **kwargs: Any) -> None:
        self.old = learner.weights.new_empty(learner.stage, len(learner.weights))  # [old tasks, parameters]

    def before_training_iteration(self, learner: Learner, **kwargs: Any) -> None:
        # In train mode, as in Avalanche: old images reach the BatchNorm statistics.
        for row, task in zip(self.old, self.memory.tasks(), strict=True):
            learner.gradient.zero_()
            learner.backpropagate(*learner.load(task, torch.arange(len(task))))
            row.copy_(learner.gradient)

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        project(learner.gradient, self.old, self.options["gem_margin"])


def project(gradient: Tensor, old: Tensor, margin: float) -> None:
    """In place: g += Gᵀv, with v ≥ margin minimising ½ vᵀGGᵀv + (Gg)ᵀv. Untouched if Gg ≥ 0."""
    agreement = _dots(old, gradient[None])[:, 0]
    if (agreement < 0).any():
        gram = _dots(old, old) + 1e-3 * np.eye(len(old))  # the ridge is the GEM authors' and Avalanche's
        values, vectors = np.linalg.eigh(gram)
        root = np.sqrt(values.clip(min=1e-3))[:, None] * vectors.T  # rootᵀ root = gram
        # With v = margin + u, this is least squares in u ≥ 0.
        above = nnls(root, -np.linalg.solve(root.T, agreement + margin * gram.sum(1)))[0]
        for row, weight in zip(old, margin + above, strict=True):
            gradient.add_(row, alpha=weight)


def _dots(a: Tensor, b: Tensor) -> np.ndarray:
    """a @ b.T. Short float32 sums, added up in float64, are as good as float64 without the copies."""
    blocks = [x @ y.T for x, y in zip(a.split(2**17, 1), b.split(2**17, 1), strict=True)]
    return torch.stack(blocks).cpu().double().sum(0).numpy()
