"""The base of strategies that keep a fixed, class-balanced memory of each task."""

import torch
import torch.nn.functional as F
from torch import Tensor

from clofai_core.detector.examples import Examples
from clofai_core.strategies.base import Learner, Strategy


class Rehearsal(Strategy):
    @property
    def memory(self) -> Examples:
        """One part for each finished task."""
        return Examples(list(zip(self.kept["inputs"], self.kept["labels"], strict=True)))

    def consolidate(self, learner: Learner) -> None:
        task = learner.task
        classes = [torch.nonzero(task.labels == label)[:, 0] for label in (0, 1)]
        count = min(self.options["memory_per_task"] // 2, *map(len, classes))
        if self.options["memory_selection"] == "herding":
            features = torch.cat([learner.model.features_of(inputs) for inputs, _ in task.parts])
            chosen = [members[herd(features[members], count)] for members in classes]
        else:
            chosen = [members[torch.randperm(len(members))[:count]] for members in classes]
        inputs, labels = task.take(torch.cat(chosen))
        self.kept["inputs"].append(inputs.to(learner.device))
        self.kept["labels"].append(labels.to(learner.device, torch.uint8))

    def draw(self, count: int) -> Tensor:
        """Indices into the memory, at random and in rising order."""
        return torch.randperm(len(self.memory))[:count].sort().values


def herd(features: Tensor, count: int) -> Tensor:
    """Greedily pick the rows whose running mean stays nearest the mean of all (iCaRL, Algorithm 4)."""
    features = F.normalize(features, dim=1)
    mean, gap = features.mean(0), torch.zeros(features.shape[1])
    cost = features.square().sum(1)
    chosen = []
    for _ in range(count):
        gap += mean
        chosen.append(int((cost - 2 * features @ gap).argmin()))  # ‖gap − f‖², less a constant
        gap -= features[chosen[-1]]
        cost[chosen[-1]] = torch.inf
    return torch.tensor(chosen)
