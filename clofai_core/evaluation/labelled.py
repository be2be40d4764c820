"""Tests detectors on labelled images, leaving out those that any of them was trained on."""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from clofai_core.data.benchmark import CLASSES, FAKE
from clofai_core.data.decoding import as_text, reporting
from clofai_core.data.listing import Listing, Record
from clofai_core.data.threads import map_files
from clofai_core.detector.signatures import are_among, signatures
from clofai_core.errors import ClofaiError
from clofai_core.evaluation.report import Answer, summarise
from clofai_core.progress import Progress
from clofai_core.runs.versions import Model
from clofai_core.scoring.inputs import Item, Views
from clofai_core.scoring.scorer import BATCH_PIXELS, scorer_of

MISTAKES = 12  # of each kind that are listed
THUMBNAIL_SIDE = 160
FEW_REALS = 100  # under this, 1% of them is less than one
Read = tuple[Record, list[Views]]  # with each detector's views of it


def evaluate_together(
    models: Sequence[Model], listing: Listing, split: str, thumbnails: bool, progress: Progress
) -> list[dict[str, Any]]:
    """A report for each model, all on the same images. Memory grows only by a few numbers an image."""
    notes, unreadable = [*listing.notes], [*listing.skipped]
    trials = [_Trial(model, thumbnails, notes, progress) for model in models]
    left_out = 0
    for batch in _batches(trials, listing, split, unreadable, progress):
        known = np.any([trial.knows([views[n] for _, views in batch]) for n, trial in enumerate(trials)], 0)
        left_out += int(known.sum())
        for n, trial in enumerate(trials):
            trial.add([(record, views[n]) for (record, views), old in zip(batch, known, strict=True) if not old])
    if not (answers := trials[0].answers):
        raise ClofaiError(_why_none(left_out, unreadable, split))
    if 0 < (reals := sum(not answer.fake for answer in answers)) < FEW_REALS:
        notes.append(f"With {reals} reals, the recall at 1% false alarms is that at none, and is rough.")
    if len({answer.fake for answer in answers}) == 1:
        notes.append("The images are all of one class, so there is no AUC, precision, recall or calibration.")
    texts = {"reading": listing.reading, "notes": notes, "unreadable": unreadable}
    shared = {"images": len(answers), "left_out": left_out, **{key: [*map(as_text, texts[key])] for key in texts}}
    reports = [{"run": model.id, **shared, **trial.report()} for model, trial in zip(models, trials, strict=True)]
    if len(trials) == 2:
        right = np.array([[answer.right for answer in trial.answers] for trial in trials])
        for report, own, other in zip(reports, right, right[::-1], strict=True):
            report["right_alone"] = int((own & ~other).sum())
    return reports


class _Trial:
    """One detector's answers so far."""

    def __init__(self, model: Model, thumbnails: bool, notes: list[str], progress: Progress) -> None:
        self.scorer, self.thumbnails = scorer_of(model), thumbnails
        self.answers: list[Answer] = []
        self.worst: tuple[list[Any], list[Any]] = [], []  # heaps of reals and of fakes, the least wrong on top
        self.trained_on = self.scorer.detector.trained_on
        if not len(self.trained_on):
            try:
                self.trained_on = self._signatures_from_data(progress)
            except ClofaiError as error:
                notes.append(f"Images that {model.id} was trained on could not be left out. {error}")

    def _signatures_from_data(self, progress: Progress) -> torch.Tensor:
        """A run in format 1 kept no signatures, but its data may still be there."""
        if not (run := self.scorer.run):
            raise ClofaiError("It carries no record of them.")
        splits = [task.train for task in run.load_data(progress).tasks[: len(self.scorer.stages)]]
        return torch.cat([signatures(s.take(slice(n, n + 256))) for s in splits for n in range(0, len(s), 256)])

    def knows(self, images: list[Views]) -> np.ndarray:
        return are_among(signatures(np.stack([views.centre for views in images])), self.trained_on)

    def add(self, images: list[tuple[Record, Views]]) -> None:
        predictions = self.scorer.predict([views for _, views in images])
        slope = self.scorer.detector.record.calibration.slope
        for (record, views), found in zip(images, predictions, strict=True):
            logit = slope * found.logit if math.isfinite(found.logit) else 0.0
            self.answers.append(answer := Answer(as_text(record.task), record.label == FAKE, logit, found.verdict))
            heap = self.worst[record.label]
            if answer.right or (len(heap) == MISTAKES and abs(logit) <= heap[0][0]):
                continue
            about = {"path": as_text(record.file.name), "source": answer.source, "label": CLASSES[record.label]}
            mistake = {**about, "p_fake": found.p_fake, "verdict": found.verdict}
            if self.thumbnails:
                mistake["thumbnail"] = views.thumbnail(THUMBNAIL_SIDE)
            (heapq.heappush if len(heap) < MISTAKES else heapq.heapreplace)(
                heap, (abs(logit), -len(self.answers), mistake)
            )

    def report(self) -> dict[str, Any]:
        mistakes = [mistake for heap in self.worst for *_, mistake in sorted(heap, reverse=True)]
        return {**summarise(self.answers), "mistakes": mistakes}


def _batches(
    trials: Sequence[_Trial], listing: Listing, split: str, unreadable: list[str], progress: Progress
) -> Iterator[list[Read]]:
    def read(record: Record) -> list[Views] | str:
        try:
            return [trial.scorer.views(Item(record.file.name, record.file)) for trial in trials]
        except ClofaiError as error:
            return str(error)

    records = reporting(listing.records, listing.count, "Evaluating", progress)
    wanted = (record for record in records if not split or record.split == split)
    batch: list[Read] = []
    pixels = 0
    for record, views in map_files(read, wanted, lambda record: record.file.size):
        if isinstance(views, str):
            unreadable.append(views)
            continue
        batch.append((record, views))
        pixels += max(each.tiles.size for each in views) // 3
        if pixels >= BATCH_PIXELS:
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch


def _why_none(left_out: int, unreadable: list[str], split: str) -> str:
    if left_out:
        return f"All {left_out:,} images were among the training images, so none is left to evaluate on."
    if split:
        return f"The data has no readable images in a {split} split; name no split to use them all."
    return f"The data has no readable images. {unreadable[0] if unreadable else ''}".strip()
