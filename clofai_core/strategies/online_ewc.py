"""Online EWC: one anchor at the latest weights, and a Fisher that fades."""

from clofai_core.strategies.anchoring import Anchored
from clofai_core.strategies.base import Learner
from clofai_core.strategies.declaration import EWC_LAMBDA, Declaration, Setting, replace

STRATEGY = Declaration(
    "Online EWC",
    "EWC with a single anchor at the latest weights, and importance that fades from task to task.",
    "Schwarz et al., 2018, arXiv:1805.06370",
    (
        replace(EWC_LAMBDA, default=1e3),
        Setting("ewc_decay", 0.9, "Decay γ", "The share of old importance kept at each task.", high=1),
    ),
)


class OnlineEWC(Anchored):
    stiffness_key = "ewc_lambda"

    def consolidate(self, learner: Learner) -> None:
        self.anchor_here(learner, learner.fisher(), keep=self.options["ewc_decay"])
