"""Scores as tables. Their columns are named as in `clofai score --json`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from clofai_core.analysis.tables import presented
from clofai_core.scoring.scores import Score

P_FAKE = "%.6f"


def batch_table(scores: Sequence[Score], marks: Mapping[int, str]) -> pd.DataFrame:
    """A row for each score. `marks` are the true labels that a user has given, by row."""
    columns = ("path", "verdict", "p_fake", "generator", "reason", "error")
    table = pd.DataFrame({name: [getattr(each, name) for each in scores] for name in columns})
    table["provenance"] = [each.brief_provenance or None for each in scores]
    table["unfamiliar"] = [
        f"group {each.group}" if each.group else "yes" if each.unfamiliar else None for each in scores
    ]
    table["marked"] = [marks.get(row) for row in range(len(scores))]
    return presented(table.astype({"p_fake": float}), {"p_fake": P_FAKE})


def side_by_side(scores: Mapping[str, Score]) -> pd.DataFrame:
    """One image's scores, by the detector's title."""
    rows = [{"verdict": each.verdict, "p_fake": each.p_fake, "remarks": each.remarks} for each in scores.values()]
    return presented(pd.DataFrame(rows, pd.Index(list(scores), name="detector")), {"p_fake": P_FAKE})
