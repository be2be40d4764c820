"""A finished head, with a correction for each lesson that it has been taught since.

A correction is a gate: a linear score of how far an image belongs to the lesson, clipped to [0, 1], times a push
towards the lesson's label. The score is a ridge regression of 1 on the lesson's images and 0 on the earlier ones. Its
gate opens only above nearly all of those, so they keep their logits exactly. Refitting the head itself hard enough
to gain as much would move every logit a little, and those errors would add up from lesson to lesson.
"""

import torch
from torch import Tensor

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.detector.heads.base import Background, Head, Lesson
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat

WEIGHT = 8  # of a lesson's image, as a multiple of the ridge, so that a stiffer head is taught as readily
OPENS, RAMP = 0.2, 0.25  # the least score at which a gate begins to open, and how much further it is fully open
SHUT = 0.99  # the share of the other class's anchors for which it stays shut
MARGIN = 6  # the logit to which an open gate carries the lesson's worst image
NAMES_FROM = 0.25  # how far a gate must be open for its lesson to be named as the generator


class Taught(Head):
    direction: Tensor
    offset: Tensor
    push: Tensor
    labels: Tensor

    def __init__(self, base: Head, width: int) -> None:
        super().__init__()
        self.base, self.statistics = base, tuple(f"base.{name}" for name in base.statistics)
        self.register_buffer("direction", torch.zeros(0, width))  # a row for each gate
        self.register_buffer("offset", torch.zeros(0))
        self.register_buffer("push", torch.zeros(0))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.uint8))

    def gates(self, features: Tensor) -> Tensor:
        """[N, gates], from 0 for shut to 1 for open."""
        return (features @ self.direction.T + self.offset).clamp(0, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.base(features) + self.gates(features) @ self.push[:, None]

    def attribute(self, features: Tensor) -> Tensor | None:
        if (earlier := self.base.attribute(features)) is None:
            return None
        opened = self.gates(features)[:, self.labels == FAKE]
        return torch.cat([earlier - earlier.amax(1, keepdim=True), opened - NAMES_FROM], 1)

    @torch.no_grad()
    def learn(self, lesson: Lesson) -> None:
        """Adds a gate for each class in the lesson."""
        if (background := self.base.background()) is None:
            raise ClofaiError("This detector's head is of a kind that takes no gates.")
        anchors = lesson.anchors or Lesson.of(lesson.features[:0], lesson.labels[:0])
        signed = self(lesson.features)[:, 0] * (2.0 * lesson.labels - 1)
        for label in (REAL, FAKE):
            if (own := lesson.labels == label).any():
                others = anchors.features[anchors.labels != label]
                direction, offset = membership(lesson, own, background)
                opens = max(OPENS, float((others @ direction + offset).quantile(SHUT))) if len(others) else OPENS
                push = (MARGIN - signed[own].min()).clamp(min=0) * (2 * label - 1)
                row = direction / RAMP, (offset - opens) / RAMP, push, torch.tensor(label)
                for (name, old), new in zip(list(self.named_buffers(recurse=False)), row, strict=True):
                    setattr(self, name, torch.cat([old, new[None].to(old)]))


def membership(lesson: Lesson, own: Tensor, background: Background) -> tuple[Tensor, Tensor]:
    """The weights and bias of a score that is about 1 on the lesson's rows `own`, and 0 on its others and before it."""
    beat()
    _, image, copies = lesson.image.unique(return_inverse=True, return_counts=True)
    root = (WEIGHT * background.ridge * lesson.weight / copies[image]).sqrt()  # copies share their image's weight
    rows = torch.cat([background.rows, root[:, None] * background.standardised(lesson.features)])
    targets = torch.cat([torch.zeros(len(background.rows)), root * own]).double()
    gram = (rows @ rows.T).double() + background.ridge * torch.eye(len(rows))
    weight = torch.linalg.solve(gram, targets).float() @ rows
    direction = weight[:-1] / background.scale
    return direction, weight[-1] * background.constant - direction @ background.centre
