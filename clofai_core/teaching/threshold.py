"""Sets the p(fake) from which an image is called fake, so that at most a given share of the user's reals is.

Of n reals, the threshold lies just above the k-th highest, with k = ⌊share · (n + 1)⌋. A new real from the same source
then passes it with a probability of at most k / (n + 1), whatever the scores' distribution.
"""

import math
from collections.abc import Iterator
from itertools import islice

import msgspec
import numpy as np
import torch

from clofai_core.data.benchmark import CLASSES, FAKE, REAL
from clofai_core.detector.detector import Detector
from clofai_core.detector.verdicts import Prediction, judge
from clofai_core.devices import default_modes
from clofai_core.errors import ClofaiError
from clofai_core.evaluation.measures import wilson_interval
from clofai_core.runs.versions import Model
from clofai_core.scoring.scorer import flat, in_turn
from clofai_core.teaching.batch import copied
from clofai_core.teaching.draft import Draft, checked_name, parent_of, recheck
from clofai_core.teaching.pictures import Images, Labelled, labelled, read_pictures
from clofai_core.teaching.proof import Answers, Figure, Proof, Threshold

MOST = 20_000
KEPT = 1000  # of the highest-scoring reals, whose features let later lessons uphold the threshold
OWN_REALS = -1  # their source among the detector's held-back rows
SLACK = 1e-3  # of a logit: the same image may score a little differently in another batch


def rank_of(accuse: float, reals: int) -> int:
    return math.floor(accuse * (reals + 1) + 1e-9)


@default_modes()
def draft_threshold(model: Model, reals: Images, accuse: float, fakes: Images, name: str) -> Draft:
    name, items = checked_name(name, f"at most {100 * accuse:.3g}% accused"), labelled(fakes, reals, MOST)
    skipped: list[str] = []
    _check_enough(accuse, sum(label == REAL for _, label in items), skipped)
    parent = parent_of(model)
    scored = list(_scored(parent, items, skipped))
    own = sorted((answer for label, _, answer in scored if label == REAL), key=lambda answer: -answer.logit)
    _check_enough(accuse, len(own), skipped)
    detector = copied(parent)
    _set(detector, accuse, len(own), own[rank_of(accuse, len(own)) - 1].logit, least=0.5)
    _keep_reals(detector, own[:KEPT])

    new = []
    for label in (REAL, FAKE):
        if rows := [(side, answer) for kind, side, answer in scored if kind == label]:
            new.append(Figure.of("Given", CLASSES[label], _judged(parent, rows), _judged(detector, rows)))
    summary = f"Set to accuse at most {100 * accuse:.3g}%, on {len(own):,} reals"
    proof = Proof(parent=model.id, name=name, summary=summary, new=new, skipped=skipped)
    proof.new_basis, proof.threshold = "The threshold was set on these reals.", threshold_of(detector)
    recheck(proof, parent, detector)
    proof.findings = [*_findings(proof, parent, detector), *proof.findings[bool(proof.earlier) :]]
    if (worst := wilson_interval(rank_of(accuse, len(own)) - 1, len(own))[1]) > 2 * accuse:
        proof.warnings.append(
            f"{len(own):,} reals are too few to be sure: the true share could be as high as {worst:.1%}. "
            f"About {math.ceil(6 / accuse):,} would tell it to within a factor of two."
        )
    return Draft(detector, proof)


def _check_enough(accuse: float, count: int, skipped: list[str]) -> None:
    if not rank_of(accuse, count):
        left_out = f" {len(skipped):,} left out, the first because: {skipped[0]}" if skipped else ""
        raise ClofaiError(
            f"Too few reals to tell {100 * accuse:.3g}%: that takes at least {math.ceil(1 / accuse - 1 - 1e-9):,}, "
            f"and there {'is' if count == 1 else 'are'} {count:,}. Give more, or allow a larger share.{left_out}"
        )


def _scored(detector: Detector, items: Labelled, skipped: list[str]) -> Iterator[tuple[int, int, Prediction]]:
    """The label, the short side and the answer of each image that the detector has not learned from."""
    pictures = read_pictures(items, detector.design, skipped)
    while batch := list(islice(pictures, 16)):
        tiles, sides = [flat(picture.views) for picture in batch], [picture.views.side for picture in batch]
        with in_turn():
            answers = list(detector.predict(torch.cat(tiles), tiles=list(map(len, tiles)), sides=sides))
        known = detector.was_trained_on(np.stack([picture.views.centre for picture in batch]))
        for picture, answer, learned in zip(batch, answers, known, strict=True):
            if learned or not math.isfinite(answer.logit):
                cause = "the detector learned from it" if learned else "the detector gives it no score"
                skipped.append(f"{picture.item.name} is left out, since {cause}.")
            else:
                yield picture.label, picture.views.side, answer


def _judged(detector: Detector, rows: list[tuple[int, Prediction]]) -> Answers:
    calibration, sides = detector.record.calibration, detector.judged_sides
    p_fake, verdicts, _ = zip(*(judge(calibration, a.logit, a.novelty, side, sides) for side, a in rows), strict=True)
    return Answers(np.array(p_fake), np.array(verdicts))


def _findings(proof: Proof, before: Detector, after: Detector) -> Iterator[str]:
    was, now = (detector.record.calibration.fake_from for detector in (before, after))
    yield f"An image is called fake from a p(fake) of {now:.4f}; it was {was:.4f}."
    for what, label, figures in (
        ("Your reals accused", "real", proof.new),
        ("Your fakes caught", "fake", proof.new),
        ("Held-out fakes caught", "fake", proof.earlier),
        ("Held-out reals accused", "real", proof.earlier),
    ):
        if shares := [(f.called_fake_before, f.called_fake_after) for f in figures if f.label == label]:
            yield "{}: {:.1%} before, {:.1%} after.".format(what, *np.mean(shares, 0))


def _set(detector: Detector, accuse: float, reals: int, logit: float, least: float) -> None:
    record = detector.record
    passed = np.nextafter(record.calibration.p_fake(np.array(logit + SLACK * max(1, abs(logit)))), 2)
    record.calibration = msgspec.structs.replace(record.calibration, fake_from=max(least, float(passed)))
    record.about["threshold"] = msgspec.to_builtins(Threshold(accuse, reals, record.calibration.fake_from))


def _keep_reals(detector: Detector, answers: list[Prediction]) -> None:
    rows, nothing = detector.held_back, torch.zeros(len(answers))
    others = rows.source != OWN_REALS
    for name, column in list(rows.named_buffers()):
        setattr(rows, name, column[others])
    rows.add(torch.from_numpy(np.stack([answer.features for answer in answers])), nothing, OWN_REALS, nothing, nothing)


def threshold_of(detector: Detector) -> Threshold | None:
    return msgspec.convert(detector.record.about.get("threshold"), Threshold | None)


def uphold(detector: Detector) -> None:
    """After a lesson, raise the threshold if more of the reals that it was set on would now be accused."""
    rows = detector.held_back
    if (threshold := threshold_of(detector)) and (own := rows.source == OWN_REALS).any():
        logits = detector.network.logits_of_features(rows.features[own].float()).sort(descending=True).values
        logit = float(logits[min(rank_of(threshold.accuse, threshold.reals), len(logits)) - 1])
        _set(detector, threshold.accuse, threshold.reals, logit, least=threshold.fake_from)
