"""What a reader finds in a source, before any image is decoded."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clofai_core.data.benchmark import CLASSES
from clofai_core.data.files import File
from clofai_core.data.labels import some

DEFAULT_SIZE = 32
MOST_TASKS = 64  # more names than this are not taken for tasks or classes, unless the user says so
SAMPLES = 8  # shown of each label, when the user is asked which is fake


@dataclass(frozen=True, slots=True)
class Record:
    task: str
    split: str | None  # train or test; None leaves it to the seeded split
    label: int
    file: File


@dataclass
class Listing:
    records: Iterable[Record] = ()  # to be gone through once, since a table's images come as a stream
    count: int = 0  # of the records
    size: int = DEFAULT_SIZE  # the side and the fit that the source asks for
    fit: str = "resize"
    reading: list[str] = field(default_factory=list)  # what was taken as task, split and class
    notes: list[str] = field(default_factory=list)  # what the reader had to decide
    skipped: list[str] = field(default_factory=list)  # what was left out, each with its reason
    # What a user needs in order to correct the reading. It is filled in even if the source is then refused.
    choices: dict[str, list[str]] = field(default_factory=dict)  # each folder level or column, with values of it
    classes: dict[str, int] = field(default_factory=dict)  # the folder names or values that were given a class
    unsettled: dict[str, Iterable[File]] = field(default_factory=dict)  # labels whose class is unknown, with samples

    def describe_classes(self, where: str) -> None:
        names = {kind: some(n for n, it in self.classes.items() if it == label) for label, kind in enumerate(CLASSES)}
        meaning = "; ".join(f"{kind}: {found}" for kind, found in names.items() if found)
        self.reading.append(f"Class: {where}{f' ({meaning})' * bool(meaning)}.")
