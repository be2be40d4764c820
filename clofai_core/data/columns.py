"""Reads the task, split and class of each image from the columns of tables, be they CSV or parquet."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from clofai_core.data.arranging import Cell, Request, arrange, one_spelling
from clofai_core.data.benchmark import FAKE
from clofai_core.data.corrections import NONE, advice
from clofai_core.data.files import File, natural
from clofai_core.data.labels import (
    Sure,
    check_given,
    class_in,
    classify,
    is_among,
    is_generator,
    some,
    split_in,
    split_named,
    truth,
    which_is_fake,
)
from clofai_core.data.listing import MOST_TASKS, SAMPLES, Listing, Record
from clofai_core.errors import ClofaiError
from clofai_core.settings import match_name

CLASS_COLUMNS = ("label", "labels", "label_str", "label_name", "class", "target", "ground_truth", "label_a", "y")
TASK_COLUMNS = ("task", "generator", "generator_name", "gen", "model", "model_name", "method", "architecture")
SPLIT_COLUMNS = ("split", "set", "subset", "partition", "usage")
MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
PATH = "the files' paths"  # stands for a column, where each table holds one task or class


@dataclass(frozen=True)
class Table:
    file: File
    count: int
    columns: dict[str, list[str]]  # those that could be a task, split or class, as text; empty where a cell is
    images: Callable[[], Iterator[File]]  # one for each row
    splits: Sequence[str | None] = ()  # what the rows' own paths say


class Rows:
    """The rows of several tables, numbered through."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = tables
        self.names = list(dict.fromkeys(name for table in tables for name in table.columns))

    def column(self, name: str) -> list[str]:
        def of(table: Table) -> list[str]:
            return table.columns.get(match_name(name, table.columns) or "") or [""] * table.count

        return list(chain.from_iterable(map(of, self.tables)))

    def by_table(self, values: Iterable[str]) -> list[str]:
        return [value for table, value in zip(self.tables, values, strict=True) for _ in range(table.count)]

    def find(self, candidates: Iterable[str]) -> list[str]:
        return [found for name in candidates if (found := match_name(name, self.names))]

    def given(self, typed: str) -> str:
        if not (found := self.find([typed])):
            raise ClofaiError(f"layout names the column {typed!r}, but the columns are {some(self.names, 20)}.")
        return found[0]

    def images(self, wanted: Collection[int]) -> Iterator[tuple[int, File]]:
        start, rows = 0, sorted(wanted, reverse=True)
        for table in self.tables:
            if rows and rows[-1] < start + table.count:
                for row, image in enumerate(table.images(), start):
                    if row == rows[-1]:
                        yield rows.pop(), image
                    if not rows or rows[-1] >= start + table.count:
                        break
            start += table.count


# Gives the classes of unnamed labels, from the rows and their labels, tasks and splits; or nothing.
Settle = Callable[[Rows, list[str], list[str], list[str | None]], dict[str, int]]


