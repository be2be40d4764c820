"""Write docs/settings.md from the declarations: `python scripts/write_settings_doc.py`."""

from collections.abc import Iterable
from pathlib import Path

from clofai_core.analysis.groups import short
from clofai_core.runs.config import SETTINGS
from clofai_core.runs.presets import PRESETS
from clofai_core.settings import Setting
from clofai_core.strategies.registry import strategies

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"


def table(settings: Iterable[Setting]) -> list[str]:
    rows = [f"| `{s.key}` | {short(s.default)} | {s.allowed} | {s.help} |" for s in settings]
    return ["| Key | Default | Allowed | Meaning |", "| --- | --- | --- | --- |", *rows, ""] if rows else []


def page() -> str:
    lines = ["# Settings", "", "Written from the declarations by `python scripts/write_settings_doc.py`.", ""]
    lines += [*table(SETTINGS.values()), "## Presets", "", "| Preset | What | Settings |", "| --- | --- | --- |"]
    for name, preset in PRESETS.items():
        values = ", ".join(f"`{key}={short(value)}`" for key, value in preset.settings.items())
        lines.append(f"| `{name}` | {preset.title} | {values} |")
    lines += ["", "## Strategies", ""]
    for name, it in strategies().items():
        lines += [f"### {it.title} (`{name}`)", "", f"{it.help} ({it.citation})", "", *table(it.settings)]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
