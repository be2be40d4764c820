"""Pull every weight towards its value after the last task, all equally hard."""

from clofai_core.strategies.base import Learner, Strategy
from clofai_core.strategies.declaration import Declaration, Setting

STRATEGY = Declaration(
    "L2 anchor",
    "Ties every weight to its old value with the same spring. EWC without the Fisher.",
    "Kirkpatrick et al., 2017, arXiv:1612.00796",
    (Setting("l2_lambda", 1.0, "Stiffness λ", "How hard weights are pulled back.", dial=(0, 0.1, 1, 10)),),
)


class L2(Strategy):
    def consolidate(self, learner: Learner) -> None:
        self.kept["anchor"] = [learner.weights.clone()]

    def after_backward(self, learner: Learner, **kwargs: object) -> None:
        learner.gradient += self.options["l2_lambda"] * (learner.weights - self.kept["anchor"][0])