def read_rows(tables: Sequence[Table], request: Request, listing: Listing, settle: Settle | None = None) -> None:
    """Fill in the listing. Its records come in the order of the rows."""
    rows, listing.choices = Rows(tables), {}
    for name in rows.names:
        listing.choices[name] = sorted(islice(filter(None, dict.fromkeys(rows.column(name))), MOST_TASKS), key=natural)
    class_column, values, classes = _classes(rows, request)
    split_column, splits = _splits(rows, request)
    found = _labels_among(values)
    if settle and found - classes.keys() == {"0", "1"}:
        classes |= settle(rows, values, rows.column("task"), splits)
    unknown = found - classes.keys()
    if (unknown & {"0", "1"} and not request.corrections.real) or len({*classes.values()}) <= request.for_training:
        if len(found) < 2:
            raise ClofaiError(f"Both real and fake images are needed, but the labels are {some(found) or 'empty'}.")
        asked = sorted(unknown if len(unknown) > 1 else found, key=natural)
        listing.unsettled = {value: _samples(rows, values, value) for value in asked[:MOST_TASKS]}
        if request.corrections.fake and unknown:
            raise ClofaiError(
                f"It is not known which of {some(unknown)} in {_called(class_column)} are real; "
                f"{advice(f'{request.corrections}; real={asked[0]}')}, or the like. The rest are then left out."
            )
        raise which_is_fake(asked, f"The values in {_called(class_column)}")
    labels = [classes.get(value) for value in values]
    task_column, tasks = _tasks(rows, class_column, labels, request, listing)
    listing.classes = classes
    listing.reading.append(f"Task: {_called(task_column) if task_column else 'all images are one task'}.")
    listing.reading.append(f"Split: {_called(split_column) if any(splits) else 'none is given'}.")
    listing.describe_classes(_called(class_column))

    spelling = {} if request.format_1 else one_spelling(tasks, listing)
    cells: dict[Cell, list[int]] = defaultdict(list)
    left_out: Counter[tuple[str, str]] = Counter()
    sources = rows.by_table(table.file.name for table in tables)
    skipped = {task for task in set(tasks) if is_among(task, request.corrections.skip)}
    for row, (task, split, label) in enumerate(zip(tasks, splits, labels, strict=True)):
        if label is None:
            why = f"their label, {values[row]}, is neither real nor fake" if values[row] in found else ""
            left_out[sources[row], why or "their labels are missing or withheld"] += 1
        elif task in skipped or (label == FAKE and not task):
            left_out[sources[row], f"the layout skips {task}" if task else "they name no task"] += 1
        else:
            cells[spelling.get(task, task), split, label].append(row)
    listing.notes += [f"{count:,} rows of {name} are left out: {why}." for (name, why), count in left_out.items()]
    placed: dict[int, tuple[Cell, ...]] = {}
    for cell, members in arrange(cells, request, listing).items():
        alone = (cell,)  # shared, as most rows are in one cell
        placed.update((row, (*placed[row], cell) if row in placed else alone) for row in members)
    listing.count = sum(map(len, placed.values()))
    listing.records = (Record(*cell, image) for row, image in rows.images(placed) for cell in placed[row])


def has_labels(names: Collection[str]) -> bool:
    """Whether, going by its columns' names, a table could say which images are fake."""
    return any(match_name(name, names) for name in (*CLASS_COLUMNS, *TASK_COLUMNS)) or any(map(class_in, names))


def _called(column: str) -> str:
    return column if column == PATH else f"the column {column}"


def _labels_among(values: Iterable[str]) -> set[str]:
    """On the hub, -1 is a label that is withheld; but it is also one of the pair -1 and 1."""
    found = {value for value in set(values) if value.casefold() not in MISSING}
    return found if found == {"-1", "1"} else found - {"-1"}


def _samples(rows: Rows, values: Sequence[str], wanted: str) -> Iterator[File]:
    chosen = list(islice((row for row, value in enumerate(values) if value == wanted), SAMPLES))
    yield from (image for _, image in rows.images(chosen))


def _classes(rows: Rows, request: Request) -> tuple[str, list[str], dict[str, int]]:
    """The column of labels, its values, and the class of each value as far as names and the user tell it."""
    given = request.corrections
    if given.label:
        candidates = usual = [rows.given(given.label)]
    else:
        usual = rows.find(CLASS_COLUMNS)
        candidates = [*dict.fromkeys([*usual, *rows.names]), PATH]
    first = None
    for name in candidates:
        values = rows.column(name) if name != PATH else rows.by_table(_class_part(t.file) for t in rows.tables)
        found = _labels_among(values)
        if not found or (name not in usual and len(found) > MOST_TASKS):
            continue
        sure = classify(found, given)
        classes = {value: label for value, (label, _) in sure.items()}
        named = class_in(name)
        yes_or_no = named and not named.rest and all(truth(value) is not None for value in found)
        if named and yes_or_no and not classes:  # such as is_fake
            classes = {value: named.label if truth(value) else 1 - named.label for value in found}
        elif name not in usual and (classes.keys() != found or min(it for _, it in sure.values()) < Sure.IMPLIED):
            continue
        told = any(it == Sure.GIVEN for _, it in sure.values())
        if told and name not in usual and len(found) == 2 and first and not any(map(class_in, found)):
            continue  # a 1 in some other column is not the 1 that the user means
        # Another column may spell out what the labels stand for, but not contradict them.
        agrees = not first or _one_class_each(first[1], [classes.get(value) for value in values])
        enough = len({*classes.values()}) > request.for_training
        if enough and agrees and (told or not (given.fake or given.real)):
            check_given(given, found, f"the labels in {_called(name)}")
            return name, values, classes
        first = first or (name, values, classes)
    if not first:
        raise ClofaiError(
            f"No column of {rows.tables[0].file.name} is known to hold labels; its other columns are "
            f"{some(rows.names, 20) or 'none'}. To name it, {advice('class=COLUMN')}."
        )
    check_given(given, _labels_among(first[1]), f"the labels in {_called(first[0])}")
    return first


