"""How often a detector's verdicts were right on images that it did not learn from, in a sentence for each."""

import msgspec

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.detector.detector import Detector

VERDICTS = ("real", "unsure", "fake")


class Counts(msgspec.Struct):
    """`about["verdicts"]` of a detector: how many reals and fakes got each verdict, and which images they were."""

    on: str
    reals: dict[str, int]
    fakes: dict[str, int]


def track_record(detector: Detector) -> dict[str, str]:
    """By verdict. Reals and fakes are weighed alike, so that no figure depends on how many there were of each."""
    counts = _recorded(detector) or _from_held_out(detector)
    totals = sum(counts.reals.values()), sum(counts.fakes.values())
    if not all(totals):
        return {}
    start, sentences = f"On {sum(totals):,} images {counts.on}", {}
    for verdict in VERDICTS:
        real, fake = counts.reals.get(verdict, 0) / totals[0], counts.fakes.get(verdict, 0) / totals[1]
        if not real + fake:
            sentences[verdict] = f"{start}, it never gave this verdict."
        elif verdict == "unsure":
            sentences[verdict] = f"{start}, {_percent((real + fake) / 2)} were left unsure."
        else:
            right = (fake if verdict == "fake" else real) / (real + fake)
            wrong = f"{_percent(real)} of reals" if verdict == "fake" else f"{_percent(fake)} of fakes"
            sentences[verdict] = (
                f"{start}, this verdict was right {_percent(right)} of the time, with reals and fakes weighed alike; "
                f"{wrong} got it."
            )
    return sentences


def _recorded(detector: Detector) -> Counts | None:
    try:
        counts = msgspec.convert(detector.record.about.get("verdicts"), Counts)
    except msgspec.ValidationError:
        return None
    if detector.record.about.get("lineage"):
        counts.on += ", and before its lessons and thresholds"
    return counts


def _from_held_out(detector: Detector) -> Counts:
    """From the features that travel with it. Their pixels are gone, so only the probability is judged."""
    rows, limits = detector.held_out, detector.record.calibration
    if not len(rows):
        return Counts("", {}, {})
    p_fake = limits.p_fake(detector.network.logits_of_features(rows.features.float()).numpy())
    real, fake = p_fake <= limits.real_up_to, p_fake >= limits.fake_from
    given, labels = {"real": real & ~fake, "unsure": ~(real | fake), "fake": fake}, rows.labels.numpy()
    reals, fakes = ({key: int(got[labels == kind].sum()) for key, got in given.items()} for kind in (REAL, FAKE))
    return Counts("held out from its own sources, going by the probability alone", reals, fakes)


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
