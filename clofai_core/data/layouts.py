"""Reads the task, split and class of each image from the folders that it lies in."""

from collections import defaultdict
from collections.abc import Sequence

from clofai_core.data.benchmark import CLASSES
from clofai_core.data.files import File, natural
from clofai_core.data.images import SUFFIXES
from clofai_core.data.labels import class_named, split_named
from clofai_core.data.listing import Listing, Record
from clofai_core.errors import ClofaiError

EXAMPLE = "such as task1/train/real and task1/train/fake"


def read_layout(files: Sequence[File], name: str) -> Listing:
    """Understands task/split/class, split/task/class, split/class, task/class and class alone."""
    folders: dict[tuple[str, ...], list[File]] = defaultdict(list)
    for file in files:
        folders[file.parts[:-1]].append(file)
    classed = [folder for folder in folders if any(class_named(part) is not None for part in folder)]
    if not classed:
        raise ClofaiError(f"{name} has neither parquet files nor folders of real and fake images, {EXAMPLE}.")
    wrapping = _shared_depth([folder[:-1] for folder in classed])
    places = {folder: _place(folder, wrapping) for folder in classed}

    listing = Listing()
    labelled = {folder: place for folder, place in places.items() if place}
    for folder in sorted(folders.keys() - labelled.keys()):
        strays = [file for file in folders[folder] if file.suffix in SUFFIXES]
        if strays and not any(other[: len(folder)] == folder for other in labelled):
            raise ClofaiError(
                f"Cannot tell whether the images in {'/'.join(folder)} are real or fake; put them in folders {EXAMPLE}."
            )
        listing.skipped += [f"{file.name} is in neither a real nor a fake folder." for file in strays]

    # Folders above every image, such as a wrapping folder, are not tasks; the innermost names a lone task.
    shared = _shared_depth([rest for rest, _, _ in labelled.values()])
    tasks: dict[str, dict[str | None, list[tuple[int, File]]]] = defaultdict(lambda: defaultdict(list))
    spelling: dict[str, str] = {}
    lone = all(len(rest) == shared for rest, _, _ in labelled.values())
    for folder, (rest, split, label) in labelled.items():
        if not lone and len(rest) == shared:
            raise ClofaiError(f"{'/'.join(folder)} is in no task's folder, while other images are.")
        task = (rest[-1] if rest else name) if lone else rest[shared]
        task = spelling.setdefault(task.casefold(), task)
        tasks[task][split] += [(label, file) for file in folders[folder]]

    listing.records = [
        Record(task, split, label, file)
        for task in sorted(tasks, key=natural)
        for split, images in _settle_splits(task, tasks[task], listing).items()
        for label, file in sorted(images, key=lambda image: (image[0], natural(image[1].parts[-1])))
    ]
    listing.count = len(listing.records)
    return listing


def _shared_depth(paths: Sequence[Sequence[str]]) -> int:
    alike = [len({name.casefold() for name in level}) == 1 for level in zip(*paths, strict=False)]
    return [*alike, False].index(False)


def _place(folder: tuple[str, ...], wrapping: int) -> tuple[list[str], str | None, int] | None:
    """The names left over for the task, the split and the class. A wrapping folder may be called anything."""
    inner = folder[wrapping:]
    labels = {class_named(part) for part in inner} - {None}
    splits = {split_named(part) for part in inner} - {None}
    if len(labels) > 1:
        raise ClofaiError(f"{'/'.join(folder)} is named both {' and '.join(CLASSES)}; rename one folder.")
    if len(splits) > 1:
        raise ClofaiError(f"{'/'.join(folder)} names two splits; rename one folder.")
    for depth, part in enumerate(inner, wrapping):
        if (label := class_named(part)) is not None:
            return [p for p in folder[:depth] if not split_named(p)], next(iter(splits), None), label
    return None


def _settle_splits(
    task: str, splits: dict[str | None, list[tuple[int, File]]], listing: Listing
) -> dict[str | None, list[tuple[int, File]]]:
    if None in splits and len(splits) > 1:
        stray = splits[None][0][1].name
        raise ClofaiError(f"{stray} is in neither a train nor a test folder, while other images of {task} are.")
    if None not in splits and "train" not in splits:
        raise ClofaiError(f"Task {task} has test images but no train folder.")
    if len(splits) == 1:
        listing.notes.append(f"{task} has no test split, so a seeded fifth of each class is held out as one.")
        return {None: next(iter(splits.values()))}
    if "test" in splits and "val" in splits:
        listing.notes.append(f"{task} has a test split, so its {len(splits['val']):,} val images are unused.")
    return {"train": splits["train"], "test": splits.get("test") or splits["val"]}
