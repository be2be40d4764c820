"""The words that datasets use for classes and splits."""

import re

from clofai_core.data.benchmark import FAKE, REAL

_CLASSES = {
    **dict.fromkeys(("real", "reals", "nature", "natural", "authentic", "genuine"), REAL),
    **dict.fromkeys(("fake", "fakes", "ai", "generated", "synthetic", "aigenerated"), FAKE),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
}


def class_named(name: str) -> int | None:
    """REAL or FAKE for names such as `REAL`, `1_fake` and `AI-generated`; otherwise None."""
    return _CLASSES.get(re.sub(r"^[01](?=[ _-])|[ _-]", "", name.casefold()))


def split_named(name: str) -> str | None:
    return _SPLITS.get(name.strip().casefold())
