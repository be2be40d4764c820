"""What a run came from, beyond its settings: its strategy's code, and the tasks that its order left out."""

import warnings
from dataclasses import asdict, dataclass, field, replace

import msgspec

from clofai_core.errors import ClofaiError, ClofaiWarning
from clofai_core.runs.store import Run
from clofai_core.strategies.fingerprints import Code, code_of
from clofai_core.strategies.registry import added_files


@dataclass(frozen=True)
class Origin:
    """A run's origin.json. Where the file or a field is missing, the fact is not known."""

    code: Code | None = None  # that learned the latest task
    mixed_after: list[int] = field(default_factory=list)  # numbers of tasks after which other code may have taken over
    left_out: dict[str, str] | None = None  # the name and fingerprint of each task that the order passed over
    without_memory: bool = False  # it was exported without what its strategy keeps

    def is_all_from(self, code: Code) -> bool:
        return self.code == code and not self.mixed_after


def origin_of(run: Run) -> Origin:
    try:
        return msgspec.convert(run.read("origin"), Origin)
    except msgspec.ValidationError as error:
        raise ClofaiError(f"Run {run.id} is damaged: origin.json holds a value of the wrong type.") from error


def store_origin(run: Run, origin: Origin) -> None:
    run.write("origin", asdict(origin))


def record_code(run: Run, *, edited: bool = False) -> None:
    """Call it before a run trains. It refuses a run whose strategy the user has changed, unless `edited` allows that.

    A change to built-in code is let through with a warning, since an upgrade must not strand a run.
    """
    origin, strategy, done = origin_of(run), run.config.strategy, len(run.stages())
    if origin.without_memory:
        raise ClofaiError(
            f"Run {run.id} was exported without the training images that {strategy} may keep, so it can score "
            "but not learn more; export it again with --with-images, and import that."
        )
    if (code := code_of(strategy)) == origin.code:
        return
    if done and origin.code and origin.code.added != code.added and not edited:
        raise ClofaiError(
            f"{added_files().get(strategy, strategy)} has been edited since run {run.id} learned with it; undo the "
            f"edit, start a new run, or mix the two versions with clofai resume {run.id} --edited."
        )
    if done and (origin.code or code.added):
        change = "has changed" if origin.code else "was not recorded, and may have changed"
        note = f"The code that trains {strategy} {change} since run {run.id} learned its first tasks."
        warnings.warn(note, ClofaiWarning, stacklevel=2)
    store_origin(run, replace(origin, code=code, mixed_after=sorted({*origin.mixed_after, done}) if done else []))
