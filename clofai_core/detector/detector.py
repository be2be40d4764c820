"""What every model is: uint8 images in, the logit of "fake" out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


class Detector(nn.Module):
    """A backbone, `features`, under a head. The modules are named as in torchvision's EfficientNet.

    A frozen detector trains its head only. Its inputs are then features, which `encode` computes once.
    """

    replayable = False  # its passes can be captured as CUDA graphs

    def __init__(self, features: nn.Module, width: int) -> None:
        super().__init__()
        self.features, self.width = features, width
        self.classifier = nn.Sequential(nn.Identity(), nn.Linear(width, 1))
        self.frozen = False
        self.frozen_statistics = False  # BatchNorm layers stay in eval mode, whoever calls train()
        self.layer_by_layer = False  # every layer's own forward runs, so that hooks see it

    def embed(self, pixels: Tensor) -> Tensor:
        """[N, H, W, 3], from 0 to 255 → [N, width]."""
        raise NotImplementedError

    def prepare(self, reals: Tensor) -> None:
        """Fit whatever the backbone takes from real images, once, before the first task."""

    def forward(self, inputs: Tensor) -> Tensor:
        """[N, 2]: the logit z shown as [0, z], so that cross-entropy is the binary loss."""
        z = self.head(inputs if self.frozen else self.embed(inputs))
        return torch.cat([torch.zeros_like(z), z], 1)

    @property
    def head(self) -> Any:
        return self.classifier[1]

    @property
    def device(self) -> torch.device:
        return next(chain(self.head.parameters(), self.head.buffers())).device

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen:
            self.features.eval()
        elif self.frozen_statistics:
            for layer in self.modules():
                if isinstance(layer, _BatchNorm):
                    layer.eval()
        return self

    @contextmanager
    def looking(self, *, layer_by_layer: bool = False) -> Iterator[None]:
        """Eval mode for a while. It moves no statistics and draws no random numbers."""
        training, before = self.training, self.layer_by_layer
        if training:
            self.eval()
        self.layer_by_layer = layer_by_layer
        try:
            yield
        finally:
            self.layer_by_layer = before
            if training:
                self.train()

    def encode(self, images: Tensor) -> Tensor:
        """Images → the inputs of `forward`."""
        return self._in_chunks(self.embed, images) if self.frozen else images

    def features_of(self, inputs: Tensor) -> Tensor:
        return inputs.cpu() if self.frozen else self._in_chunks(self.embed, inputs)

    def logits_of(self, inputs: Tensor) -> Tensor:
        return self._in_chunks(lambda chunk: self(chunk)[:, 1], inputs)

    def chunk_size(self, inputs: Tensor) -> int:
        """As many inputs as keep a CPU's caches warm, or a GPU busy."""
        pixels = inputs[0].numel() // 3 if inputs.ndim == 4 else 32
        return max(1, (512 if self.device.type == "cpu" else 2048) * 32 * 32 // pixels)

    @torch.no_grad()
    def _in_chunks(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        device = self.device
        with self.looking():
            return torch.cat([function(x.to(device)) for x in inputs.split(self.chunk_size(inputs))]).cpu()


def signed(pixels: Tensor) -> Tensor:
    """[N, H, W, 3] from 0 to 255 → [N, 3, H, W] in [-1, 1], channels last in memory."""
    return (pixels.float() / 127.5 - 1).permute(0, 3, 1, 2)
