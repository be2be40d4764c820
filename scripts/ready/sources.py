"""The list of sources, their files, and the versions in which each image is seen."""

import hashlib
import io
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec
from PIL import Image, ImageOps

from clofai_core.data.images import recompressed
from clofai_core.errors import ClofaiError

WEB, ORIGINAL, THUMBNAIL = range(3)
COPIED = 6  # one image in so many is seen in all three versions; the rest as WEB alone


class Source(msgspec.Struct, frozen=True):
    """Images of one label and kind, in one GitHub repository."""

    name: str
    label: Literal["real", "fake"]
    family: str  # the detector knows sources, and names generators, by this
    polished: bool  # stock or studio photos, or fakes that imitate them
    repository: str  # OWNER/NAME
    commit: str
    terms: str
    paths: list[str]

    @property
    def for_testing(self) -> bool:
        """True of about one repository in four. Choose nothing by the figures on them."""
        return hashlib.sha256(self.repository.encode()).digest()[0] % 4 == 0

    def files(self, clones: Path) -> Iterator[bytes]:
        clone = clones / self.repository
        for path in self.paths:
            shown = subprocess.run(["git", "-C", clone, "show", f"{self.commit}:{path}"], capture_output=True)
            if shown.returncode:
                raise ClofaiError(
                    f"{clone} does not hold {path} at {self.commit[:12]}. "
                    f"Run: git clone --bare https://github.com/{self.repository} {clone}"
                )
            yield shown.stdout


def read_sources(path: Path) -> list[Source]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=list[Source])
    except (OSError, msgspec.DecodeError) as error:
        raise ClofaiError(f"{path} is not a list of sources: {error}") from error


def versions(content: bytes) -> Iterator[tuple[int, Image.Image]]:
    """A file as it would be met online and, for some, at full size and as a thumbnail. Only its bytes decide how.

    Most fakes are published as PNG and most reals as JPEG. The web version gives both the same history.
    """
    digest = hashlib.sha256(content).hexdigest()[:12]
    draws = random.Random(digest)
    plain = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    plain.info = {}  # as sites do, with the colour profile too

    def shared(side: float, quality: int) -> Image.Image:
        width, height = (round(extent * side / min(plain.size)) for extent in plain.size)
        return recompressed(plain.resize((width, height), Image.Resampling.BICUBIC), quality=quality)

    side = min(plain.size) * draws.uniform(0.6, 0.9)
    yield WEB, shared(min(max(side, 224), 768), draws.randint(60, 90))
    if int(digest, 16) % COPIED == 0:
        yield ORIGINAL, plain
        yield THUMBNAIL, shared(224, 75)
