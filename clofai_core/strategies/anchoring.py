"""The base of strategies that add λ/2 · Σ importance · (θ − anchor)² to the loss."""

from typing import Any

from torch import Tensor

from clofai_core.strategies.base import Learner, Strategy


class Anchored(Strategy):
    stiffness_key: str  # the setting that holds λ

    def after_backward(self, learner: Learner, **kwargs: Any) -> None:
        if self.kept["importance"]:
            self.pull(learner, self.kept["importance"][0])

    def pull(self, learner: Learner, importance: Tensor) -> None:
        """Add the penalty's gradient, λ · importance · (θ − anchor)."""
        drift = learner.weights - self.kept["anchor"][0]
        learner.gradient.addcmul_(importance, drift, value=self.options[self.stiffness_key])

    def anchor_here(self, learner: Learner, importance: Tensor, *, keep: float, add: float = 1) -> None:
        """Move the anchor to today's weights, with `keep` × the old importance + `add` × the new."""
        old = self.kept["importance"]
        self.kept["importance"] = [keep * old[0] + add * importance if old else importance]
        self.kept["anchor"] = [learner.weights.clone()]
