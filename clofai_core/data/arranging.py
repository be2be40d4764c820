"""Makes tasks of labelled images: settles their splits, and shares out reals that belong to no one generator."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from clofai_core.data.benchmark import CLASSES, FAKE, REAL
from clofai_core.data.corrections import Corrections, advice
from clofai_core.data.files import natural
from clofai_core.data.labels import folded, some
from clofai_core.data.listing import Listing
from clofai_core.errors import ClofaiError

Item = TypeVar("Item")
Cell = tuple[str, str | None, int]  # task, split and class
Splits = dict[str | None, list[Item]]


@dataclass(frozen=True)
class Request:
    name: str  # the source's, which also names a lone task
    corrections: Corrections
    split_seed: int = 0
    for_training: bool = True  # otherwise every labelled image is listed once, in the split that it came in
    format_1: bool = False


def one_spelling(names: Iterable[str], listing: Listing) -> dict[str, str]:
    """Tasks are chosen whatever their letter case, so names that differ only in that are one task."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in sorted(set(names), key=natural):
        spellings[folded(name)].append(name)
    for found in spellings.values():
        if len(found) > 1:
            listing.notes.append(f"{' and '.join(found)} differ only in letter case, so they are one task.")
    return {name: found[0] for found in spellings.values() for name in found}


def arrange(cells: Mapping[Cell, list[Item]], request: Request, listing: Listing) -> dict[Cell, list[Item]]:
    """Each task's images by split and class, in that order. A split that is None is still to be drawn."""
    tasks: dict[str, dict[int, Splits[Item]]] = defaultdict(lambda: {REAL: {}, FAKE: {}})
    for (task, split, label), items in cells.items():
        tasks[task][label][split] = items
    if request.for_training:
        pools = {task: classes[REAL] for task, classes in tasks.items() if not classes[FAKE]}
        tasks = _trainable({task: classes for task, classes in tasks.items() if classes[FAKE]}, listing)
        _settle_splits({task: list(classes.values()) for task, classes in tasks.items()}, listing)
        _share_out(pools, tasks, request, listing)
        for task, classes in tasks.items():
            for label, splits in classes.items():
                if len(splits.get(None, ())) == 1:
                    raise ClofaiError(
                        f"Task {task} has only one {CLASSES[label]} image; it needs one to train on and one to test."
                    )
                if 1 < len(splits.get(None, ())) < 5:  # too few for the draw of one in five
                    classes[label] = _hold_out(splits[None], [request.split_seed, label])
    return {
        (task or request.name, split, label): tasks[task][label][split]
        for task in sorted(tasks, key=natural)
        for split in (None, "train", "val", "test")
        for label in (REAL, FAKE)
        if split in tasks[task][label]
    }


def _trainable(tasks: dict[str, dict[int, Splits[Item]]], listing: Listing) -> dict[str, dict[int, Splits[Item]]]:
    """Without the tasks that come for testing only, unless all do."""
    if not tasks:
        raise ClofaiError("The dataset has no fake images.")
    splits = {task: {*classes[REAL], *classes[FAKE]} for task, classes in tasks.items()}
    tested = [task for task in tasks if splits[task] <= {"test", "val"}]
    if len(tested) in (0, len(tasks)):
        return tasks
    trained = [task for task in tasks if task not in tested]
    if not any({"train", "test"} <= splits[task] or None in splits[task] for task in trained):
        raise ClofaiError(
            f"The tasks under train ({some(trained)}) and under test ({some(tested)}) differ; "
            f"{advice('task=none')} for one task, or to split=none to hold out a fifth of each."
        )
    for task in sorted(tested, key=natural):
        count = sum(len(items) for splits in tasks[task].values() for items in splits.values())
        listing.notes.append(
            f"{task} has test images but no train split, so its {count:,} images are left out. "
            "The layout split=none would train on them."
        )
    return {task: tasks[task] for task in trained}


