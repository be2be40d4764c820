"""Build a benchmark as the paper did: one task for each generator, with real images of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from clofai_core import heartbeat
from clofai_core.data.benchmark import FAKE, REAL, Benchmark, Split, Task
from clofai_core.data.images import image_files
from clofai_core.data.manifest import is_vacant
from clofai_core.data.sources import is_users_own, load_benchmark
from clofai_core.data.writing import adding, claiming, task_names
from clofai_core.devices import resolve_device
from clofai_core.errors import ClofaiError
from clofai_core.generators.fakes import make_fakes
from clofai_core.generators.loop import Sampler
from clofai_core.generators.reals import Ledger, deal_reals, read_ledger, write_ledger
from clofai_core.generators.registry import FAMILIES, is_pipeline
from clofai_core.generators.request import MIN_SIZE, Request
from clofai_core.progress import Progress, silent

READING_SHARE = 0.05  # of the progress bar
PREVIEW = 32  # images handed to `on_samples`


@dataclass(frozen=True)
class Draft:
    """A finished task that is not written yet."""

    task: Task  # named after its generator
    description: str


@dataclass(frozen=True)
class BuiltTask:
    name: str  # in the benchmark, such as task3
    generator: str
    accuracy: float | None  # when learned alone, if that was measured


@dataclass(frozen=True)
class Build:
    tasks: list[BuiltTask]  # the new ones, in the benchmark's order
    size: int
    skipped: list[str]  # files left out, each with its reason
    holds: list[str]  # the names of all the benchmark's tasks


def build_benchmark(
    reals: Path,
    out: Path,
    request: Request,
    *,
    isolated_accuracy: Callable[[Task], float] | None = None,
    progress: Progress = silent,
    on_samples: Callable[[str, np.ndarray], None] | None = None,
) -> Build:
    """Write a task for each generator to `out`, after any that it holds and at their image size.

    Bad input is refused before any generator trains. If the build fails
    or is interrupted later, the tasks that were finished are written all the same, unordered.
    """
    files = _real_files(reals)
    if not is_users_own(out.resolve()):
        raise ClofaiError(f"{out} is part of the package or a download; name a folder of your own.")
    with claiming(out, progress):  # throughout, or two builds could deal out the same reals
        return _build(files, out, request, isolated_accuracy, progress, on_samples)


def _build(
    files: Sequence[Path],
    out: Path,
    request: Request,
    isolated_accuracy: Callable[[Task], float] | None,
    progress: Progress,
    on_samples: Callable[[str, np.ndarray], None] | None,
) -> Build:
    generators, per_class, seconds, seed = request.generators, request.per_class, request.seconds, request.seed
    target = resolve_device(request.device)
    existing = _existing_benchmark(out, request.layout, progress)
    size, mode = (existing.size, existing.fit) if existing else (request.size, "resize")
    if size < MIN_SIZE:
        raise ClofaiError(f"{out} holds {size}×{size} images, but the generators need at least {MIN_SIZE}.")
    pipelines = {}
    if sources := set(filter(is_pipeline, generators)):
        from clofai_core.generators.pipeline import load_pipeline, sample_pipeline  # needs the extra

        pipelines = {source: load_pipeline(source) for source in sources}
    rng = np.random.default_rng([seed, len(existing.tasks) if existing else 0])
    dealt = deal_reals(
        files,
        tasks=len(generators),
        per_class=per_class,
        size=size,
        crops=request.crops,
        existing=existing,
        ledger=read_ledger(out),
        rng=rng,
        progress=lambda what, done: progress(what, done * READING_SHARE),
    )

    drafts: dict[int, Draft] = {}
    trained: dict[str, Sampler] = {}
    accuracies = None
    try:
        # A family that refines another goes last, so that it finds that one trained.
        turns = sorted(enumerate(generators), key=lambda turn: _refines(turn[1]))
        for finished, (slot, name) in enumerate(turns):
            report = _turn_progress(progress, name, finished, len(turns))
            own_seed = int(rng.integers(2**31))
            if name in pipelines:
                fakes, how = sample_pipeline(
                    pipelines[name],
                    per_class,
                    size=size,
                    mode=mode,
                    seconds=seconds,
                    seed=own_seed,
                    device=target,
                    progress=report,
                )
                description = f"the diffusers pipeline `{name}`, sampled in {how}"
            else:
                fakes = make_fakes(
                    name,
                    dealt.lessons,
                    per_class,
                    seconds=seconds,
                    seed=own_seed,
                    device=target,
                    progress=report,
                    trained=trained,
                )
                description = (
                    f"{FAMILIES[name].title}, {FAMILIES[name].description}; trained for {seconds:g} s "
                    f"({target.type.upper()}, seed {seed}) on {len(dealt.lessons):,} reals"
                )
            task = _task(name, dealt.train[slot], dealt.test[slot], fakes)
            drafts[slot] = Draft(replace(task, photo_sides=dealt.sides), description)
            if on_samples:
                on_samples(name, fakes[:PREVIEW])
        if isolated_accuracy:
            with heartbeat.reporting(progress) as report:
                report("Learning each task alone, to order them", 1.0)
                accuracies = [isolated_accuracy(drafts[slot].task) for slot in sorted(drafts)]
    finally:
        done = [drafts[slot] for slot in sorted(drafts)]
        built = write_tasks(out, done, accuracies, mode, dealt.ledger, request.layout)
    return Build(built, size, dealt.skipped, task_names(out))


def write_tasks(
    out: Path, drafts: Sequence[Draft], accuracies: Sequence[float] | None, mode: str, ledger: Ledger, layout: str = ""
) -> list[BuiltTask]:
    """Append tasks to a benchmark: easiest first if their accuracies in isolation are given."""
    if not drafts:
        return []
    ranked: Sequence[tuple[Draft, float | None]] = [(draft, None) for draft in drafts]
    if accuracies is not None:
        ranked = sorted(zip(drafts, accuracies, strict=True), key=itemgetter(1), reverse=True)
    built = []
    with adding(out, drafts[0].task.train.images.shape[1], mode, layout) as addition:
        for draft, accuracy in ranked:
            alone = "" if accuracy is None else f"; {accuracy:.1%} when learned alone"
            name = addition.add_pixels(draft.task, draft.description + alone)
            built.append(BuiltTask(name, draft.task.name, accuracy))
        write_ledger(out, ledger)  # before the tasks count, since without it a photo could change sides
    return built


def _task(name: str, train_reals: np.ndarray, test_reals: np.ndarray, fakes: np.ndarray) -> Task:
    def split(reals: np.ndarray, fakes: np.ndarray) -> Split:
        return Split(np.concatenate([reals, fakes]), np.repeat(np.array([REAL, FAKE], np.uint8), len(reals)))

    cut = len(train_reals)
    return Task(name, split(train_reals, fakes[:cut]), split(test_reals, fakes[cut:]))


def _refines(name: str) -> bool:
    return name in FAMILIES and FAMILIES[name].base is not None


def _turn_progress(progress: Progress, name: str, finished: int, turns: int) -> Progress:
    title = FAMILIES[name].title if name in FAMILIES else name
    return lambda what, done: progress(
        f"{title}: {what}", READING_SHARE + (1 - READING_SHARE) * (finished + done) / turns
    )


def _real_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ClofaiError(f"There is no folder of real images at {folder}.")
    if not (files := image_files(folder)):
        raise ClofaiError(f"{folder} holds no images.")
    return files


def _existing_benchmark(out: Path, layout: str, progress: Progress) -> Benchmark | None:
    if is_vacant(out):
        return None
    existing = load_benchmark(out, layout=layout, progress=progress)
    if existing.fit == "shrink":  # its reals are recognised by their pixels, which must be fitted as the photos are
        return load_benchmark(out, image_fit="resize", layout=layout, progress=progress)
    return existing
