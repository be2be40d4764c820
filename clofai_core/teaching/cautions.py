"""Signs that a lesson is mislabelled, costly, or teaches something other than the generator."""

from collections.abc import Iterator

import numpy as np

from clofai_core.data.benchmark import CLASSES, Benchmark, Split, Task
from clofai_core.data.shortcuts import shortcut
from clofai_core.detector.detector import Detector
from clofai_core.detector.verdicts import SIZE_TOLERANCE
from clofai_core.teaching.batch import Batch
from clofai_core.teaching.proof import Answers, Proof, mean_accuracy

OPPOSED = 0.7  # the share of a class that the parent firmly calls the other, from which its label is questioned
COSTLY, COSTLY_FOR_ONE = 0.01, 0.1  # losses of accuracy over all earlier sources, and in one


def contradictions(parent: Detector, batch: Batch, before: Answers) -> Iterator[str]:
    labels, names = batch.labels, np.array([picture.item.name for picture in batch.pictures], object)
    known = parent.was_trained_on(np.stack([picture.views.centre for picture in batch.pictures]))
    for label in np.unique(labels):
        own, kind, other = labels == label, CLASSES[label], CLASSES[1 - label]
        wrong, opposed = own & ~before.right(kind), own & (before.verdict == other)
        if (clash := opposed & known).any():
            yield (
                f"This contradicts what it knows: it has already learned from {clash.sum():,} of your {kind}s, such as "
                f"{names[clash][0]}, and takes them for {other}s."
            )
        elif opposed.sum() >= OPPOSED * own.sum() or wrong.sum() >= max(10, 0.95 * own.sum()):
            yield (
                f"This contradicts what it knows: it takes {wrong.sum():,} of your {own.sum():,} {kind}s for {other}s. "
                "That is what a lesson is for if your label is right, so check that it is."
            )
    if len(both := np.intersect1d(batch.family[labels == 0], batch.family[labels == 1])):
        pair = (names[(batch.family == both[0]) & (labels == label)][0] for label in (0, 1))
        yield "Nearly the same picture is given as a real ({}) and as a fake ({}); check that this is meant.".format(
            *pair
        )


def losses(proof: Proof) -> Iterator[str]:
    if proof.earlier and (lost := np.subtract(*mean_accuracy(proof.earlier))) > COSTLY:
        yield f"It costs {100 * lost:.1f} points of accuracy on earlier sources."
    for figure in [*proof.earlier, *proof.lessons]:
        if (lost := figure.before - figure.after) >= COSTLY_FOR_ONE and round(lost * figure.count) > 1:
            yield (
                f"It contradicts the {figure.label}s of {figure.source}: they fall from {figure.before:.0%} right "
                f"to {figure.after:.0%}."
            )
    for figure in proof.new:
        if figure.after < 0.5:
            yield (
                f"The lesson does not carry over: only {figure.after:.0%} of your {figure.label}s are right when left "
                "out. They may be too few or too varied, or be mislabelled."
            )


def giveaways(parent: Detector, batch: Batch) -> Iterator[str]:
    """Whether format or size alone sets the batch's classes apart, or a lone class from what the parent knew."""
    labels, origins = batch.labels, np.stack([picture.origin for picture in batch.pictures])
    reads_photos = parent.network.backbone.reads_photos
    if len(set(labels)) == 2:
        split = Split(np.empty((len(labels), 0)), labels, origins)
        task = Task("this lesson", split, Split(split.images[:0], labels[:0], origins[:0]))
        if warning := shortcut(Benchmark("", [task])).warning:
            yield warning + " Both are also taught rescaled and recompressed, which lessens that." * reads_photos
            return
    least, most = parent.judged_sides
    sides = np.array([picture.views.side for picture in batch.pictures])
    for label in np.unique(labels):
        own, kind = labels == label, CLASSES[label]
        strange = (sides < least / SIZE_TOLERANCE) | (sides > most * SIZE_TOLERANCE)
        if strange[own].mean() > 0.5 and not strange[~own].any():
            yield (
                f"Size alone sets your {kind}s apart: their short side is about {np.median(sides[own]):.0f} pixels, "
                "at which the detector gives no verdicts. It still will not, unless it is taught both classes at "
                "that size."
            )
        elif own.all() and not reads_photos and (origins["quality"] > 0).mean() > 0.5:
            yield (
                f"Your {kind}s are JPEG files, and this detector reads pixel traces. Unless it was trained on JPEGs, "
                f"format alone sets them apart, and it may take any JPEG for a {kind}."
            )
