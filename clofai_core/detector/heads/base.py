"""What every head is, whether gradient steps train it or it is solved in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clofai_core.data.benchmark import FAKE, REAL


@dataclass(frozen=True)
class Lesson:
    """The features of one source's images, on the CPU. It may hold reals, fakes or both."""

    features: Tensor  # [N, D]
    labels: Tensor  # [N], REAL or FAKE
    image: Tensor  # [N]: which image each row shows. Rows that share one are copies of it.
    degraded: Tensor  # [N], bool: the row was rescaled and recompressed for training
    weight: float = 1  # how much one of its images counts, beside one of an earlier lesson
    anchors: "Lesson | None" = None  # earlier images, whose scores should stay as they are

    @classmethod
    def of(cls, features: Tensor, labels: Tensor) -> "Lesson":
        """Of images as they came, each of them once."""
        return cls(features, labels, torch.arange(len(labels)), torch.zeros(len(labels), dtype=torch.bool))

    def kinds(self) -> Iterator[tuple[int, Tensor]]:
        """The label and the features of its reals and then its fakes, with the degraded ones apart."""
        for label in (REAL, FAKE):
            for degraded in (False, True):
                if (rows := (self.labels == label) & (self.degraded == degraded)).any():
                    yield label, self.features[rows]


@dataclass(frozen=True)
class Background:
    """Where the features of earlier images lie, for a ridge regression that is to give them 0."""

    centre: Tensor  # [D]
    scale: Tensor  # [D]: it brings a row to about unit length
    rows: Tensor  # [M, D + 1], standardised: the images' own, or a sketch with the same second moments
    ridge: float
    constant: float  # the last column, whose weight is the bias

    def standardised(self, features: Tensor) -> Tensor:
        return F.pad((features - self.centre) / self.scale, (0, 1), value=self.constant)


class Head(nn.Module):
    """Called on features [N, D], it gives the log odds of fake, [N, 1]."""

    statistics: tuple[str, ...] = ()  # the buffers that only further learning needs, which earlier stages leave out

    def learn(self, lesson: Lesson) -> None:
        """Add what a lesson shows, with no access to earlier ones."""
        raise NotImplementedError

    def background(self) -> Background | None:
        """What the head remembers of earlier images, if that is enough for a lesson to be fitted around it."""
        return None

    def attribute(self, features: Tensor) -> Tensor | None:
        """Logits [N, lessons that had fakes] of which generator made each image, if the head can tell."""
        return None

    def source_models(self) -> "Head | None":
        """The head, if it keeps a Gaussian of every source, which then need not be kept twice."""
        return None


def spread_of(features: Tensor) -> Tensor:
    """[N, D] → what to divide each feature by: its standard deviation, raised so that a quiet one is not blown up."""
    spread = features.std(0, correction=0)
    return spread + 0.1 * spread.mean() + 1e-6
