"""A new version that exists only in memory until it is kept, and the checks that every one goes through."""

from dataclasses import dataclass, field

import msgspec

from clofai_core.atomic import write_json
from clofai_core.detector.detector import Detector, Predictions
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.runs.store import Run, new_id
from clofai_core.runs.versions import READY, Model, Step, drafted_version, lineage_of
from clofai_core.scoring.inputs import Item, views_of
from clofai_core.scoring.lookup import detector_of
from clofai_core.scoring.scorer import flat
from clofai_core.settings import match_name
from clofai_core.teaching import earlier
from clofai_core.teaching.batch import features_of
from clofai_core.teaching.cards import note_origin
from clofai_core.teaching.pins import list_pins
from clofai_core.teaching.proof import Proof, Recheck, mean_accuracy

LONGEST_NAME = 80


@dataclass
class Draft:
    detector: Detector
    proof: Proof
    source: int = -1  # of a lesson: its place in the detector's sources
    kept: str = field(default="", init=False)  # its id, once it has one

    def keep(self) -> str:
        """Store it, whole or not at all, and give its id. Keeping it again gives the same id."""
        if not self.kept:
            version_id, record, proof = new_id(), self.detector.record, self.proof
            about, step = record.about, Step(version_id, proof.parent, proof.name, proof.summary, self.source)
            public = msgspec.structs.replace(proof, pins=[], skipped=[], warnings=[])  # these name the user's files
            record.about = about | msgspec.to_builtins({"lineage": [*lineage_of(about), step], "proof": public})
            try:
                with drafted_version(version_id, proof.name) as draft:
                    self.detector.save(draft.path)
                    write_json(draft.folder / "proof.json", proof.as_dict())
            finally:
                record.about = about
            self.kept = version_id
        return self.kept


def is_reserved(name: str) -> bool:
    return match_name(name, [READY.id, "latest"]) is not None


def checked_name(name: str, default: str) -> str:
    name = " ".join(str(name).encode(errors="replace").decode().split()) or default
    if is_reserved(name):
        raise ClofaiError(f"{name!r} already has a meaning wherever a run is named; choose another name.")
    if len(name) > LONGEST_NAME:
        raise ClofaiError(f"That name has {len(name):,} characters, and the limit is {LONGEST_NAME}.")
    return name


def parent_of(model: Model) -> Detector:
    """The model's detector, with what a proof and a model card need of it."""
    detector = detector_of(model)
    note_origin(detector, model)
    if isinstance(model, Run):
        earlier.restore_samples(detector, model)
    return detector


def recheck(proof: Proof, before: Detector, after: Detector) -> None:
    """Add the figures on all that the parent knew, and on the pinned images."""
    beat("Checking the earlier sources", 0)
    proof.earlier, proof.earlier_basis = earlier.earlier_figures(before, after), earlier.basis_of(before)
    proof.lessons = earlier.lesson_figures(before, after)
    if proof.earlier:
        proof.findings.append(
            "Accuracy on earlier sources: {:.1%} before, {:.1%} after.".format(*mean_accuracy(proof.earlier))
        )
    else:
        proof.warnings.append(f"{proof.earlier_basis} Check it with clofai evaluate on images of your own.")
    proof.pins = _recheck_pins(before, after, proof.skipped)
    if undone := [pin.name for pin in proof.pins if pin.outcome == "undone"]:
        more = f" and {len(undone) - 5} more" if len(undone) > 5 else ""
        proof.warnings.insert(0, f"It does worse than its parent on pinned images: {', '.join(undone[:5])}{more}.")
    elif proof.pins:
        proof.findings.append(f"No pinned image does worse, of {len(proof.pins):,} rechecked.")


def _recheck_pins(before: Detector, after: Detector, skipped: list[str]) -> list[Recheck]:
    """Those that do worse come first."""
    rechecks, pins = [], list_pins()
    for number, pin in enumerate(pins):
        beat("Rechecking the pinned images", number / len(pins))
        try:
            views = views_of(Item(pin.name, pin.path), before.design.size, before.design.fit)
        except ClofaiError as error:
            skipped.append(f"A pinned image was not rechecked: {error}")
            continue
        tiles = flat(views)
        features = features_of(before, tiles)
        (was,), (now,) = (Predictions(d, tiles, features, [len(tiles)], [views.side]) for d in (before, after))
        rechecks.append(Recheck(pin.name, pin.label, was.verdict, now.verdict, was.p_fake, now.p_fake))
    return sorted(rechecks, key=lambda pin: ["undone", "still wrong", "better", "holds"].index(pin.outcome))
