"""A run's answer on an image: a calibrated probability, and a verdict that it may withhold."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import torch
from scipy.special import expit

from clofai_core.data.threads import map_files
from clofai_core.detector.network import Network
from clofai_core.errors import ClofaiError
from clofai_core.runs.store import Run
from clofai_core.scoring.inputs import Item, Views, views_of
from clofai_core.training.checkpoints import load_detector, network_after

BATCH_PIXELS = 256 * 32 * 32


@dataclass(frozen=True)
class Score:
    path: str
    p_fake: float | None = None
    verdict: str | None = None  # real, fake or unsure
    reason: str | None = None  # why it is unsure
    generator: str | None = None  # of a fake: the task whose generator it is most like, if the model can tell
    error: str | None = None

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


class Scorer:
    """A run's detector after its last finished task, on the CPU."""

    def __init__(self, run: Run) -> None:
        self.detector = load_detector(run)
        self.run, self.stages, self.data = run, run.stages()[: len(self.detector.record.sources)], run.data()
        self.model = self.detector.network
        self._models = {len(self.stages) - 1: self.model}

    def model_after(self, stage: int) -> Network:
        if stage not in self._models:
            self._models[stage] = network_after(self.run, stage, self.detector)
        return self._models[stage]

    def views(self, item: Item) -> Views:
        return views_of(item, self.data["size"], self.data["fit"])

    def score(self, items: Iterable[Item]) -> Iterator[Score]:
        return (score for score, _ in self.score_with_views(items))

    def score_with_views(self, items: Iterable[Item]) -> Iterator[tuple[Score, Views | None]]:
        """In order, a batch at a time. A file that cannot be read gets its own error."""

        def read(item: Item) -> Views | str:
            try:
                return self.views(item)
            except ClofaiError as error:
                return str(error)

        batch: list[tuple[str, Views | str]] = []
        pixels = 0
        for item, views in map_files(read, items, lambda item: item.size):
            batch.append((item.name, views))
            pixels += views.tiles.size // 3 if isinstance(views, Views) else 1024
            if pixels >= BATCH_PIXELS:
                yield from self._answer(batch)
                batch, pixels = [], 0
        yield from self._answer(batch)

    def by_stage(self, views: Views) -> list[float]:
        """The probability of fake that the image was given after each task."""
        inputs = self.model.encode(flat(views))
        logits = [self.model_after(stage).logits_of(inputs).mean() for stage in range(len(self.stages))]
        return [float(expit(stage["slope"] * float(z))) for stage, z in zip(self.stages, logits, strict=True)]

    def _answer(self, batch: list[tuple[str, Views | str]]) -> Iterator[tuple[Score, Views | None]]:
        if readable := [views for _, views in batch if isinstance(views, Views)]:
            tiles, sides = list(map(flat, readable)), [views.side for views in readable]
            answers = iter(self.detector.predict(torch.cat(tiles), tiles=list(map(len, tiles)), sides=sides))
        for name, views in batch:
            if isinstance(views, str):
                yield Score(name, error=views), None
            else:
                answer = next(answers)
                yield Score(name, answer.p_fake, answer.verdict, answer.reason, answer.generator), views


def flat(views: Views) -> torch.Tensor:
    """uint8 [tiles, S, S, 3]."""
    return torch.from_numpy(views.tiles.reshape(-1, *views.tiles.shape[2:]).copy())
