"""Features of images that a detector was not trained on. They let it be checked again once the images are gone."""

import torch
from torch import Tensor, nn


class Samples(nn.Module):
    """Rows that grow with every task. The features hold only for as long as the backbone stays as it is."""

    features: Tensor
    labels: Tensor
    source: Tensor
    degraded: Tensor
    novelty: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("features", torch.zeros(0, width, dtype=torch.float16))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.uint8))
        self.register_buffer("source", torch.zeros(0, dtype=torch.long))  # a place in the detector's `sources`
        self.register_buffer("degraded", torch.zeros(0, dtype=torch.bool))  # rescaled and recompressed on purpose
        self.register_buffer("novelty", torch.zeros(0))  # as it was when the row was added

    def __len__(self) -> int:
        return len(self.labels)

    def add(self, features: Tensor, labels: Tensor, source: int, degraded: Tensor, novelty: Tensor) -> None:
        rows = features.clamp(-6e4, 6e4), labels, torch.full((len(labels),), source), degraded, novelty
        for (name, old), new in zip(list(self.named_buffers()), rows, strict=True):
            setattr(self, name, torch.cat([old, new.to(old)]))

    def clear(self) -> None:
        for name, old in list(self.named_buffers()):
            setattr(self, name, old[:0].clone())
