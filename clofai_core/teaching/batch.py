"""A lesson's images as rows of pixels and features, and the detector that has learned some of them."""

import copy
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from clofai_core.data.benchmark import CLASSES, FAKE, REAL, Split
from clofai_core.detector.building import TAUGHT
from clofai_core.detector.detector import Detector, Predictions
from clofai_core.detector.heads.base import Lesson
from clofai_core.detector.heads.taught import Taught
from clofai_core.detector.signatures import NEAR, signatures
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.scoring.scorer import flat, in_turn
from clofai_core.teaching.pictures import Picture
from clofai_core.teaching.proof import Answers
from clofai_core.training.features import Features

FOLDS = 5
LEAST, LEAST_OF_A_KIND = 5, 3
MOST = 2000  # images in a lesson, and tiles where images have several
TILES = 8  # of an image, for a detector that reads native crops


@dataclass(frozen=True)
class Batch:
    pictures: list[Picture]
    pixels: Tensor  # uint8 [rows, S, S, 3]: each picture's tiles, and then its copies
    lesson: Lesson
    family: np.ndarray  # [pictures]: equal for those that are near copies of each other

    @property
    def labels(self) -> np.ndarray:
        return np.array([picture.label for picture in self.pictures])

    def folds(self) -> np.ndarray:
        """[pictures]. Near copies share a fold, and each class is spread evenly."""
        _, first, family = np.unique(self.family, return_index=True, return_inverse=True)
        order = sorted(range(len(first)), key=lambda f: (self.pictures[first[f]].label, self.pictures[first[f]].key))
        return (np.argsort(order) % FOLDS)[family]

    def answers(self, detector: Detector, chosen: np.ndarray) -> Answers:
        """On the pictures where `chosen` is true, without their copies."""
        pixels, lesson = self.part(chosen)
        rows, sides = ~lesson.degraded, [self.pictures[index].views.side for index in np.flatnonzero(chosen)]
        tiles = lesson.image[rows].unique(return_counts=True)[1].tolist()
        return answers_of(Predictions(detector, pixels[rows], lesson.features[rows], tiles, sides))

    def part(self, chosen: np.ndarray) -> tuple[Tensor, Lesson]:
        """The pixels and the lesson of the pictures where `chosen` is true."""
        whole, rows = self.lesson, torch.from_numpy(chosen)[self.lesson.image]
        columns = whole.features, whole.labels, whole.image, whole.degraded
        features, labels, image, degraded = (column[rows] for column in columns)
        return self.pixels[rows], Lesson(features, labels, image, degraded)

    def taught(self, parent: Detector, name: str, anchors: Lesson, chosen: np.ndarray) -> Detector:
        """A new detector that has learned the pictures where `chosen` is true."""
        detector, (pixels, lesson) = teachable(parent), self.part(chosen)
        try:
            detector.learn(name, pixels, replace(lesson, anchors=anchors), self._sides(parent))
        except torch.linalg.LinAlgError as error:
            raise ClofaiError("This detector's statistics are damaged, so it cannot be taught.") from error
        return detector

    def _sides(self, parent: Detector) -> list[int]:
        """Verdicts extend only to sizes at which both classes were shown; otherwise the size would be the evidence."""
        reals, fakes = ([p.views.side for p in self.pictures if p.label == label] for label in (REAL, FAKE))
        least, most = max(min(reals or [0]), min(fakes or [0])), min(max(reals or [0]), max(fakes or [0]))
        return [least, most] if least <= most else list(filter(None, parent.record.sides))


def make_batch(detector: Detector, pictures: list[Picture], given: set[int], skipped: list[str]) -> Batch:
    """`given` are the labels for which files were given, whether or not they could be read."""
    near = _near_copies(pictures)
    family = connected_components(near, directed=False)[1] if pictures else np.zeros(0, int)
    _check_enough(np.array([picture.label for picture in pictures]), family, given, skipped)
    most = max(1, min(TILES, MOST // len(pictures)))
    parts, image, degraded = [], [], []
    for index, picture in enumerate(pictures):
        tiles = flat(picture.views)
        tiles = tiles[np.linspace(0, len(tiles) - 1, min(most, len(tiles))).astype(int)]
        parts += [tiles, *(torch.tensor(view)[None] for view in picture.copies)]
        image += [index] * (len(tiles) + len(picture.copies))
        degraded += [False] * len(tiles) + [True] * len(picture.copies)
    pixels, labels = torch.cat(parts), torch.tensor([pictures[index].label for index in image])
    lesson = Lesson(features_of(detector, pixels), labels, torch.tensor(image), torch.tensor(degraded))
    return Batch(pictures, pixels, lesson, family)


def _near_copies(pictures: list[Picture]) -> np.ndarray:
    bits = np.array([int(signatures(np.array([p.views.centre]))) for p in pictures], np.int64).view(np.uint64)
    return np.bitwise_count(bits[:, None] ^ bits) <= NEAR


def _check_enough(labels: np.ndarray, family: np.ndarray, given: set[int], skipped: list[str]) -> None:
    counts = {label: len(set(family[labels == label])) for label in given}
    if len(set(family)) < LEAST or min(counts.values()) < LEAST_OF_A_KIND:
        found = " and ".join(f"{count} {CLASSES[label]}{'s' * (count != 1)}" for label, count in counts.items())
        left_out = f" {len(skipped):,} left out, the first because: {skipped[0]}" if skipped else ""
        raise ClofaiError(
            f"A lesson needs at least {LEAST} different images, and {LEAST_OF_A_KIND} of each class that it has; "
            f"this has {found}. About 20 work well.{left_out}"
        )


def features_of(detector: Detector, pixels: Tensor) -> Tensor:
    network, parts = detector.network, []
    cached, step = Features(network), network.chunk_size(pixels) * 2
    for start in range(0, len(pixels), step):
        beat("Computing features", start / len(pixels))
        part = pixels[start : start + step]
        rows = np.arange(len(part))
        with in_turn():
            parts.append(cached.of(Split(part.numpy(), rows), rows) if network.frozen else network.features_of(part))
    if not (features := torch.cat(parts)).isfinite().all():
        raise ClofaiError("This detector's weights have diverged, so it cannot be taught.")
    return features


def answers_of(predictions: Predictions) -> Answers:
    each = list(predictions)
    return Answers(np.array([one.p_fake for one in each]), np.array([one.verdict for one in each]))


def copied(detector: Detector) -> Detector:
    """A detector of its own, but for the backbone, which teaching leaves as it is."""
    shared = detector.network.backbone, detector.network.features
    return copy.deepcopy(detector, {id(part): part for part in shared})


def teachable(parent: Detector) -> Detector:
    """A copy that can take a lesson. A head that remembers enough for gates gets them; any other learns itself."""
    detector = copied(parent)
    network, design = detector.network, detector.design
    if network.head.background() is not None:
        network.classifier[1] = Taught(network.head, network.backbone.width)
        detector.record.design = msgspec.structs.replace(design, head=TAUGHT + design.head)
    return detector
