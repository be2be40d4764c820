"""A run's answer on an image: a calibrated probability, and a verdict that it may withhold."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from clofai_core.data.threads import map_files
from clofai_core.detector.detector import Detector
from clofai_core.detector.familiarity import SURE, Familiarity
from clofai_core.detector.heads.discriminants import Discriminants
from clofai_core.detector.weights import load_weights
from clofai_core.errors import ClofaiError
from clofai_core.runs.config import build_model
from clofai_core.runs.store import Run
from clofai_core.scoring.inputs import Item, Views, views_of

SIZE_TOLERANCE = 1.1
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
    """A run's model after its last finished task, on the CPU."""

    def __init__(self, run: Run) -> None:
        self.run, self.stages, self.data = run, run.stages(), run.data()
        _ = run.config  # a run in a newer format is refused as such
        if not self.stages:
            raise ClofaiError(f"Run {run.id} has not finished a task, so it has no model to score with.")
        self._models: dict[int, Detector] = {}
        self.model = self.model_after(len(self.stages) - 1)
        self.familiarity = Familiarity(self.model)
        load_weights(self.familiarity, run.familiarity(len(self.stages) - 1))

    def model_after(self, stage: int) -> Detector:
        if stage not in self._models:
            model = build_model(self.run.config, self.data["size"])
            load_weights(model, self.run.weights(stage))
            self._models[stage] = model.eval()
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
        models = map(self.model_after, range(len(self.stages)))
        logits = [model.logits_of(model.encode(flat(views))).mean() for model in models]
        return [float(expit(stage["slope"] * float(z))) for stage, z in zip(self.stages, logits, strict=True)]

    @torch.no_grad()
    def _answer(self, batch: list[tuple[str, Views | str]]) -> Iterator[tuple[Score, Views | None]]:
        if readable := [flat(views) for _, views in batch if isinstance(views, Views)]:
            images = torch.cat(readable)
            inputs = self.model.encode(images)
            logits = self.model.logits_of(inputs)
            novelty = self.familiarity.novelty(images, inputs, logits).numpy()
            head = self.model.head
            naming = head.generator_scores(inputs).numpy() if isinstance(head, Discriminants) else None
        start = 0
        for name, views in batch:
            if isinstance(views, str):
                yield Score(name, error=views), None
                continue
            own = slice(start, start := start + len(flat(views)))
            p_fake = round(float(expit(self.stages[-1]["slope"] * float(logits[own].mean()))), 6)
            reason = self._doubt(p_fake, float(np.median(novelty[own])), views.side)
            verdict = "unsure" if reason else "fake" if p_fake > 0.5 else "real"
            named = naming is not None and verdict == "fake"
            generator = self.data["tasks"][naming[own].mean(0).argmax()] if named else None  # type: ignore[index]
            yield Score(name, p_fake, verdict, reason, generator), views

    def _doubt(self, p_fake: float, novelty: float, side: int) -> str | None:
        least, most = self.data["source_sides"]
        if self.data["fit"] == "crop":  # any image that needs no enlarging is seen at native resolution
            least, most = min(least, self.data["size"]), max(most, side)
        if not least / SIZE_TOLERANCE <= side <= most * SIZE_TOLERANCE:
            learned = f"{least}" if least == most else f"{least} to {most}"
            return (
                f"Its short side is {side} pixels, and the run learned from images of {learned}; "
                "rescaling changes the traces that the model reads."
            )
        limits = self.stages[-1]["novelty_limits"]
        if novelty >= limits["real"]:
            return "It is unlike the images that the run learned from: recompressed, rescaled or from elsewhere."
        if 1 - SURE < p_fake < SURE:
            return "The evidence is too weak either way."
        if p_fake >= SURE and novelty >= limits["fake"]:
            return "It is not typical of the fakes that the run learned, and edited real photos can score as high."
        return None


def flat(views: Views) -> torch.Tensor:
    """uint8 [tiles, S, S, 3]."""
    return torch.from_numpy(views.tiles.reshape(-1, *views.tiles.shape[2:]).copy())
