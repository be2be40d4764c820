"""Memory Aware Synapses: importance is the mean of |∂z²/∂θ| over images."""

from clofai_core.detector.importance import output_sensitivity
from clofai_core.strategies.anchoring import Anchored
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import Declaration, stiffness

STRATEGY = Declaration(
    "Memory Aware Synapses",
    "Protects the weights that the output is most sensitive to. Needs no labels and keeps no images.",
    "Aljundi et al., 2018, arXiv:1711.09601",
    (stiffness("mas_lambda", 1.0, (0, 0.01, 0.1, 1, 100)),),
)


class MAS(Anchored):
    stiffness_key = "mas_lambda"

    def consolidate(self, learner: Learner) -> None:
        importance = output_sensitivity(learner.model, learner.importance_sample()[0])
        share = 1 / (learner.stage + 1)  # a running mean over tasks
        self.anchor_here(learner, importance, keep=1 - share, add=share)
