"""IPTC's digital source types (cv.iptc.org/newscodes/digitalsourcetype), which both XMP and C2PA use."""

from typing import Literal

Origin = Literal["generated", "partly generated", "captured"]

# Types that say nothing of generative models, such as algorithmicMedia (fractals) or screenCapture, are left out.
ORIGINS: dict[str, Origin] = {
    "trainedAlgorithmicMedia": "generated",
    "trainedAlgorithmicData": "generated",
    "compositeWithTrainedAlgorithmicMedia": "partly generated",
    "compositeSynthetic": "partly generated",
    "digitalCapture": "captured",
    "computationalCapture": "captured",
    "compositeCapture": "captured",
}


def term(source_type: str) -> str:
    """The last word of a source type's address."""
    return source_type.strip().rpartition("/")[2]


def origin_of(source_type: object) -> Origin | None:
    return ORIGINS.get(term(source_type)) if isinstance(source_type, str) else None
