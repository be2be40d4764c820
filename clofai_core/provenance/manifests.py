"""What a chain of C2PA manifests says of an image's origin.

Each tool that handles an image signs a manifest of its actions, and lists what it started from as ingredients: one
parent (the file that it opened), components (placed into the picture) and inputs (such as a generator's reference
image, which is not part of the picture). An ingredient may bring its own manifest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clofai_core.provenance.source_types import Origin, origin_of

Json = dict[str, Any]
MAX_DEPTH = 100
BEGINNINGS = ("c2pa.created", "c2pa.opened")
UNTRUSTED, TRUSTED = "signingCredential.untrusted", "signingCredential.trusted"


@dataclass(frozen=True)
class Story:
    origin: Origin | None = None
    tool: str | None = None  # the software that is named for it


def story_of(store: Json, trusted_only: bool) -> Story:
    """The origin that the c2pa library's report on a file adds up to.

    With `trusted_only`, an ingredient's manifest is heard only if its own signer is trusted and it was intact when it
    was taken in. Otherwise anyone could label a photo as generated, and have an honest editor countersign the label.
    """
    deltas = [each["validationDeltas"] for each in store.get("validation_results", {}).get("ingredientDeltas", [])]
    told: dict[str, Story] = {}

    def tell(label: str, depth: int) -> Story:
        if label not in told:
            told[label] = Story()  # ends a cycle
            manifest = store["manifests"].get(label, {}) if depth < MAX_DEPTH else {}
            parts = [
                tell(each["active_manifest"], depth + 1)
                if each.get("active_manifest") and (not trusted_only or _vouched_for(each, deltas))
                else Story()
                for each in manifest.get("ingredients", [])
                if each.get("relationship") != "inputTo"
            ]
            told[label] = _combined(manifest, parts)
        return told[label]

    return tell(store["active_manifest"], 0)


def _combined(manifest: Json, parts: list[Story]) -> Story:
    """An image is generated, or captured, only if all that went into the picture is."""
    actions = list(_actions(manifest))
    stories = [Story(_origin(action), _tool(action, manifest)) for action in actions]
    pairs = zip(actions, stories, strict=True)
    action, beginning = next((pair for pair in pairs if pair[0].get("action") in BEGINNINGS), ({}, Story()))
    if not beginning.origin and (stated := _stated_in_metadata(manifest)):
        beginning = Story(stated, _tool(action, manifest))
    if action.get("action") == "c2pa.created" or (beginning.origin and not parts):
        parts = [beginning, *parts]
    elif beginning.origin and len(parts) == 1 and not parts[0].origin:  # the signer's own word on what it opened
        parts = [beginning]
    origins = {part.origin for part in parts}
    if origins == {"generated"}:
        return parts[0]
    for story in (*parts, beginning, *stories):
        if story.origin in ("generated", "partly generated"):
            return Story("partly generated", story.tool)
    return parts[0] if origins == {"captured"} else Story()


def _actions(manifest: Json) -> Iterator[Json]:
    for assertion in manifest.get("assertions", []):
        if assertion["label"].startswith("c2pa.actions"):
            templates = {each.get("action"): each for each in assertion["data"].get("templates") or []}
            for action in assertion["data"].get("actions", []):
                yield templates.get("*", {}) | templates.get(action.get("action"), {}) | action


def _origin(action: Json) -> Origin | None:
    if "digitalSourceType" in action:
        return origin_of(action["digitalSourceType"])
    # Microsoft's generators said it in these words before they used source types.
    return "generated" if action.get("description") == "AI Generated Image" else None


def _stated_in_metadata(manifest: Json) -> Origin | None:
    for assertion in manifest.get("assertions", []):
        if assertion["label"].startswith(("stds.iptc", "c2pa.metadata")) and isinstance(assertion["data"], dict):
            return origin_of(assertion["data"].get("Iptc4xmpExt:DigitalSourceType"))
    return None


def _tool(action: Json, manifest: Json) -> str | None:
    agent = action.get("softwareAgent") or next(iter(manifest.get("claim_generator_info") or []), None)
    return agent.get("name") if isinstance(agent, dict) else agent


def _vouched_for(ingredient: Json, deltas: list[Json]) -> bool:
    """The library reports only how its findings differ from those that were recorded with the ingredient."""
    label = ingredient["active_manifest"]
    recorded = ingredient.get("validation_results", {}).get("activeManifest", {})

    def codes(reports: list[Json], kind: str) -> set[str]:
        return {each["code"] for report in reports for each in report.get(kind, []) if label in each.get("url", "")}

    faults = {each["code"] for each in (*recorded.get("failure", []), *ingredient.get("validation_status", []))}
    intact = not (faults - {UNTRUSTED} or codes(deltas, "failure"))
    return intact and TRUSTED in codes([recorded, *deltas], "success")
