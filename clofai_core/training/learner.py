"""Avalanche's supervised template, fed from tensors and working on flat weights."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from clofai_core.data.distortions import distort
from clofai_core.detector.detector import Detector
from clofai_core.detector.examples import Examples
from clofai_core.detector.importance import exact_fisher
from clofai_core.runs.config import Config, build_model
from clofai_core.training.feed import Feed
from clofai_core.training.flat import FlatAdam
from clofai_core.training.graphs import GraphedModel
from clofai_core.training.seeds import seeded

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "no QP solver found")  # only Avalanche's own GEM wants one
    from avalanche.benchmarks import CLExperience
    from avalanche.training.plugins import EvaluationPlugin
    from avalanche.training.templates import SupervisedTemplate

    warnings.filterwarnings("ignore", "No loggers specified")
    _NO_METRICS = EvaluationPlugin(loggers=[])  # the monitor evaluates instead

from clofai_core.strategies.base import Strategy

Objective = Tensor | Callable[[Tensor], Tensor]  # labels, or a loss as a function of the [N, 2] logits


def first_model(config: Config, size: int) -> Detector:
    """The model as a run finds it before its first task, on the CPU."""
    with seeded(config.seed, 0, "model"):
        return build_model(config, size, pretrained=config.pretrained)


class Learner(SupervisedTemplate):
    """What a strategy's hooks receive. Besides Avalanche's `mb_x`, `mb_y`, `mb_output` and `loss`, it has
    the flat `weights` and `gradient`, the `stage` (from 0) and the `task` being learned."""

    model: Detector
    optimizer: FlatAdam
    stage: int
    task: Examples

    def __init__(self, *, model: Detector, config: Config, feed: Feed, strategy: Strategy) -> None:
        super().__init__(
            model=model,
            optimizer=FlatAdam(model.trainable() or {"none": _nothing(model)}, config.learning_rate),
            train_mb_size=config.batch_size,
            train_epochs=config.epochs,
            device=model.device,
            evaluator=_NO_METRICS,
        )
        self.config, self.feed, self.strategy = config, feed, strategy
        self.weights, self.gradient = self.optimizer.flat.data, self.optimizer.gradient
        graphed = config.cuda_graphs and model.device.type == "cuda" and model.replayable and not model.frozen
        self._pass = GraphedModel(model, self.optimizer.flat) if graphed else model

    def begin(self, stage: int) -> None:
        self.stage = self.clock.train_exp_counter = stage
        self.task = self.feed.train(stage)
        self.model.frozen_statistics = self.config.batch_norm == "freeze" and stage > 0
        self._fisher: Tensor | None = None

    def learn(self, observers: Sequence[Any]) -> None:
        """Train on the task. Observers are Avalanche plugins that only look."""
        acts = self.stage > 0 or self.strategy.acts_on_first_task
        self._acting = self.strategy if acts else Strategy({})
        self.plugins = [self._acting, *observers, self.clock]
        experience = CLExperience(self.stage, None)
        self.train([experience], eval_streams=[])

    # For strategies

    def tasks_so_far(self) -> list[Examples]:
        return [*map(self.feed.train, range(self.stage)), self.task]

    def load(self, examples: Examples, index: Tensor) -> tuple[Tensor, Tensor]:
        """A batch on the device, augmented if the run asks for that."""
        inputs, labels = examples.take(index)
        if self.config.augment and not self.model.frozen:
            inputs = torch.from_numpy(distort(inputs.cpu().numpy(), None, int(torch.randint(2**62, ()))))
        return inputs.to(self.device), labels.to(self.device)

    def backpropagate(self, inputs: Tensor, objective: Objective) -> None:
        """One more training pass, added to `gradient`. Call it before the forward or after the backward."""
        logits = self._pass(inputs)
        (objective(logits) if callable(objective) else F.cross_entropy(logits, objective)).backward()

    def gradient_of(self, inputs: Tensor, objective: Objective) -> Tensor:
        """The gradient of one more training pass, leaving `gradient` as it was."""
        before = self.gradient.clone()
        self.gradient.zero_()
        self.backpropagate(inputs, objective)
        result = self.gradient.clone()
        self.gradient.copy_(before)
        return result

    def importance_sample(self) -> tuple[Tensor, Tensor]:
        return self.feed.importance_sample(self.task, self.stage)

    def fisher(self) -> Tensor:
        """The exact Fisher diagonal of the task just learned. Computed once, for the table and the strategy."""
        if self._fisher is None:
            self._fisher = exact_fisher(self.model, self.importance_sample()[0])
        return self._fisher

    def start_afresh(self) -> None:
        """Back to the first weights and a new optimiser. BatchNorm statistics are learned again too."""
        if self.stage > 0:
            first = first_model(self.config, self.feed.benchmark.size)
            source, target = (first.head, self.model.head) if first.frozen else (first, self.model)
            target.load_state_dict(source.state_dict())
            self.optimizer.load_moments({})
            self.model.frozen_statistics = False
            self.model.train()

    # Avalanche's steps

    def train_dataset_adaptation(self, **kwargs: Any) -> None:
        self.examples = self._acting.training_set(self)

    def make_train_dataloader(self, **kwargs: Any) -> None:
        """Made for each epoch instead."""

    def check_model_and_optimizer(self, **kwargs: Any) -> None:
        """The model never grows, and one optimiser lives through all tasks."""

    def training_epoch(self, **kwargs: Any) -> None:
        self.dataloader = self._acting.batches(self, self.examples)
        super().training_epoch(**kwargs)

    def forward(self) -> Tensor:
        return self._pass(self.mb_x)


def _nothing(model: Detector) -> torch.nn.Parameter:
    """Stands in for the parameters of a model that has none, since an optimiser needs one."""
    return torch.nn.Parameter(torch.zeros(1, device=model.device))
