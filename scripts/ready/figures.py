"""What a detector's answers on images from unseen repositories come to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from clofai_core.detector.detector import Detector, Predictions
from clofai_core.detector.verdicts import judge
from scripts.ready.fitting import NO_IMAGES
from scripts.ready.sources import WEB
from scripts.ready.table import Table

VERDICTS = ("real", "unsure", "fake")


@dataclass(frozen=True)
class Answers:
    """All figures except `flipped` and `on_version` are of web images."""

    rows: pd.DataFrame

    @classmethod
    def predicted(cls, detector: Detector, table: Table) -> Self:
        answers = list(Predictions(detector, NO_IMAGES, table.features.float(), [1] * len(table.image), ()))
        return cls._of(table, [(answer.p_fake, answer.verdict, answer.generator) for answer in answers])

    @classmethod
    def from_logits(cls, detector: Detector, table: Table, logits: np.ndarray) -> Self:
        """With no limit on novelty, and no generator named."""
        sides = detector.judged_sides
        judged = (judge(detector.record.calibration, logit, 0, sides[0], sides) for logit in logits.tolist())
        return cls._of(table, [(p_fake, verdict, None) for p_fake, verdict, _ in judged])

    @classmethod
    def _of(cls, table: Table, answers: list[tuple[float, str, str | None]]) -> Self:
        known = {name: table.each(name) for name in ("name", "label", "family", "polished", "repository")}
        rows = pd.DataFrame(answers, columns=["p_fake", "verdict", "generator"])
        rows = rows.assign(**known, image=table.image.numpy(), version=table.version.numpy())
        return cls(rows.assign(right=(rows.p_fake >= 0.5) == (rows.label == "fake")))

    @property
    def web(self) -> pd.DataFrame:
        return self.rows[self.rows.version == WEB]

    def counts(self, label: str) -> dict[str, int]:
        return {verdict: int(((self.web.label == label) & (self.web.verdict == verdict)).sum()) for verdict in VERDICTS}

    def share(self, label: str, verdict: str) -> float:
        counts = self.counts(label)
        return counts[verdict] / sum(counts.values())

    @property
    def by_source(self) -> pd.DataFrame:
        """The count, the accuracy and the share of each verdict, with the least accurate source first."""
        rows = self.web.assign(**{verdict: self.web.verdict == verdict for verdict in VERDICTS})
        shares = {column: (column, "mean") for column in ("right", *VERDICTS)}
        return (
            rows.groupby(["name", "label"], as_index=False)
            .agg(images=("right", "size"), **shares)
            .sort_values(["right", "name"])
        )

    @property
    def balanced_accuracy(self) -> float:
        """The mean over real sources and that over fake ones, averaged."""
        return float(self.by_source.groupby("label").right.mean().mean())

    @property
    def most_accused(self) -> pd.Series:
        return self.by_source.query("label == 'real'").nlargest(1, "fake").iloc[0]

    @property
    def decided(self) -> float:
        """Of equal numbers of reals and fakes."""
        return 1 - (self.share("real", "unsure") + self.share("fake", "unsure")) / 2

    @property
    def right_when_decided(self) -> float:
        return (self.share("real", "real") + self.share("fake", "fake")) / 2 / self.decided

    def auc(self, *, polished: bool = False) -> float:
        rows = self.web[self.web.polished] if polished else self.web
        fakes, reals = (rows.p_fake[rows.label == label] for label in ("fake", "real"))
        return float(mannwhitneyu(fakes, reals).statistic / len(fakes) / len(reals))

    @property
    def _copies(self) -> pd.DataFrame:
        return self.rows.pivot(index="image", columns="version", values="verdict").dropna()

    @property
    def flipped(self) -> float:
        """The share of images seen in every version of which one is called real and another fake."""
        return float(((self._copies == "real").any(axis=1) & (self._copies == "fake").any(axis=1)).mean())

    def on_version(self, version: int, label: str) -> float:
        """The share called fake, among images seen in every version."""
        rows = self.rows[self.rows.image.isin(self._copies.index) & (self.rows.version == version)]
        return float((rows.verdict[rows.label == label] == "fake").mean())

    def named_rightly(self, unnamed: str) -> tuple[float, int]:
        """The share, and the count, of fakes called fake whose family is named. `unnamed` is the mixed family."""
        rows = self.web[(self.web.verdict == "fake") & (self.web.label == "fake") & (self.web.family != unnamed)]
        return float((rows.generator == rows.family).mean()), len(rows)
