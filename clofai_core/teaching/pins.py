"""Images that the user wants rechecked at every version. Copies are kept under the home, and never exported."""

import shutil
from dataclasses import dataclass
from pathlib import Path, PurePath

from clofai_core.atomic import replacing
from clofai_core.data.benchmark import CLASSES, digest
from clofai_core.data.files import File
from clofai_core.data.images import encode, to_srgb
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.home import home, home_folder
from clofai_core.scoring.inputs import Item, opened
from clofai_core.teaching.pictures import Images, labelled

MOST = 1000


@dataclass(frozen=True)
class Pin:
    """Kept as pins/LABEL-DIGEST/NAME."""

    path: Path

    @property
    def label(self) -> str:
        return self.path.parent.name.partition("-")[0]

    @property
    def id(self) -> str:
        return self.path.parent.name.partition("-")[2]

    @property
    def name(self) -> str:
        return self.path.name

    def as_dict(self) -> dict[str, str]:
        return {"id": self.id, "label": self.label, "name": self.name, "path": str(self.path)}

    def remove(self) -> None:
        shutil.rmtree(self.path.parent, ignore_errors=True)


def list_pins() -> list[Pin]:
    paths = (path for label in CLASSES for path in (home() / "pins").glob(f"{label}-*/[!.]*"))
    return sorted(map(Pin, paths), key=lambda pin: (pin.label, pin.name, pin.id))


def add_pins(fakes: Images, reals: Images) -> tuple[list[Pin], list[str]]:
    """The new pins, and why any file was left out."""
    added, skipped, items = [], [], labelled(fakes, reals, MOST)
    for number, (item, label) in enumerate(items):
        beat("Pinning", number / len(items))
        try:
            added.append(_add_pin(item, label))
        except ClofaiError as error:
            skipped.append(str(error))
    if not added:
        raise ClofaiError(skipped[0] if skipped else "There is nothing to pin; give fakes, reals or both.")
    return added, skipped


def _add_pin(item: Item, label: int) -> Pin:
    """An image that is pinned already takes the new name and label."""
    image, source = opened(item, "shrink"), item.content
    if isinstance(source, Path | File):
        with source.open() if isinstance(source, File) else source.open("rb") as stream:
            content = stream.read()
    else:
        content = encode(to_srgb(image), "png")
    key, pins = digest(content).hex()[:12], home_folder("pins")
    if len(list(pins.iterdir())) >= MOST and not any(pins.glob(f"*-{key}")):
        raise ClofaiError(f"{MOST:,} images are pinned, which is the limit; unpin some first.")
    name = "".join(c if c.isalnum() or c in " .-_()" else "_" for c in PurePath(item.name).name)[-60:].strip(". ")
    path = home_folder(f"pins/{CLASSES[label]}-{key}") / (name or "image")
    with replacing(path) as draft:
        draft.write_bytes(content)
    for earlier in pins.glob(f"*-{key}/[!.]*"):
        if earlier.parent != path.parent:
            Pin(earlier).remove()
        elif not earlier.samefile(path):
            earlier.unlink()
    return Pin(path)


def find_pin(wanted: str) -> Pin:
    found = [pin for pin in list_pins() if wanted in (pin.id, pin.name)]
    if len(found) != 1:
        cause = f"{len(found)} pinned images are called" if found else "There is no pinned image"
        raise ClofaiError(f"{cause} {wanted!r}; clofai pin lists their ids.")
    return found[0]
