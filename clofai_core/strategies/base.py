"""What every strategy is: an Avalanche plugin that owns what it keeps between tasks."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from torch import Tensor

from clofai_core.detector.examples import Examples

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "no QP solver found")  # only Avalanche's own GEM wants one
    from avalanche.core import SupervisedPlugin

if TYPE_CHECKING:
    from clofai_core.training.learner import Learner
else:
    Learner = Any  # strategies name it only in annotations, and training imports them

__all__ = ["Learner", "Strategy"]


class Strategy(SupervisedPlugin):
    """Override `consolidate`, `training_set`, `batches` or any of Avalanche's hooks, such as `after_backward`.

    The first task is learned without the strategy, since there is nothing to protect yet. That is why the
    runs of a sweep can share it. A strategy that must take part sets `acts_on_first_task`.
    """

    acts_on_first_task = False

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.options = options
        # All that is carried from task to task. It is saved, restored and counted in bytes for the strategy.
        self.kept: dict[str, list[Tensor]] = defaultdict(list)

    def training_set(self, learner: Learner) -> Examples:
        return learner.task

    def batches(self, learner: Learner, examples: Examples) -> Iterator[tuple[Tensor, Tensor]]:
        """One epoch."""
        return (learner.load(examples, index) for index in examples.shuffled(learner.train_mb_size))

    def consolidate(self, learner: Learner) -> None:
        """Called when `learner.task` has been learned."""

    def bytes_kept(self, learner: Learner) -> int:
        return sum(tensor.nbytes for tensors in self.kept.values() for tensor in tensors)
