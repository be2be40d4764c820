"""The backbone's features of every source's images, in one table. They are kept on disk, source by source."""

import hashlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.images import fit
from clofai_core.detector.catalogue import CLIP_SIZE, Design
from clofai_core.detector.detector import Detector
from clofai_core.detector.signatures import are_among, signatures
from clofai_core.detector.weights import read_tensors, write_tensors
from scripts.ready.sources import COPIED, WEB, Source, versions

DESIGN = Design("clip", "discriminants", frozen=True, size=CLIP_SIZE, fit="resize")


@dataclass(frozen=True)
class Table:
    """A row for each version of each image."""

    sources: list[Source]
    features: Tensor  # float16 [N, D]
    signature: Tensor
    source: Tensor  # a place in `sources`
    image: Tensor  # rows that share one are versions of the same file
    version: Tensor

    def where(self, rows: Tensor | np.ndarray) -> "Table":
        return Table(self.sources, *(getattr(self, column.name)[rows] for column in fields(self)[1:]))

    def each(self, attribute: str) -> np.ndarray:
        """An attribute of each row's source."""
        return np.array([getattr(source, attribute) for source in self.sources])[self.source.numpy()]

    @property
    def fake(self) -> np.ndarray:
        return self.each("label") == "fake"

    @property
    def labels(self) -> Tensor:
        return torch.from_numpy(np.where(self.fake, FAKE, REAL))

    @property
    def web(self) -> np.ndarray:
        return self.version.numpy() == WEB


def read_table(sources: list[Source], clones: Path, work: Path) -> Table:
    """An image that an earlier repository has too is dropped, or leaving one out would not leave out its images."""
    detector, parts, count = Detector.new(DESIGN), [], 0
    for place, source in enumerate(sources):
        path = stored_at(source, work)
        if not path.exists():
            print(f"Computing features of {source.name}, {place + 1} of {len(sources)}", flush=True)
            write_tensors(path, _encoded(detector, source, clones))
        part = read_tensors(path)
        parts.append(part | {"image": part["image"] + count, "source": torch.full_like(part["image"], place)})
        count += len(source.paths)
    table = Table(sources, **{name: torch.cat([part[name] for part in parts]) for name in parts[0]})
    repositories, repeated = table.each("repository"), []
    for place, source in enumerate(sources):
        own = table.source == place
        earlier = (table.source.numpy() < place) & (repositories != source.repository)
        repeated.append(table.image[own][are_among(table.signature[own], table.signature[earlier])])
    return table.where(~torch.isin(table.image, torch.cat(repeated)))


def stored_at(source: Source, work: Path) -> Path:
    recipe = msgspec.json.encode([source.commit, source.paths, COPIED, DESIGN])
    return work / f"{hashlib.sha256(recipe).hexdigest()[:16]}.safetensors"


def _encoded(detector: Detector, source: Source, clones: Path) -> dict[str, Tensor]:
    rows: list[Any] = [
        (fit(picture, DESIGN.size, DESIGN.fit), image, version)
        for image, content in enumerate(source.files(clones))
        for version, picture in versions(content)
    ]
    pixels, images, kinds = map(np.stack, zip(*rows, strict=True))
    return {
        "features": detector.network.encode(torch.from_numpy(pixels)).half(),
        "signature": signatures(pixels),
        "image": torch.from_numpy(images),
        "version": torch.from_numpy(kinds),
    }
