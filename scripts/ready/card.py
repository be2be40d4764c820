"""Writes the model card from the measured figures."""

from collections.abc import Callable, Iterable
from pathlib import Path

from clofai_core.detector.detector import Detector
from scripts.ready import fitting
from scripts.ready.figures import Answers
from scripts.ready.sources import COPIED, ORIGINAL, THUMBNAIL, WEB, Source

TEMPLATE = Path(__file__).with_name("card.md")
MIXED_FAMILY = "Assorted other generators"


def _worst(answers: Answers) -> str:
    worst = answers.most_accused
    return f"{worst['fake']:.1%} ({worst['images']} images)"


FIGURES: dict[str, Callable[[Answers], str]] = {
    "Repositories; images": lambda answers: f"{answers.web.repository.nunique()}; {len(answers.web):,}",
    "Balanced accuracy at p = 0.5, mean over sources": lambda answers: f"{answers.balanced_accuracy:.1%}",
    "AUC": lambda answers: f"{answers.auc():.3f}",
    "AUC, polished photos against photorealistic fakes": lambda answers: f"{answers.auc(polished=True):.3f}",
    "Reals called fake": lambda answers: f"{answers.share('real', 'fake'):.1%}",
    "The same, in the worst real source": _worst,
    "Fakes called fake": lambda answers: f"{answers.share('fake', 'fake'):.1%}",
    "Fakes called real": lambda answers: f"{answers.share('fake', 'real'):.1%}",
    "Images that get a verdict, if half are fake": lambda answers: f"{answers.decided:.1%}",
    "Verdicts that are right, likewise": lambda answers: f"{answers.right_when_decided:.1%}",
    "Images whose three versions get opposite verdicts": lambda answers: f"{answers.flipped:.1%}",
}


def model_card(detector: Detector, sources: list[Source], tested: Answers, left_out: Answers) -> str:
    named, named_among = tested.named_rightly(MIXED_FAMILY)
    return TEMPLATE.read_text(encoding="utf-8").format(
        images=len(detector.trained_on),
        source_count=len(sources),
        repositories=len({source.repository for source in sources}),
        calibration=detector.record.calibration,
        fitting=fitting,
        copied=COPIED,
        held_out=len(detector.held_out),
        held_back=len(detector.held_back),
        named=named,
        named_among=named_among,
        generators="; ".join(detector.record.generators),
        figures=_rows((title, figure(tested), figure(left_out)) for title, figure in FIGURES.items()),
        versions=_rows(
            (title, *(f"{left_out.on_version(version, label):.1%}" for label in ("real", "fake")))
            for title, version in (("Full size", ORIGINAL), ("Web", WEB), ("Thumbnail", THUMBNAIL))
        ),
        accuracy=_rows(
            (row.name, row.label, row.images, *(f"{x:.0%}" for x in (row.right, row.real, row.unsure, row.fake)))
            for row in left_out.by_source.itertuples()
        ),
        sources=_rows(map(_credit, sources)),
    )


def _credit(source: Source) -> tuple[str, ...]:
    link = f"[{source.repository}](https://github.com/{source.repository}/tree/{source.commit[:12]})"
    return source.name, source.family, link + " †" * source.for_testing, source.terms


def _rows(rows: Iterable[tuple[object, ...]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
