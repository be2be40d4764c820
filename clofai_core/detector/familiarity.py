"""Whether an image is like those that a run learned from. It withholds verdicts and never changes a score."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from clofai_core.data.edits import edited
from clofai_core.detector.backbones.traces import TraceModel
from clofai_core.detector.detector import Detector
from clofai_core.detector.heads.discriminants import Discriminants
from clofai_core.detector.heads.gaussians import Gaussian, Planes, Sources

SURE = 0.8  # a verdict needs at least this probability
EDITED_IMAGES = 400
BLOCK = 8  # JPEG's


class Familiarity(nn.Module):
    """Gaussians of each source's pixel statistics, and of edited reals. It keeps no image.

    The trace model's head has such Gaussians already. A network's features are blind to recompression and
    rescaling, so for every other model these are of block spectra.

    A head of discriminants is stored with this module, which only a run's last stage keeps. The model's own
    checkpoints leave its covariances out, since each stage would repeat those of all the stages before it.
    """

    held_back: Tensor

    def __init__(self, model: Detector) -> None:
        super().__init__()
        self.borrowed = isinstance(model, TraceModel) and isinstance(model.head, Discriminants)
        width = model.width if self.borrowed else 3 * BLOCK**2
        self._model = (model,)  # in a tuple, so that it is not stored as a part of this module
        self.head = model.head if isinstance(model.head, Discriminants) else None
        self.own = None if self.borrowed else Discriminants(width)
        self.edited, self.against_edited = Sources(width), Planes(width)
        self.register_buffer("held_back", torch.zeros(0, 3))  # logit, label and novelty of each image
        # A Gaussian keeps its whitening, which is slow to make. A generator's never changes.
        self._reals: list[Gaussian] = []
        self._fakes: dict[int, Gaussian] = {}

    @property
    def sources(self) -> Discriminants:
        return self._model[0].head if self.own is None else self.own

    def prepare(self, reals: Tensor) -> None:
        chosen = reals[torch.randperm(len(reals))[:EDITED_IMAGES]].numpy()
        for images in map(torch.from_numpy, edited(chosen, int(torch.randint(2**31, ())))):
            self.edited.add(Gaussian.of(self._model[0].encode(images) if self.borrowed else block_spectra(images)))

    def learn(self, sample: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """Call it after the model has learned the task, with a way to get images and labels of that task."""
        if self.own is not None:
            images, labels = sample()
            self.own.learn(block_spectra(images), labels)
        self.against_edited.solve(self.sources.fakes, self.edited, others_changed=False)
        self._reals = []

    def novelty(self, images: Tensor, inputs: Tensor, logits: Tensor) -> Tensor:
        """How unlike the class that it is given each image is, [N]; about 1 for familiar images.

        Editing a photo leaves traces close to a generator's, so an image called fake also adds any log odds
        by which an edited real explains it better.
        """
        features = inputs.cpu() if self.borrowed else block_spectra(images)
        self._reals = self._reals or list(self.sources.reals)
        novelty = torch.stack([real.distance(features) for real in self._reals]).amin(0)
        generator, odds = self.sources.generator_scores(features).argmax(1), self.against_edited(features)
        for index in generator[logits > 0].unique().tolist():
            rows = (logits > 0) & (generator == index)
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