def _settle_splits(owners: Mapping[str, list[Splits[Item]]], listing: Listing) -> None:
    """Leave each class with a train and a test split, or with none."""
    drawn, renamed, unused = [], [], {}
    for owner, classes in owners.items():
        for splits in classes:
            if None in splits and len(splits) > 1:
                raise ClofaiError(
                    f"{len(splits[None]):,} images of {owner} are in neither a train nor a test split, while others "
                    f"are; {advice('split=none')} to draw a new split, or leave them out with skip=NAME."
                )
        found = {split for splits in classes for split in splits}
        if "train" not in found or not found & {"test", "val"}:
            drawn.append(owner)
            for splits in filter(None, classes):
                splits[None] = [item for split in (None, "train", "val", "test") for item in splits.pop(split, [])]
        elif "test" in found and "val" in found:
            unused[owner] = sum(len(splits.pop("val", [])) for splits in classes)
        elif "val" in found:
            renamed.append(owner)
            for splits in (splits for splits in classes if "val" in splits):
                splits["test"] = splits.pop("val")
    if drawn:
        listing.notes.append(
            f"There is no train and test split for {some(drawn)}, so a seeded fifth of each class is held out."
        )
    if unused:
        count = sum(unused.values())
        listing.notes.append(f"{count:,} val images are unused, as there is a test split for {some(unused)}.")
    if renamed:
        listing.reading.append(f"val stands for test in {some(renamed)}.")


def _share_out(
    pools: dict[str, Splits[Item]], tasks: dict[str, dict[int, Splits[Item]]], request: Request, listing: Listing
) -> None:
    """Give reals to the tasks that have none. Task `church/adm` draws on the pool `church`, if there is one."""
    takers: dict[tuple[str, ...], list[str]] = defaultdict(list)
    needy = [task for task in sorted(tasks, key=natural) if not tasks[task][REAL]]
    claimed = {task.partition("/")[0] for task in needy}
    for task in needy:
        own = task.partition("/")[0]
        takers[(own,) if own in pools else tuple(sorted(pools.keys() - claimed, key=natural))].append(task)
    if () in takers:
        raise ClofaiError(f"Task {takers[()][0]} has no real images, and none lie apart from the other tasks.")
    for name in sorted(pools.keys() - {name for names in takers for name in names}, key=natural):
        count = sum(map(len, pools[name].values()))
        listing.notes.append(f"{count:,} reals{f' of {name}' * bool(name)} are left out: no fakes go with them.")
    for names, sharing in takers.items():
        pool: Splits[Item] = defaultdict(list)
        for name in names:
            for split, items in pools[name].items():
                pool[split] += items
        _settle_splits({"the shared reals": [pool]}, listing)
        if len(pool.get(None, ())) > 1:  # drawn once for all tasks, so that none is tested on another's training image
            pool = _hold_out(pool[None], [request.split_seed, REAL])
        fakes = np.array([sum(map(len, tasks[task][FAKE].values())) for task in sharing])
        reals = sum(map(len, pool.values()))
        # Each task gets reals of its own while there are as many as fakes. With fewer, the tasks take turns.
        bounds = np.r_[0, np.minimum(1, fakes / min(reals, fakes.sum())).cumsum()]
        for split, items in pool.items():
            order = np.random.default_rng(request.split_seed).permutation(len(items))
            edges = (bounds * len(items)).round().astype(int)
            for task, start, end in zip(sharing, edges, edges[1:], strict=False):
                taken = np.unique(order.take(range(start, max(end, start + 1)), mode="wrap"))
                tasks[task][REAL][split] = [items[at] for at in taken]
        if len(sharing) > 1:
            how = "divided among them" if reals >= fakes.sum() else "used by several, as there are fewer than fakes"
            listing.notes.append(
                f"{some(sharing)} share {reals:,} reals{f' of {some(filter(None, names))}' * any(names)}, "
                f"which are {how}. None is in both a train and a test split."
            )
        elif any(names):
            listing.notes.append(f"{sharing[0]} takes its reals from {some(filter(None, names))}.")


def _hold_out(items: list[Item], seed: list[int]) -> Splits[Item]:
    tested = set(np.random.default_rng(seed).permutation(len(items))[: max(1, len(items) // 5)].tolist())
    return {
        "train": [item for at, item in enumerate(items) if at not in tested],
        "test": [item for at, item in enumerate(items) if at in tested],
    }
