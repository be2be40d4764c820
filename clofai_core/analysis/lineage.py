"""Versions as a family tree."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clofai_core.runs.versions import READY


@dataclass(frozen=True)
class Branch:
    id: str
    depth: int
    name: str = ""
    summary: str = ""


def family_tree(versions: Sequence[Mapping[str, Any]]) -> list[Branch]:
    """Each version under its nearest ancestor that is still there, or else under the detector that it began as."""
    here = {version["run"]: version for version in versions}
    children: dict[str, list[str]] = defaultdict(list, {"": [READY.id]})
    for own, version in sorted(here.items()):
        ancestors = [step["parent"] for step in version["lineage"]]
        # An imported lineage may say anything, so only an older version counts, which rules out a cycle.
        nearest = [each for each in ancestors if each in here and each < own]
        parent = nearest[-1] if nearest else ancestors[0] if ancestors and ancestors[0] not in here else ""
        children[parent].append(own)
        if parent and parent not in here and parent not in children[""]:
            children[""].append(parent)
    tree, waiting = [], [(root, 0) for root in reversed(children[""])]
    while waiting:
        own, depth = waiting.pop()
        if known := here.get(own):
            tree.append(Branch(own, depth, known["name"], known.get("error", known["summary"])))
        else:
            tree.append(
                Branch(own, depth, summary="Ships with CLOFAI Lab" if own == READY.id else "What these began as")
            )
        waiting += [(child, depth + 1) for child in reversed(children[own])]
    return tree
