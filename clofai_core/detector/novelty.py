"""How unlike everything that a detector has learned an image is. It withholds verdicts, and never changes a score."""

import torch
from torch import Tensor, nn

from clofai_core.data.benchmark import FAKE
from clofai_core.detector.heads.base import Lesson, spread_of


class Novelty(nn.Module):
    """Called on images, the network's inputs for them and their logits, it gives [N] figures that are about 1 for
    familiar images and larger for others. It keeps no image."""

    # The least limits past which a verdict of real, and of fake, is withheld. Calibration may widen them.
    least_limits: tuple[float, float]
    fears_edits = False  # whether an edited real photo can look like a fake to the backbone

    def prepare(self, reals: Tensor) -> None:
        """Called once, with real images of the first task."""

    def learn(self, images: Tensor, lesson: Lesson) -> None:
        """Called after the head has learned. The lesson's rows are those of `images`; its features are inputs."""
        raise NotImplementedError


class FeatureNovelty(Novelty):
    """For photos: the squared distance to the mean features of the nearest source in the class that the image is
    given, as a multiple of that source's usual one."""

    least_limits = (1.6, 1.35)  # about 98% of a known source's images lie within the first, 92% the second
    scale: Tensor
    means: Tensor
    spreads: Tensor
    labels: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("means", torch.zeros(0, width))
        self.register_buffer("spreads", torch.zeros(0))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.uint8))

    def learn(self, images: Tensor, lesson: Lesson) -> None:
        if not len(self.means):
            self.scale = spread_of(lesson.features)
        for label in lesson.labels.unique():
            rows = lesson.labels == label
            x, count = lesson.features[rows] / self.scale, len(lesson.image[rows].unique())
            spread = x.var(0, correction=0).mean() * (count + 1) / max(count - 1, 1)  # that of new members
            self.means = torch.cat([self.means, x.mean(0, keepdim=True)])
            self.spreads = torch.cat([self.spreads, spread.clamp(min=1e-6)[None]])
            self.labels = torch.cat([self.labels, label[None].to(self.labels)])

    def forward(self, images: Tensor, inputs: Tensor, logits: Tensor) -> Tensor:
        distances = torch.cdist(inputs.cpu() / self.scale, self.means).square() / len(self.scale)
        return torch.where((logits > 0)[:, None] == (self.labels == FAKE), distances / self.spreads, torch.inf).amin(1)