def _one_class_each(values: Sequence[str], labels: Sequence[int | None]) -> bool:
    found = _labels_among(values)
    pairs = {pair for pair in zip(values, labels, strict=True) if pair[0] in found and pair[1] is not None}
    return len(pairs) == len({value for value, _ in pairs})


def _class_part(file: File) -> str:
    parts = [*file.parts[:-1], file.parts[-1].rpartition(".")[0]]
    return next((("real", "fake")[named.label] for named in map(class_in, reversed(parts)) if named), "")


def _splits(rows: Rows, request: Request) -> tuple[str, list[str | None]]:
    given = request.corrections.split
    if given == NONE:
        return "", [None] * sum(table.count for table in rows.tables)
    by_path: list[str | None] = []
    for table in rows.tables:
        own, around = split_in(table.file.parts[-1:]), split_in(table.file.parts)
        by_path += [own or split or around for split in table.splits or [None] * table.count]
    for name in [rows.given(given)] if given else rows.find(SPLIT_COLUMNS * (not request.format_1)):
        values = rows.column(name)
        unknown = {value for value in set(values) if value and not split_named(value)}
        if unknown and given:
            raise ClofaiError(f"The column {name} holds {some(unknown)}, where a split is train, val or test.")
        if not unknown and (given or len(set(values)) > 1):
            return name, [split_named(value) or split for value, split in zip(values, by_path, strict=True)]
    return PATH, by_path


def _tasks(
    rows: Rows, class_column: str, labels: list[int | None], request: Request, listing: Listing
) -> tuple[str, list[str]]:
    given = request.corrections.task
    if given not in ("", NONE):
        return rows.given(given), rows.column(given)
    for name in [*rows.find((*TASK_COLUMNS, "source")), PATH, class_column] * (given != NONE):
        tasks = _task_parts(rows) if name == PATH else rows.column(name)
        generators = {task for task, label in zip(tasks, labels, strict=True) if label == FAKE and task}
        if name == class_column and all(named and not named.rest for named in map(class_in, generators)):
            continue
        if name.casefold() == "task" and any(tasks):
            return name, tasks
        if len(generators) > MOST_TASKS:
            listing.notes.append(f"{_called(name).capitalize()} has too many values to be taken for the task.")
        elif len(generators) > (name in (class_column, PATH)) and (
            name.casefold() != "source" or any(map(is_generator, generators))
        ):
            return name, tasks
    return "", [request.name] * len(labels)


def _task_parts(rows: Rows) -> list[str]:
    """What tells the tables apart, other than their split and class: a folder, or a generator in a file's name."""
    paths = []
    for table in rows.tables:
        *folders, name = table.file.parts
        words = [word for word in name.rpartition(".")[0].split("-") if is_generator(word)]
        paths.append([p for p in (*folders, *words) if not (split_named(p) or (class_in(p) and not is_generator(p)))])
    for at in range(max(map(len, paths))):
        if len({path[at] for path in paths if len(path) > at}) > 1:
            return rows.by_table("".join(path[at : at + 1]) for path in paths)
    return rows.by_table([""] * len(paths))
