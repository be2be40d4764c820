"""Teaches a detector the user's images, and measures what that changes."""

from collections.abc import Iterator

import numpy as np
import torch

from clofai_core.data.benchmark import CLASSES, FAKE, REAL
from clofai_core.detector.detector import Detector
from clofai_core.detector.heads.base import Lesson
from clofai_core.devices import default_modes
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.runs.versions import Model, lineage_of
from clofai_core.teaching import cautions, earlier, threshold
from clofai_core.teaching.batch import FOLDS, MOST, Batch, make_batch
from clofai_core.teaching.draft import Draft, checked_name, parent_of, recheck
from clofai_core.teaching.pictures import Images, labelled, read_pictures
from clofai_core.teaching.proof import Answers, Figure, Proof

REMEMBERED = 24  # images of each class, whose features stay so that later versions can recheck the lesson
BASIS = (
    f"By {FOLDS}-fold cross-validation: each image is judged by a version that was taught without it and its copies."
)
COST = {
    REAL: "Teaching reals alone also clears fakes that resemble them, and the held-out images may include none such.",
    FAKE: "Teaching fakes alone also accuses reals that resemble them, and the held-out images may include none such.",
}


@default_modes()
def draft_lesson(model: Model, fakes: Images, reals: Images, name: str) -> Draft:
    checked_name(name, "lesson")
    if not (items := labelled(fakes, reals, MOST)):
        raise ClofaiError("There is nothing to teach; give fakes, reals or both.")
    parent, skipped = parent_of(model), list[str]()
    name = checked_name(name, f"lesson {len(lineage_of(parent.record.about)) + 1}")
    pictures = list(read_pictures(items, parent.design, skipped, copies=int(parent.network.backbone.reads_photos)))
    batch, anchors = make_batch(parent, pictures, {label for _, label in items}, skipped), earlier.anchors_of(parent)
    labels, everything = batch.labels, np.ones(len(pictures), bool)
    before, held = batch.answers(parent, everything), _cross_validated(parent, batch, anchors)
    beat("Teaching", 1)
    detector, source = _taught(parent, batch, name, anchors, everything), len(parent.record.sources)
    _remember(detector, batch.lesson, source)

    kinds = [label for label in (FAKE, REAL) if label in labels]
    new = [Figure.of(name, CLASSES[label], before[labels == label], held[labels == label]) for label in kinds]
    summary = "Taught " + " and ".join(f"{figure.count:,} {figure.label}s" for figure in new)
    proof = Proof(parent=model.id, name=name, summary=summary, new=new, new_basis=BASIS, skipped=skipped)
    proof.findings, proof.threshold = list(_findings(new)), threshold.threshold_of(detector)
    proof.resembling = earlier.resembling_figures(parent, detector, batch.lesson)
    recheck(proof, parent, detector)
    if len(kinds) == 1:
        proof.findings.append(f"{COST[kinds[0]]} Add some {CLASSES[1 - kinds[0]]}s of the same subjects if you can.")
    proof.warnings += [*cautions.contradictions(parent, batch, before), *cautions.losses(proof)]
    proof.warnings += cautions.giveaways(parent, batch)
    return Draft(detector, proof, source)


def _taught(parent: Detector, batch: Batch, name: str, anchors: Lesson, chosen: np.ndarray) -> Detector:
    detector = batch.taught(parent, name, anchors, chosen)
    threshold.uphold(detector)
    return detector


def _cross_validated(parent: Detector, batch: Batch, anchors: Lesson) -> Answers:
    folds = batch.folds()
    p_fake, verdict = np.zeros(len(folds)), np.empty(len(folds), object)
    for fold in range(FOLDS):
        beat("Cross-validating", fold / FOLDS)
        answers = batch.answers(_taught(parent, batch, "", anchors, folds != fold), folds == fold)
        p_fake[folds == fold], verdict[folds == fold] = answers.p_fake, answers.verdict
    return Answers(p_fake, verdict)


def _remember(detector: Detector, lesson: Lesson, source: int) -> None:
    for label in (REAL, FAKE):
        images = lesson.image[lesson.labels == label].unique()[:REMEMBERED]
        if rows := [lesson.features[(lesson.image == image) & ~lesson.degraded].mean(0) for image in images]:
            nothing = torch.zeros(len(rows))
            detector.held_back.add(torch.stack(rows), nothing + label, source, nothing, nothing)


def _findings(figures: list[Figure]) -> Iterator[str]:
    for figure in figures:
        low, high = figure.interval
        wrong = "Misses on your fakes" if figure.label == "fake" else "Your reals that lean towards fake"
        yield (
            f"{wrong}: {1 - figure.before:.0%} before, {1 - figure.after:.0%} after "
            f"(95% interval {1 - high:.0%} to {1 - low:.0%})."
        )
