"""From a run or a version to the detector that it holds. Only loading one imports torch."""

import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

from clofai_core.errors import ClofaiWarning
from clofai_core.runs.store import Run, list_runs
from clofai_core.runs.versions import READY, Model
from clofai_core.settings import match_name

if TYPE_CHECKING:
    from clofai_core.detector.detector import Detector


def detector_of(model: Model) -> "Detector":
    """A copy of its own for the caller. Of a run, it is the one after its last finished task."""
    from clofai_core.detector.detector import Detector
    from clofai_core.training.checkpoints import load_detector

    return load_detector(model) if isinstance(model, Run) else Detector.load(model.path)


def stamp_of(model: Model) -> tuple[object, ...]:
    """Changes whenever the detector does, as when its run learns another task."""
    stamps = []
    for file in model.checkpoints(len(model.stages()) - 1) if isinstance(model, Run) else [model.path]:
        with suppress(FileNotFoundError):  # loading says so, or finds the file that has just replaced it
            stamps.append((file, (stat := file.stat()).st_size, stat.st_mtime_ns))
    return model.id, *stamps


def warn_if_hidden(typed: object) -> None:
    """A run may have been given the name that always stands for the detector that ships."""
    for run in list_runs() if isinstance(typed, str) and match_name(typed, [READY.id]) else ():
        if run.name == typed:
            message = f"ready is the detector that ships. For the run of that name, give its id: {run.id}."
            warnings.warn(message, ClofaiWarning, stacklevel=2)
