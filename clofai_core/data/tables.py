"""Tables of labels that name image files, as Kaggle and the hub ship them and as spreadsheets save them."""

import csv
import io
import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from charset_normalizer import from_bytes

from clofai_core.data.arranging import Request
from clofai_core.data.columns import SPLIT_COLUMNS, Table, has_labels, read_rows
from clofai_core.data.corrections import advice
from clofai_core.data.files import TABLES, File, check_limits, member_parts
from clofai_core.data.images import SUFFIXES, may_be_image
from clofai_core.data.labels import class_in, folded, some, split_in, split_named
from clofai_core.data.listing import Listing
from clofai_core.errors import ClofaiError
from clofai_core.settings import match_name

MAX_TABLE_BYTES = 200 * 10**6
IMAGE_COLUMNS = ("image", "img", "file_name", "image_path", "file_path", "path", "file", "image_name", "image_id", "id")
_LIST = re.compile(r"(train|val|test|valid|all)?_?(list|labels?)?\.txt", re.IGNORECASE)
Columns = dict[str, list[str]]


class Finder:
    """Finds the image that a cell names: by a path from anywhere, with either slash, or by a name with no ending."""

    def __init__(self, files: Iterable[File]) -> None:
        self.files: dict[str | tuple[str, str], list[File]] = defaultdict(list)
        folders = set()
        for file in filter(may_be_image, files):
            self.files[stem := _stem(file.parts[-1])].append(file)
            self.files[folded("".join(file.parts[-2:-1])), stem].append(file)
            folders.add(file.parts[:-1])
        self.folders = {folder[:n] for folder in folders for n in range(len(folder) + 1)}
        self.folder_names = {folded(name) for folder in folders for name in folder}
        self.splits = set(map(split_in, folders))

    def __call__(self, cell: str, table: File) -> list[File]:
        """Those that fit best: none, the one, or several if the cell is ambiguous."""
        if not (parts := member_parts(cell.strip())):
            return []
        beside, stem, split = table.parts[:-1], _stem(parts[-1]), split_in(table.parts)
        path = [*map(folded, (*beside, *parts))]
        found = self.files.get(("".join(path[-2:-1]), stem), [])
        # A file that is missing must not be answered by its namesake in another folder or split.
        if not found and not (len(parts) > 1 and path[-2] in self.folder_names):
            found = self.files.get(stem, [])
            found = [f for f in found if f.parts[: len(beside)] == beside or beside not in self.folders]
        if (wanted := split_in(parts[:-1]) or (split if len(parts) == 1 else None)) and wanted in self.splits:
            found = [f for f in found if split_in(f.parts[:-1]) in (None, wanted)]
        if len(found) < 2:
            return found

        def fit(file: File) -> tuple[object, ...]:
            own = [*map(folded, file.parts)]
            shared = [a == b for a, b in zip(own[-2::-1], path[-2::-1], strict=False)]
            inside = own[: len(table.parts) - 1] == path[: len(table.parts) - 1]
            return own == path, [*shared, False].index(False), inside, own[-1] == path[-1], split_in(own[:-1]) == split

        fits = [*map(fit, found)]
        best = max(fits)
        return [file for file, it in zip(found, fits, strict=True) if it == best]


def _stem(name: str) -> str:
    """Without the zeros in front, which a spreadsheet takes off a number."""
    stem, dot, suffix = folded(name).rpartition(".")
    stem = stem if dot + suffix in SUFFIXES else stem + dot + suffix
    return stem.lstrip("0") if stem.isdecimal() else stem


def is_table(file: File) -> bool:
    """Of text files, only lists such as `train.txt` and `labels.txt` count: others are captions and notes."""
    return file.suffix in TABLES or bool(file.suffix == ".txt" and _LIST.fullmatch(file.parts[-1]))


def read_tables(tables: Mapping[File, Columns], files: Sequence[File], request: Request, listing: Listing) -> bool:
    """Fill in the listing from the tables that label these files. False if none does."""
    find, given = Finder(files), request.corrections
    usable = []
    used: dict[File, dict[str, str]] = {}  # with what a table said of each
    for file, columns in tables.items():
        if (name := _image_column(file, columns, find, given.image)) is None:
            if has_labels(columns) and any(match_name(known, columns) for known in IMAGE_COLUMNS):
                listing.notes.append(f"{file.name} is not used: none of the images that it names is here.")
        elif len(columns) > 1 and (given.label or has_labels(columns) or not any(map(has_labels, tables.values()))):
            usable.append((file, name, columns))
    if not usable:
        return False
    # Where two tables list an image, the one that says more about it comes first.
    usable.sort(key=lambda it: not (split_in(it[0].parts) or any(match_name(name, it[2]) for name in SPLIT_COLUMNS)))
    resolved = [_resolved(file, name, columns, find, used, listing) for file, name, columns in usable]
    listing.reading.append(
        f"Images: the column {some(name for _, name, _ in usable)} of {some(file.name for file, *_ in usable)}."
    )
    listing.skipped += [
        f"{f.name} is in no row of the labels." for f in files if f.suffix in SUFFIXES and f not in used
    ]
    read_rows(resolved, request, listing)
    return True


