"""The peer: Avalanche's strategies on torchvision's B0 with a DataLoader, on the paper's recipe."""

import time
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import qpsolvers
import torch
import torchvision
from avalanche.benchmarks import benchmark_from_datasets
from avalanche.benchmarks.utils import _make_taskaware_tensor_classification_dataset as tensor_dataset
from avalanche.core import SupervisedPlugin
from avalanche.evaluation.metrics import accuracy_metrics
from avalanche.training import EWC, GEM, Cumulative, Naive
from avalanche.training.plugins import EvaluationPlugin
from scipy.optimize import lsq_linear

from clofai_core.data.benchmark import Benchmark, Split
from clofai_core.detector.backbones.efficientnet import EfficientNetB0

BATCH, EPOCHS, MEMORY = 128, 3, 500


def stock_model(pretrained: bool) -> torch.nn.Module:
    model = torchvision.models.efficientnet_b0(num_classes=2, dropout=0)
    model.features.load_state_dict(EfficientNetB0(pretrained).layers.state_dict())
    return model


def scaled(split: Split, rows: Any = slice(None)) -> tuple[torch.Tensor, torch.Tensor]:
    """Decoded and normalised before the clock starts, so that the DataLoader has only to collate."""
    images = torch.from_numpy(split.images[rows]).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
    return images, torch.from_numpy(split.labels[rows]).long()


def _solve_qp(P: np.ndarray, q: np.ndarray, G: np.ndarray, h: np.ndarray, solver: str) -> np.ndarray:
    """In place of quadprog, which is GPL. With four variables at most, either takes no time."""
    root = np.linalg.cholesky(P).T
    return lsq_linear(root, -np.linalg.solve(root.T, q), (-h, np.inf), method="bvls").x


class _Stopwatch(SupervisedPlugin):
    """Notes when each step ends, and ends a stage early if only some of its steps are wanted."""

    def __init__(self, limit: int | None) -> None:
        super().__init__()
        self.limit = limit

    def before_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        self.planned, self.ticks = EPOCHS * len(strategy.dataloader), [time.perf_counter()]

    def after_training_iteration(self, strategy: Any, **kwargs: Any) -> None:
        strategy.loss.item()  # Avalanche's default logger waits for the device here too
        self.ticks.append(time.perf_counter())
        if self.limit and len(self.ticks) > self.limit:
            strategy.stop_training()


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the whole run; with a step limit, the skipped steps count at the stage's median
    step_seconds: list[float]  # for each stage
    test_rate: float  # images a second
    last_row: list[float]


def time_stock(
    name: str, benchmark: Benchmark, device: torch.device, step_limit: int | None, pretrained: bool
) -> Timing:
    qpsolvers.solve_qp = _solve_qp  # type: ignore[assignment]
    sets = [scaled(task.train) for task in benchmark.tasks]
    if name == "replay":  # Avalanche's Replay doubles every batch; the paper's, like ours, only adds the memory
        memory = [scaled(task.train, np.random.permutation(len(task.train))[:MEMORY]) for task in benchmark.tasks]
        sets = [tuple(map(torch.cat, zip(own, *memory[:t], strict=True))) for t, own in enumerate(sets)]  # type: ignore[misc]
    streams = benchmark_from_datasets(
        train=[tensor_dataset(*tensors, task_labels=0) for tensors in sets],
        test=[tensor_dataset(*scaled(task.test), task_labels=0) for task in benchmark.tasks],
    )
    for experience in (*(train := list(streams.train_stream)), *(test := list(streams.test_stream))):
        experience.task_labels, experience.task_label = [0], 0
    start = time.perf_counter()
    torch.manual_seed(123)
    model, watch = stock_model(pretrained).to(device), _Stopwatch(step_limit)
    peers: dict[str, tuple[Any, dict[str, float]]] = {
        "naive": (Naive, {}),
        "cumulative": (Cumulative, {}),
        "ewc": (EWC, {"ewc_lambda": 1e5 / 2}),
        "replay": (Naive, {}),
        "gem": (GEM, {"patterns_per_exp": MEMORY}),
    }
    kind, options = peers[name]
    strategy = kind(
        model=model,
        optimizer=torch.optim.Adam(model.parameters(), 1e-4),
        criterion=torch.nn.CrossEntropyLoss(),
        train_mb_size=BATCH,
        train_epochs=EPOCHS,
        eval_mb_size=BATCH,
        device=device,
        plugins=[watch],
        evaluator=EvaluationPlugin(accuracy_metrics(experience=True), loggers=[]),
        **options,
    )
    tests: list[float] = []
    skipped, steps, row = 0.0, [], []
    for experience in train:
        strategy.train(experience, eval_streams=[])
        steps.append(float(np.median([b - a for a, b in pairwise(watch.ticks)])))
        skipped += (watch.planned - len(watch.ticks) + 1) * steps[-1]
        if step_limit and tests:  # every stage's test is the same work
            skipped += tests[0]
            continue
        before = time.perf_counter()
        row = [value for key, value in strategy.eval(test).items() if "eval_phase" in key]
        tests.append(time.perf_counter() - before)
    images = sum(len(task.test) for task in benchmark.tasks)
    return Timing(time.perf_counter() - start + skipped, steps, images / float(np.median(tests)), row)
