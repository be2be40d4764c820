"""The head of a network that is trained by gradient steps."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clofai_core.detector.heads.base import Head, Lesson

STIFFNESS = 0.1  # of the pull towards the present weights, for features of unit length


class Linear(nn.Linear, Head):
    def __init__(self, width: int) -> None:
        super().__init__(width, 1)

    def learn(self, lesson: Lesson) -> None:
        """Logistic regression that starts from the present weights, and is pulled back to them."""
        x, y = lesson.features, lesson.labels.float()
        now = self(x.to(self.weight.device)).detach().cpu()[:, 0]
        length = x.norm(dim=1).mean().clamp(min=1e-6)
        x = F.pad(x / length, (0, 1), value=1)
        change = torch.zeros(x.shape[1], requires_grad=True)
        solver = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            solver.zero_grad()
            fit = F.binary_cross_entropy_with_logits(now + x @ change, y, reduction="sum")
            (total := lesson.weight * fit + STIFFNESS * change.square().sum() / 2).backward()
            return total.detach()

        solver.step(loss)
        with torch.no_grad():
            self.weight += (change[:-1] / length).to(self.weight.device)
            self.bias += float(change[-1])