def _image_column(file: File, columns: Columns, find: Finder, given: str) -> str | None:
    """The column in which most cells name an image. Numbers count only in a column that is called like one of files."""
    usual = [found for name in ([given] if given else IMAGE_COLUMNS) if (found := match_name(name, columns))]
    hits = {}
    for name in usual if given else dict.fromkeys([*usual, *columns]):
        cells = columns[name][:: max(1, len(columns[name]) // 50)]
        cells = [cell for cell in cells if name in usual or not cell.isdecimal()]
        named = [cell for cell in cells if find(cell, file)]
        hits[name] = any(not cell.isdecimal() for cell in named), len(set(named))
    if given and not usual and has_labels(columns):
        raise ClofaiError(f"layout names the column {given!r}, but those of {file.name} are {some(columns, 20)}.")
    best = max(hits, key=hits.__getitem__, default=None)
    return best if best is not None and hits[best][1] else None


def _resolved(
    file: File, name: str, columns: Columns, find: Finder, used: dict[File, dict[str, str]], listing: Listing
) -> Table:
    """The rows whose image is found, each image once."""
    others = {key: values for key, values in columns.items() if key != name}
    telling = {key: values for key, values in others.items() if has_labels([key])}
    kept, images = [], []
    known: dict[object, dict[str, str]] = {}  # so that rows which say the same share it
    for row, cell in enumerate(columns[name]):
        says = {folded(key): folded(values[row]) for key, values in telling.items()}
        if len(found := find(cell, file)) != 1:
            why = f"could be {' or '.join(image.name for image in found[:2])}" if found else "is not there"
            listing.skipped.append(f"{cell or 'An unnamed image'}, which {file.name} lists, {why}.")
        elif (image := found[0]) not in used:
            used[image] = known.setdefault(tuple(says.items()), says)
            kept.append(row)
            images.append(image)
        elif any(value != (used[image].get(key) or value) for key, value in says.items() if value):
            raise ClofaiError(
                f"{image.name} is listed twice with different labels, the second time in {file.name}; "
                f"correct that, or {advice('table=FILE')} to choose among the tables."
            )
        else:
            listing.skipped.append(f"{cell}, which {file.name} lists, was listed before and is used once.")
    splits = [next(filter(None, map(split_named, image.parts[:-1])), None) for image in images]
    others = {key: [values[row] for row in kept] for key, values in others.items()}
    return Table(file, len(kept), others, images.__iter__, splits)


def read_text_table(file: File) -> Columns:
    """The columns of a CSV, TSV or JSON Lines file, as text."""
    if file.size > MAX_TABLE_BYTES:
        raise ClofaiError(f"{file.name} is past the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")
    try:
        with file.open() as stream:
            text = str(from_bytes(stream.read(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "")
        check_limits(file.name, count=text.count("\n") - 1)
        if file.suffix == ".jsonl":
            records = [json.loads(line) for line in re.split("[\r\n]", text) if line.strip()]
            names = dict.fromkeys(name for record in records for name in record)
            return {name: [as_text(record.get(name)) for record in records] for name in names}
        return _delimited(text)
    except Exception as error:  # of the disk, an archive, or the parsers
        raise ClofaiError(f"{file.name} cannot be read as a table ({str(error).rstrip('.')}).") from error


def as_text(value: object) -> str:
    """A cell, with one spelling for 1, 1.0 and True."""
    if isinstance(value, str):
        value = value.strip()
        return sys.intern(
            whole[1] if (whole := re.fullmatch(r"(-?\d+)(?:[.,]00?|(?:[.,]0+)?[Ee]\+00)", value)) else value
        )
    if value is None or value != value:  # missing, or NaN
        return ""
    return sys.intern(str(int(value) if isinstance(value, int | float) and value % 1 == 0 else value))


def _delimited(text: str) -> Columns:
    def rows(delimiter: str) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")

    def regularity(delimiter: str) -> int:
        widths = Counter(len(row) for row in islice(rows(delimiter), 50) if len(row) > 1)
        return max(widths.values(), default=0)

    delimiter = max("\t;,|", key=regularity)
    delimiter = delimiter if regularity(delimiter) else " "
    table = (row for row in ([*map(as_text, row)] for row in rows(delimiter)) if any(row))
    top = list(islice(table, 20))
    full = [at for at, row in enumerate(top) if sum(map(bool, row)) > 1]  # a title or a comment has one cell
    if not full:
        return {}
    start = next((at for at in full if has_labels([cell for cell in top[at] if not class_in(cell)])), full[0])
    header = top[start]
    if any(File((cell,), 0, 0, io.BytesIO).suffix in SUFFIXES for cell in header):  # the first row is already data
        header, start = [""] * (len(header) - 1) + ["label"], start - 1
    columns: Columns = {}
    for number, name in enumerate(header, 1):
        columns[name if name and name not in columns else f"column{number}"] = []
    for rest in (top[start + 1 :], table):
        for row in rest:
            if row != header:
                for values, cell in zip(columns.values(), [*row, *[""] * len(header)], strict=False):
                    values.append(cell)
    return columns
