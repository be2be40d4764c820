"""Novelty for backbones that read pixels, to which a rescaled or recompressed image is another kind of image."""

from dataclasses import replace

import torch
from torch import Tensor

from clofai_core.data.edits import edited
from clofai_core.detector.heads.base import Lesson
from clofai_core.detector.heads.discriminants import Discriminants
from clofai_core.detector.heads.gaussians import Gaussian, Planes, Sources
from clofai_core.detector.network import Network
from clofai_core.detector.novelty import Novelty

EDITED_IMAGES = 400
BLOCK = 8  # JPEG's


class PixelNovelty(Novelty):
    """The Mahalanobis distance of an image's pixel statistics from those of the class that it is given.

    Editing a photo leaves traces close to a generator's. So an image that is called fake also adds any log odds
    by which "a real image, edited" explains it better.

    Where the network's features are pixel statistics and its head keeps a Gaussian of each source, those serve.
    Otherwise it keeps Gaussians of its own, of JPEG-block spectra.
    """

    least_limits = (2.0, 1.15)  # held-back images may share photos with the training images, so new photos lie further
    fears_edits = True

    def __init__(self, network: Network) -> None:
        super().__init__()
        shares = network.backbone.reads_traces and network.head.source_models() is not None
        width = network.backbone.width if shares else 3 * BLOCK**2
        self.own = None if shares else Discriminants(width)
        self.edited, self.against_edited = Sources(width), Planes(width)
        self.__dict__["network"] = network  # not as a submodule, which would be stored with this one
        # A Gaussian keeps its whitening, which is slow to make. That of a source of fakes never changes.
        self._reals: list[Gaussian] = []
        self._fakes: dict[int, Gaussian] = {}

    network: Network

    @property
    def sources(self) -> Discriminants:
        return self.own or self.network.head.source_models()

    def prepare(self, reals: Tensor) -> None:
        chosen = reals[torch.randperm(len(reals))[:EDITED_IMAGES]].numpy()
        for images in map(torch.from_numpy, edited(chosen, int(torch.randint(2**31, ())))):
            self.edited.add(Gaussian.of(block_spectra(images) if self.own else self.network.encode(images)))

    def learn(self, images: Tensor, lesson: Lesson) -> None:
        if self.own:
            self.own.learn(replace(lesson, features=block_spectra(images)))
        self.against_edited.solve(self.sources.fakes, self.edited)
        self._reals = []

    def forward(self, images: Tensor, inputs: Tensor, logits: Tensor) -> Tensor:
        features = block_spectra(images) if self.own else inputs.cpu()
        self._reals = self._reals or list(self.sources.reals)
        novelty = torch.stack([real.distance(features) for real in self._reals]).amin(0)
        source, odds = self.sources.source_scores(features).argmax(1), self.against_edited(features)
        for index in source[logits > 0].unique().tolist():
            rows = (logits > 0) & (source == index)
            if index not in self._fakes:
                self._fakes[index] = self.sources.fakes[index]
            novelty[rows] = self._fakes[index].distance(features[rows]) + (-odds[rows, index]).amax(1).relu()
        return novelty


def block_spectra(images: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] → the mean log size of each 8×8 cosine coefficient of Y, Cb and Cr, [N, 192]."""
    k = torch.arange(BLOCK)
    cosines = torch.cos(torch.pi * k[:, None] * (k + 0.5) / BLOCK) / 2
    colours = torch.tensor([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
    basis = torch.kron(colours, torch.kron(cosines, cosines))  # [192, 3 × 8 × 8]
    parts = []
    for chunk in images.split(max(1, 2**18 // images[0].numel())):
        blocks = chunk.unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK).flatten(3).flatten(1, 2)
        parts.append((blocks.float() @ basis.T).abs_().add_(0.3).log_().mean(1))
    return torch.cat(parts)
