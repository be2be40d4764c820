"""Reads the task, split and class of each image from the folders that it lies in."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from clofai_core.data.arranging import Cell, Request, arrange, one_spelling
from clofai_core.data.benchmark import FAKE, REAL
from clofai_core.data.corrections import NONE, Corrections, advice
from clofai_core.data.files import File, natural
from clofai_core.data.images import SUFFIXES, may_be_image
from clofai_core.data.labels import (
    Sure,
    check_given,
    class_in,
    classify,
    folded,
    is_aside,
    is_generator,
    is_subject,
    shared_depth,
    some,
    split_named,
    which_is_fake,
)
from clofai_core.data.listing import MOST_TASKS, SAMPLES, Listing, Record
from clofai_core.errors import ClofaiError

Folder = tuple[str, ...]
Step = tuple[int, str]  # a folder's level, counted from 0, and its name


@dataclass(frozen=True)
class Place:
    """What the path of a folder of images says."""

    label: int
    level: int  # of the folder that gives the class
    split: str | None
    split_level: int | None
    above: tuple[Step, ...]  # the other folders outside the class's,
    below: tuple[Step, ...]  # and inside it, after whatever else its own name says


def read_layout(files: Iterable[File], request: Request, listing: Listing) -> bool:
    """Fill in the listing. False if the folders do not name the classes; `ask_about_folders` then says why."""
    folders = _by_folder(files)
    pictured = [folder for folder, inside in folders.items() if any(map(may_be_image, inside))]
    listing.choices = {
        str(level + 1): sorted({folder[level] for folder in pictured if len(folder) > level}, key=natural)
        for level in range(max(map(len, pictured), default=0))
    }
    places = _places(pictured, request)
    labels = {place.label for place in places.values()}
    if len(labels) < (2 if request.for_training else 1):
        return False
    check_given(request.corrections, {name for folder in pictured for name in folder}, "the folders")
    listing.classes = {folder[place.level]: place.label for folder, place in places.items() if place.level >= 0}
    tasks = _tasks(places, request, listing)
    _describe(places, listing)

    spelling = one_spelling(tasks.values(), listing)
    cells: dict[Cell, list[File]] = defaultdict(list)
    for folder in sorted(folders, key=lambda folder: natural("/".join([*folder, ""]))):
        if place := places.get(folder):
            cells[spelling[tasks[folder]], place.split, place.label] += filter(may_be_image, folders[folder])
            listing.skipped += [f"{file.name} is not an image." for file in folders[folder] if not may_be_image(file)]
        elif strays := [file.name for file in folders[folder] if file.suffix in SUFFIXES]:
            listing.skipped += [f"{name} is in neither a real nor a fake folder." for name in sorted(strays)]
    if unlabelled := ["/".join(folder) for folder in pictured if folder and folder not in places]:
        listing.notes.append(f"Folders left out, as neither real nor fake: {some(unlabelled)}.")
    for inside in cells.values():
        inside.sort(key=lambda file: natural(file.parts[-1]))
    arranged = arrange(cells, request, listing)
    listing.count = sum(map(len, arranged.values()))
    listing.records = (Record(*cell, file) for cell, inside in arranged.items() for file in inside)
    return True


def by_file_names(files: Iterable[File]) -> list[File]:
    """Images named like `real_001.jpg` and `7_ai.png`, as if each class had a folder."""
    named = ((file, class_in(file.parts[-1].rpartition(".")[0])) for file in files)
    return [
        replace(file, parts=(*file.parts[:-1], ("real", "fake")[it.label], file.parts[-1])) if it else file
        for file, it in named
    ]


def ask_about_folders(files: Iterable[File], request: Request, listing: Listing) -> ClofaiError:
    """The error for folders that do not name both classes. The listing gets samples of those that might be them."""
    folders = _by_folder(file for file in files if file.suffix in SUFFIXES)
    levels = [_level(request.corrections.label)] if request.corrections.label else range(max(map(len, [(), *folders])))
    for level in reversed(levels):
        names = {folder[level] for folder in folders if len(folder) > level}
        names = {name for name in names if not (split_named(name) or is_aside(name))}
        if len(names) > 1:
            check_given(request.corrections, {name for folder in folders for name in folder}, "the folders")
            listing.unsettled = {
                name: islice([f for at in folders if at[level:][:1] == (name,) for f in folders[at][:SAMPLES]], SAMPLES)
                for name in sorted(names, key=natural)[:MOST_TASKS]
            }
            return which_is_fake(names, f"The folders at level {level + 1} of {request.name}")
    holds = f"images only in {some('/'.join(folder) or 'its top folder' for folder in folders)}"
    return ClofaiError(
        f"{request.name} has neither parquet files nor folders of real and fake images, such as task1/train/real and "
        f"task1/train/fake, nor a table of labels; it has {holds if folders else 'no images'}."
    )


def _by_folder(files: Iterable[File]) -> dict[Folder, list[File]]:
    folders = defaultdict(list)
    for file in files:
        folders[file.parts[:-1]].append(file)
    return folders


def _level(typed: str) -> int:
    if not typed.isdecimal() or not int(typed):
        raise ClofaiError(f"In a layout, folder levels are counted from 1, so there is no level {typed}.")
    return int(typed) - 1


def _folded(folder: Folder) -> Folder:
    return tuple(map(folded, folder))


def _children(folders: Iterable[Folder]) -> dict[Folder, set[str]]:
    """The names in each folder, which is known by its `_folded` path."""
    children = defaultdict(set)
    for folder in folders:
        for level, name in enumerate(folder):
            children[_folded(folder[:level])].add(name)
    return children


def _places(folders: Collection[Folder], request: Request) -> dict[Folder, Place]:
    given = request.corrections
    for typed in (given.task, given.split, given.label):
        if typed not in ("", NONE) and _level(typed) >= (depth := max(map(len, [(), *folders]))):
            raise ClofaiError(f"layout names folder level {typed}, but the images lie at most {depth} folders deep.")
    # A folder that wraps all others may be called anything.
    classes = _classes(folders, given, shared_depth(folder[:-1] for folder in folders if folder))
    if not classes and not request.for_training:  # all are of one class, which may be in the source's own name
        whole = classify([request.name], given).get(request.name)
        classes = _classes(folders, given, 0) or (dict.fromkeys(folders, (-1, whole[0])) if whole else {})
    wrapping = shared_depth(folder[: max(level, 0)] for folder, (level, _) in classes.items())
    if not given.task:
        kept = {f: it for f, it in classes.items() if not any(map(is_aside, f[wrapping:]))}
        if {label for _, label in kept.values()} == {label for _, label in classes.values()}:
            classes = kept
            wrapping = shared_depth(folder[: max(level, 0)] for folder, (level, _) in classes.items())
    children, places = _children(classes), {}
    for folder, (level, label) in classes.items():
        at = _split_level(folder, children, wrapping, given)
        steps = [(n, name) for n, name in enumerate(folder) if n != at and not (n < wrapping and split_named(name))]
        if given.split == NONE:
            at = None
        named = class_in(folder[level]) if level >= 0 else None
        rest = named.rest if named else folder[level] if level >= 0 else ""
        below = [(level, rest)] * bool(rest) + [step for step in steps if step[0] > level]
        above = [step for step in steps if step[0] < level]
        split = None if at is None else split_named(folder[at])
        places[folder] = Place(label, level, split, at, tuple(above), tuple(below))
    return places


def _classes(folders: Collection[Folder], given: Corrections, wrapping: int) -> dict[Folder, tuple[int, int]]:
    """For each folder whose path names a class: the level that does so most surely, and the class."""
    beside = {parent: classify(names, given) for parent, names in _children(folders).items()}
    other_roles = {_level(typed) for typed in (given.task, given.split) if typed not in ("", NONE)}
    best: dict[Folder, tuple[int, int, int]] = {}
    for folder in folders:
        levels = [_level(given.label)] if given.label else [n for n in range(wrapping, 99) if n not in other_roles]
        named = [(n, *it) for n in levels if n < len(folder) and (it := beside[_folded(folder[:n])].get(folder[n]))]
        if not named:
            continue
        level, label, sure = max(named, key=lambda it: it[2])
        rivals = [it for it in named if it[2] in ((sure,) if sure == Sure.GIVEN else (Sure.NAMED, Sure.PAIRED + 3))]
        if len({it[1] for it in rivals}) > 1:
            raise ClofaiError(
                f"{'/'.join(folder)} is named both real and fake; say which folder level is the class: "
                f"{advice(f'class={rivals[-1][0] + 1}')}."
            )
        best[folder] = level, label, sure
    least = Sure.IMPLIED if any(sure >= Sure.PAIRED for *_, sure in best.values()) else Sure.HINTED
    return {folder: (level, label) for folder, (level, label, sure) in best.items() if sure >= least}


def _split_level(folder: Folder, children: Mapping[Folder, set[str]], wrapping: int, given: Corrections) -> int | None:
    """`train` is also a subject, so it counts as a split only beside another split, or beside no subject."""
    if given.split not in ("", NONE):
        level = _level(given.split)
        if level < len(folder) and not split_named(folder[level]):
            raise ClofaiError(f"The folder {'/'.join(folder[: level + 1])} is not called train, val or test.")
        return level if level < len(folder) else None
    found = []
    for level in range(wrapping, len(folder)):
        if split := split_named(folder[level]):
            beside = children[_folded(folder[:level])]
            paired = any(split_named(name) not in (None, split) for name in beside)
            others = [name for name in beside if not (split_named(name) or class_in(name))]
            subject = is_subject(folder[level]) and (len(others) > 1 or any(map(is_subject, others)))
            found += [(not paired, level)] * (paired or not subject)
    if len({split_named(folder[level]) for unpaired, level in found if not unpaired}) > 1 and given.split != NONE:
        raise ClofaiError(f"{'/'.join(folder)} names two splits; {advice(f'split={found[0][1] + 1}')}.")
    return min(found)[1] if found else None


def _tasks(places: dict[Folder, Place], request: Request, listing: Listing) -> dict[Folder, str]:
    """The task of each folder. Reals that belong to no one generator get a name that no fakes have."""
    given = request.corrections.task
    if given == NONE:
        listing.reading.append("Task: all images are one task.")
        return dict.fromkeys(places, request.name)
    if given:
        level = _level(given)
        listing.reading.append(f"Task: folder level {given}.")
        tasks = {folder: "".join(folder[level : level + 1]) for folder in places}
        _check_each_fake_has_a_task(tasks, places)
        return tasks
    above = _name_training_subjects(places, listing)
    lead = {folder: above[folder] for folder, place in places.items() if place.label == FAKE} or above
    at = _task_position(list(lead.values()), request.name)
    if at is None:  # one task, named by the innermost folder around its fakes
        around = [name for _, name in next(iter(lead.values()))]
        around = around[: shared_depth([name for _, name in steps] for steps in lead.values())]
        inside = {f: [*map(folded, around)] == [folded(name) for _, name in above[f][: len(around)]] for f in places}
        lone = around[-1] if around else request.name
        groups = {f: lone if inside[f] else above[f][-1][1] if above[f] else "" for f in places}
        groups |= {f: above[f][len(around) - 1][1] for f in places if around and inside[f]}  # as each spells it
        if subjects := {steps[len(around)][1] for steps in lead.values() if len(steps) > len(around)}:
            listing.notes.append(f"{some(subjects)} are taken for subjects, and merged into one task.")
    else:
        groups = {folder: steps[at][1] if len(steps) > at else "" for folder, steps in above.items()}
        _check_each_fake_has_a_task(groups, places)
        if at and not any(map(is_generator, groups.values())) and any(map(is_subject, groups.values())):
            listing.notes.append(f"{some(groups.values())} are taken as tasks. The layout task=none makes them one.")
    tasks, levels = dict(groups), {steps[at][0] for steps in lead.values() if at is not None and len(steps) > at}
    members: dict[str, dict[Folder, Place]] = defaultdict(dict)
    for folder, group in groups.items():
        members[folded(group)][folder] = places[folder]
    for inside_group in members.values():
        for folder, (level, name) in _generators(inside_group, at is None, request, listing).items():
            tasks[folder] = name if at is None else f"{groups[folder]}/{name}".removesuffix("/")
            levels |= {level} if name else set()
    listing.reading.append(f"Task: {_levels(levels)}." if levels else "Task: all images are one task.")
    return tasks


def _check_each_fake_has_a_task(tasks: Mapping[Folder, str], places: Mapping[Folder, Place]) -> None:
    if stray := next((folder for folder, task in tasks.items() if not task and places[folder].label == FAKE), None):
        raise ClofaiError(
            f"{'/'.join(stray)} is in no task's folder, while other images are; {advice('task=none')} for one task, "
            "or leave a folder out with skip=NAME."
        )


def _name_training_subjects(places: Mapping[Folder, Place], listing: Listing) -> dict[Folder, tuple[Step, ...]]:
    """CNNDetection has train/car and test/progan/car: the generator with the same subjects is the training set's."""
    above = {folder: place.above for folder, place in places.items()}
    at = shared_depth([name for _, name in steps] for steps in above.values())
    paths = {folder: [name for _, name in steps[at:]] for folder, steps in above.items()}
    trained = {path[0] for folder, path in paths.items() if path and places[folder].split == "train"}
    tested: dict[str, set[str]] = defaultdict(set)
    for folder, path in paths.items():
        if path and places[folder].split == "test":
            tested[path[0]] |= set(path[1:2])
    owners = [name for name, subjects in tested.items() if trained and trained <= subjects]
    if len(owners) > 1:
        owners = [name for name in owners if folded(name) == "progan" or trained == tested[name]]
    if len(owners) != 1 or trained & tested.keys():
        return above
    listing.notes.append(f"The training images are taken for {owners[0]}'s, whose test folder has the same subjects.")
    step = next(steps[at] for folder, steps in above.items() if paths[folder][:1] == owners)
    return {f: (*steps[:at], step, *steps[at:]) if trained & {*paths[f][:1]} else steps for f, steps in above.items()}


