"""What a reader finds in a source, before any image is decoded."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clofai_core.data.files import File

DEFAULT_SIZE = 32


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
