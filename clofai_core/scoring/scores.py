"""The answers that users get. Importing this loads no torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clofai_core.provenance.reading import Provenance
from clofai_core.runs.events import Event


@dataclass(frozen=True)
class Score:
    path: str
    p_fake: float | None = None  # from the pixels alone
    verdict: str | None = None  # real, fake or unsure
    reason: str | None = None  # why it is unsure, or why the pixels did not decide
    generator: str | None = None  # of a fake: the learned generator that it is most like, if the detector can tell
    error: str | None = None
    provenance: Provenance | None = None
    unfamiliar: bool = False  # it is unlike anything that the detector learned
    group: int | None = None  # of unfamiliar images that look alike, once `grouped` has compared them
    needs_ready: bool = False  # it is a photo, and the detector is one for thumbnails
    features: np.ndarray | None = field(default=None, repr=False, compare=False)  # of an unfamiliar image

    @property
    def brief_provenance(self) -> str:
        """For a row of a list, without what the reason has said already."""
        if not self.provenance:
            return ""
        signed = self.provenance.credentials
        unsaid = signed.brief if signed and signed.summary not in (self.reason or "") else ""
        return f"{unsaid} {self.provenance.claimed}".strip()

    @property
    def needs_trust_lists(self) -> bool:
        """Its signature might count, were the published trust lists installed."""
        return bool(self.provenance and self.provenance.credentials and self.provenance.credentials.needs_lists)

    @property
    def remarks(self) -> str:
        """All that there is to say besides the verdict and the probability, in a line."""
        parts = self.error, self.reason, self.generator and f"perhaps like {self.generator}", self.brief_provenance
        return " · ".join(filter(None, parts))

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        found = {key: getattr(self, key) for key in ("path", "p_fake", "verdict", "reason", "generator", "error")}
        found["provenance"] = self.provenance and self.provenance.as_dict()
        found |= {"unfamiliar": self.unfamiliar or None, "group": self.group}
        return {key: value for key, value in found.items() if value is not None}


@dataclass(frozen=True)
class Explanation:
    seen: np.ndarray  # uint8 [H, W, 3]: what the detector was shown
    tiles: int  # how many squares that is made of
    size: int  # the side of each
    evidence: np.ndarray  # over `seen`, at a resolution of its own; positive speaks for fake
    method: str  # a sentence on how that was made
    by_stage: list[float]  # of a run: the probability of fake after each of its tasks
    stage: Event | None  # of a run: its last stage, with the histogram of its test images' scores