def _task_position(above: Sequence[Sequence[Step]], source: str) -> int | None:
    """Which of the folders outside the class is the task: the first that varies, unless it only holds subjects."""
    first = shared_depth([name for _, name in steps] for steps in above)
    if all(len(steps) == first for steps in above):
        return None
    for at in range(first, min(map(len, above))):
        names = {folded(steps[at][1]) for steps in above}
        if len(names) > 1 and any(map(is_generator, names)):
            return at
    if all(len(steps) > first and is_subject(steps[first][1]) for steps in above):
        level, parent = above[0][first - 1] if first else (-1, source)
        if is_generator(parent) or level >= first:  # the second: a split's folder lies outside it
            return None
    return first


def _generators(places: Mapping[Folder, Place], lone: bool, request: Request, listing: Listing) -> dict[Folder, Step]:
    """Where a task's fakes lie in a folder for each generator: that folder. Reals that they share get no name."""
    below = {label: {f: p.below for f, p in places.items() if p.label == label} for label in (REAL, FAKE)}
    at = shared_depth([name for _, name in steps] for steps in below[FAKE].values())
    steps = {f: p.below[at] if len(p.below) > at else (p.level, "") for f, p in places.items()}
    reals, fakes = ({folded(steps[folder][1]) for folder in below[label]} for label in (REAL, FAKE))
    if len(fakes) < 2:
        return {}
    names = [steps[folder][1] for folder in below[FAKE] if steps[folder][1]]
    subjects = any(map(is_subject, fakes)) or any(name.isdecimal() for name in fakes) or "" in fakes or fakes & reals
    if len(fakes) > MOST_TASKS or not (any(map(is_generator, fakes)) or (lone and not subjects)):
        if lone:
            level = max(level for level, _ in steps.values()) + 1
            listing.notes.append(f"{some(names)} are merged into one task. The layout task={level} keeps them apart.")
        return {}
    tasks = {f: (steps[f][0], steps[f][1] or f[places[f].level]) for f in below[FAKE]}
    apart = not request.for_training and lone  # with nothing to share, each set of reals keeps its name
    return tasks | {f: steps[f] if apart or folded(steps[f][1]) in fakes else (0, "") for f in below[REAL]}


def _levels(levels: Iterable[int]) -> str:
    return f"folder level {' or '.join(str(level + 1) for level in sorted(set(levels)))}"


def _describe(places: Mapping[Folder, Place], listing: Listing) -> None:
    splits = {folder: p.split_level for folder, p in places.items() if p.split_level is not None}
    names = some(folder[level] for folder, level in splits.items())
    listing.reading.append(f"Split: {_levels(splits.values())} ({names})." if splits else "Split: none is given.")
    levels = [place.level for place in places.values() if place.level >= 0]
    listing.describe_classes(_levels(levels) if levels else "the source's name")
