"""One discriminant for all generators, for features too wide to keep a covariance of each source.

It is ridge regression on the labels ±1, solved recursively: a lesson moves the weights so as to fit its images while
moving the scores of earlier images least. Those are remembered as a sketch S, with SᵀS ≈ Σ x xᵀ. Up to RANK images
the result is exactly that of fitting all lessons at once. Beyond that the sketch keeps the strongest directions,
and what it drops is added to the ridge (after Luo et al., "Robust Frequent Directions", 2019).
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from clofai_core.data.benchmark import FAKE
from clofai_core.detector.heads.base import Background, Head, Lesson, spread_of
from clofai_core.heartbeat import beat

RANK = 512
BLOCK = 1024  # rows solved at once
RIDGE = 0.1  # for rows of unit length
CONSTANT = 0.25  # the feature whose weight is the bias


class Ridge(Head):
    statistics = ("sketch",)
    centre: Tensor
    scale: Tensor
    weight: Tensor
    sketch: Tensor
    ridge: Tensor
    moments: Tensor
    generator_means: Tensor
    naming_weight: Tensor
    naming_bias: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("weight", torch.zeros(width + 1))
        self.register_buffer("sketch", torch.zeros(0, width + 1, dtype=torch.float16))
        self.register_buffer("ridge", torch.tensor(RIDGE))
        # For reals and for fakes: the count, sum and sum of squares of scores that images got when left out.
        self.register_buffer("moments", torch.zeros(2, 3))
        self.register_buffer("generator_means", torch.zeros(0, width + 1))
        self.register_buffer("naming_weight", torch.zeros(0, width + 1))
        self.register_buffer("naming_bias", torch.zeros(0))

    def standardise_by(self, features: Tensor) -> None:
        self.centre = features.mean(0)
        self.scale = spread_of(features) * math.sqrt(features.shape[1])

    def standardised(self, features: Tensor) -> Tensor:
        """[N, D] → rows of about unit length, [N, D + 1]."""
        return F.pad((features - self.centre) / self.scale, (0, 1), value=CONSTANT)

    def forward(self, features: Tensor) -> Tensor:
        return self.log_odds(self.standardised(features) @ self.weight)[:, None]

    def log_odds(self, scores: Tensor) -> Tensor:
        """The score as log odds, taking each class's left-out scores as normal, with the wider one's variance."""
        count, total, squares = self.moments.unbind(1)
        mean = total / count.clamp(min=1e-6)
        variance = (squares / count.clamp(min=1e-6) - mean.square()).max().clamp(min=0) + 0.5 / (count.min() + 1)
        slope = (mean[1] - mean[0]).clamp(min=1e-3) / variance
        return slope * (scores - mean.mean())

    def attribute(self, features: Tensor) -> Tensor | None:
        if not len(self.naming_bias):
            return None
        return (self.standardised(features.to(self.weight.device)) @ self.naming_weight.T + self.naming_bias).cpu()

    def background(self) -> Background:
        return Background(self.centre, self.scale, self.sketch.float(), float(self.ridge), CONSTANT)

    def learn(self, lesson: Lesson) -> None:
        device = self.weight.device
        self.cpu()  # solving needs float64, which not every device has
        features, fake = lesson.features, lesson.labels == FAKE
        if not len(self.sketch):
            self.standardise_by(features)
        # An image counts once, however many copies it has, and the classes count alike.
        images, image, copies = lesson.image.unique(return_inverse=True, return_counts=True)
        weights = 1 / copies[image]
        totals = torch.stack([weights[~fake].sum(), weights[fake].sum()])
        weights *= lesson.weight * len(images) / totals.count_nonzero() / totals[fake.long()]
        blocks = math.ceil(len(features) / BLOCK)
        for block in range(blocks):
            rows = image % blocks == block
            self.fit(self.standardised(features[rows]), fake[rows], weights[rows], image[rows])
        means = [self.standardised(features[fake].mean(0, keepdim=True))] if fake.any() else []
        self.name_generators(torch.cat([self.generator_means, *means]))
        self.to(device)

    def fit(self, x: Tensor, fake: Tensor, weights: Tensor, group: Tensor) -> Tensor:
        """Minimise Σ weight · (score − label)² + changeᵀ (ridge + SᵀS) change, in the space of the rows.

        It returns the score that each row would have had, were its whole group left out.
        """
        beat()
        root, labels, old = weights.sqrt(), 2.0 * fake - 1, len(self.sketch)
        rows = torch.cat([self.sketch.float(), root[:, None] * x])
        gram = rows @ rows.T
        inverse = self._inverse(gram)[:, old:]
        dual = inverse @ (root * (labels - x @ self.weight)).double()
        self.weight += dual.float() @ rows

        left_out = labels - torch.linalg.solve(inverse[old:] * (group[:, None] == group), dual[old:]).float() / root
        powers = left_out[:, None] ** torch.arange(3)
        self.moments.index_add_(0, fake.long(), weights[:, None] * powers)

        if len(rows) > RANK:
            beat()
            axes = torch.randn(len(rows), RANK, generator=torch.Generator().manual_seed(0))
            for _ in range(3):  # subspace iteration
                axes = torch.linalg.qr(gram @ axes).Q
            rows = axes.T @ rows
            self.ridge += (gram.trace() - rows.square().sum()).clamp(min=0) / rows.shape[1]
        self.sketch = rows.half()
        return left_out

    def name_generators(self, means: Tensor) -> None:
        """An image is put down to the generator whose mean, [generators, D + 1], is nearest after whitening."""
        sketch, gaps = self.sketch.float(), means - means.mean(0)
        within = (gaps @ sketch.T) @ self._inverse(sketch @ sketch.T).float() @ sketch
        self.generator_means, self.naming_weight = means, (gaps - within) / self.ridge
        self.naming_bias = -(self.naming_weight * (means + means.mean(0))).sum(1) / 2

    def _inverse(self, gram: Tensor) -> Tensor:
        return torch.cholesky_inverse(torch.linalg.cholesky(gram.double() + self.ridge * torch.eye(len(gram))))
