"""A benchmark's tasks as a model's inputs, on the device where they fit."""

import tempfile
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from clofai_core.data.benchmark import REAL, Benchmark, Split
from clofai_core.data.distortions import distort
from clofai_core.detector.detector import Detector
from clofai_core.detector.examples import Examples
from clofai_core.home import home_folder
from clofai_core.runs.config import Config
from clofai_core.training.seeds import balanced_sample, derive

CHUNK_BYTES = 2**26


class Feed:
    def __init__(self, benchmark: Benchmark, config: Config, model: Detector) -> None:
        self.benchmark, self.config, self.model = benchmark, config, model

    def first_reals(self) -> Tensor:
        """Real training images of the first task, for a model that fits its features to them."""
        first = self.benchmark.tasks[0].train
        reals = np.intersect1d(np.flatnonzero(first.labels == REAL), self.trained(0))
        enough = np.random.default_rng(self.config.seed).permutation(reals)[: CHUNK_BYTES // first.images[0].nbytes]
        return torch.from_numpy(self._augmented(first.images[np.sort(enough)], 0))

    def train(self, stage: int) -> Examples:
        split = self.benchmark.tasks[stage].train
        if self.config.held_back:
            split = _subset(split, self.trained(stage))
        if not self.model.frozen:
            return Examples([self._placed(torch.from_numpy(split.images), split.labels)])
        step = max(1, CHUNK_BYTES // split.images[0].nbytes)
        chunks = (self._augmented(split.images[at : at + step], stage + at) for at in range(0, len(split), step))
        features = torch.cat([self.model.encode(torch.from_numpy(chunk)) for chunk in chunks])
        return Examples([self._placed(features, split.labels)])

    def importance_sample(self, task: Examples, stage: int) -> tuple[Tensor, Tensor]:
        seed = derive(self.config.seed, stage, "importance")
        return task.take(torch.from_numpy(balanced_sample(task.labels.numpy(), self.config.fisher_images, seed)))

    def calibration(self, stage: int) -> tuple[Tensor, Tensor]:
        """Held-back images of a task, and their labels; where there are none, a sample of those trained on."""
        held_back = self._held_back(stage)
        among, count = (held_back, 2000) if len(held_back) else (self.trained(stage), 256)
        return self._sample(stage, among, count, "calibration")

    def familiar(self, stage: int) -> tuple[Tensor, Tensor]:
        """A sample of the images trained on, and their labels."""
        return self._sample(stage, self.trained(stage), 2000, "familiar")

    def _sample(self, stage: int, among: np.ndarray, count: int, purpose: str) -> tuple[Tensor, Tensor]:
        split = self.benchmark.tasks[stage].train
        count = min(count, CHUNK_BYTES // split.images[0].nbytes)
        index = among[balanced_sample(split.labels[among], count, derive(self.config.seed, stage, purpose))]
        return torch.from_numpy(self._augmented(split.images[index], stage)), torch.from_numpy(split.labels[index])

    def trained(self, stage: int) -> np.ndarray:
        """The rows of a task's training split that are not held back."""
        return np.setdiff1d(np.arange(len(self.benchmark.tasks[stage].train)), self._held_back(stage))

    @cached_property
    def tests(self) -> list[Tensor]:
        splits = [task.test for task in self.benchmark.tasks]
        return [self._placed(self.model.encode(torch.from_numpy(s.images)), s.labels)[0] for s in splits]

    def _held_back(self, stage: int) -> np.ndarray:
        labels, share = self.benchmark.tasks[stage].train.labels, self.config.held_back
        count = 2 * int(share * np.bincount(labels).min())
        return balanced_sample(labels, count, derive(self.config.seed, stage, "held back"))

    def _augmented(self, images: np.ndarray, salt: int) -> np.ndarray:
        """For images that are seen once. A network's batches are distorted anew as they are loaded."""
        return distort(images, None, derive(self.config.seed, salt, "augment")) if self.config.augment else images

    def _placed(self, inputs: Tensor, labels: np.ndarray) -> tuple[Tensor, Tensor]:
        """On the GPU if the whole benchmark takes under a quarter of it; otherwise batches stream from disk."""
        device = self.model.device
        total = sum(task.train.images.nbytes + task.test.images.nbytes for task in self.benchmark.tasks)
        room = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 2**32
        device = device if total < room / 4 else torch.device("cpu")
        return inputs.to(device), torch.from_numpy(labels).to(device)


def _subset(split: Split, index: np.ndarray) -> Split:
    """Copied to a nameless file, since a task may be larger than memory."""
    with tempfile.TemporaryFile(dir=home_folder("decoded")) as file:
        for row in index:
            file.write(split.images[row].data)
        file.flush()
        images = np.memmap(file, np.uint8, "c", shape=(len(index), *split.images.shape[1:]))
    return Split(images, split.labels[index])
