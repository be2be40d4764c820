"""Joins benchmarks: the way to add someone else's generator as the next task. Files are copied byte for byte."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clofai_core.atomic import replacing
from clofai_core.data.benchmark import Benchmark, digest
from clofai_core.data.decoding import View, as_text, reporting
from clofai_core.data.files import File
from clofai_core.data.image_set import ImageSet, SeededSplit, read_bytes
from clofai_core.data.manifest import LEDGER, is_vacant
from clofai_core.data.sources import is_users_own, open_image_set
from clofai_core.data.view_cache import cached_view
from clofai_core.data.writing import TITLE, Addition, adding, claiming, is_credit, is_extensible
from clofai_core.errors import ClofaiError
from clofai_core.progress import Progress, silent


@dataclass(frozen=True)
class Appended:
    path: Path
    tasks: list[str]  # all that it now holds, in order
    added: list[str]
    skipped: list[str]  # files left out, each with its reason


def append_sources(
    target: str | Path,
    sources: Sequence[str | Path],
    out: Path | None = None,
    progress: Progress = silent,
    *,
    layout: str = "",
    target_layout: str = "",
    split_seed: int = 0,
) -> Appended:
    """Add the tasks of `sources` after those of the target, or to a copy of it in `out`."""
    if not sources:
        raise ClofaiError("Name at least one folder or zip to add.")
    base = open_image_set(target, layout=target_layout, split_seed=split_seed, progress=progress)
    others = [open_image_set(source, layout=layout, split_seed=split_seed, progress=progress) for source in sources]
    folder = (out or base.path).resolve()
    if out is None and not (is_users_own(base.path) and is_extensible(folder)):
        raise ClofaiError(f"{target} is not a parquet folder of your own; name a folder for the result.")
    for image_set in [base, *others] if out else others:
        if folder != image_set.path and folder.is_relative_to(image_set.path):
            raise ClofaiError(f"{folder} lies inside {image_set.path}, which it would change; name a folder outside.")
    _check_vacant(out)

    with claiming(folder, progress):
        _check_vacant(out)  # another append may have come first
        base = ImageSet.at(base.path, base.name, target_layout, split_seed)
        first = cached_view(base, View(), progress)
        view = View(first.size, "crop" if first.fit == "crop" else "shrink")
        parts = [(image_set, cached_view(image_set, view, progress)) for image_set in others]
        _check_new(first, [benchmark for _, benchmark in parts])
        if out:
            parts.insert(0, (base, first))
        with adding(folder, first.size, first.fit, "" if out else target_layout) as addition:
            for image_set, benchmark in parts:
                _copy_tasks(image_set, benchmark, addition, progress)
            for file in base.top_files() if out else ():
                if file.parts[-1] == LEDGER:  # before the tasks count, since without it a photo could change sides
                    _copy(file, folder / LEDGER)
        if out:
            _copy_credits(base, folder, len(first.tasks))
    skipped = [sentence for _, benchmark in parts for sentence in benchmark.skipped]
    return Appended(folder, addition.names, addition.names[len(first.tasks) :], skipped)


def _check_vacant(out: Path | None) -> None:
    if out and not is_vacant(out):
        raise ClofaiError(f"{out} already exists and is not an empty folder.")


def _check_new(base: Benchmark, others: Sequence[Benchmark]) -> None:
    holders = dict.fromkeys((task.fingerprint for task in base.tasks), base.name)
    for benchmark in others:
        for task in benchmark.tasks:
            if task.fingerprint in holders:
                raise ClofaiError(f"{holders[task.fingerprint]} already holds the images of {task.name}.")
            holders[task.fingerprint] = benchmark.name


def _copy_tasks(image_set: ImageSet, benchmark: Benchmark, addition: Addition, progress: Progress) -> None:
    """Copy the files that were decoded for `benchmark`. A task that came with no split is stored with none."""
    names, readable = {}, set[bytes]()
    for task in benchmark.tasks:
        choices = [task.name] if task.name == benchmark.name else [task.name, f"{benchmark.name}-{task.name}"]
        names[task.name] = addition.begin(choices, f"{task.name} of {benchmark.name}", task.photo_sides)
        for split in (task.train, task.test):
            readable.update(() if split.origins is None else split.origins["digest"].tolist())
    unsplit = {task.name for task in benchmark.tasks if task.split_by_seed}
    splits = defaultdict[str, SeededSplit](lambda: SeededSplit(image_set.split_seed))
    listing, left = image_set.listing(progress), sum(len(task.train) + len(task.test) for task in benchmark.tasks)
    for record in reporting(listing.records, listing.count, f"Copying {benchmark.name}", progress):
        if digest(content := read_bytes(record.file)) in readable:
            task_name, file_name = as_text(record.task), as_text(record.file.name)
            kind = "train" if task_name in unsplit else splits[task_name].of(record)
            addition.add(names[task_name], kind, record.label, content, file_name)
            left -= 1
    if left:
        raise ClofaiError(f"{benchmark.name} changed while it was being copied, so nothing was added; try again.")


def _copy_credits(base: ImageSet, folder: Path, tasks: int) -> None:
    """Bring the card and licences along. A card of ours goes on with the tasks after its first `tasks`."""
    card = folder / "README.md"
    added = card.read_bytes().partition(b"## Tasks\n\n")[2].splitlines(keepends=True)[tasks:]
    for file in base.top_files():
        name = file.parts[-1]
        if name == card.name and TITLE.encode() in (text := read_bytes(file)):
            with replacing(card) as draft:
                draft.write_bytes(text + b"".join(added))
        elif is_credit(name):
            _copy(file, folder / (f"README-of-{base.path.stem}.md" if name.casefold() == "readme.md" else name))


def _copy(file: File, path: Path) -> None:
    with file.open() as original, replacing(path) as draft, draft.open("wb") as copy:
        shutil.copyfileobj(original, copy)
