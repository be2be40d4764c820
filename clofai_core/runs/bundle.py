"""A run as one file that another user can import."""

import io
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import IO

from clofai_core.data.files import list_zip
from clofai_core.errors import ClofaiError
from clofai_core.home import home
from clofai_core.runs.config import SETTINGS
from clofai_core.runs.store import ACTIVE, Run, drafted, new_id

RUN_FILE = re.compile(r"[a-z]+\.json|events\.jsonl|[a-z]+-\d+\.safetensors")
RUN_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def pack(run: Run) -> bytes:
    if run.state().status in ACTIVE:
        raise ClofaiError(f"Run {run.id} is still active; stop it or let it finish first.")
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for file in sorted(run.folder.iterdir()):
            if RUN_FILE.fullmatch(file.name):
                archive.write(file, f"{run.id}/{file.name}")
    return stream.getvalue()


def import_run(source: Path | IO[bytes], name: str) -> Run:
    """Only files with a run's own names are taken. The id is kept unless a run here has it."""
    files = [file for file in list_zip(source, name) if RUN_FILE.fullmatch(file.parts[-1])]
    configs = [file for file in files if file.parts[-1] == "config.json"]
    if len(configs) != 1:
        raise ClofaiError(f"{name} is not one exported run.")
    wanted = configs[0].parts[-2:][0]
    run_id = wanted if RUN_ID.fullmatch(wanted) and not (home() / "runs" / wanted).exists() else new_id()
    with drafted(run_id) as draft:
        try:
            for file in files:
                with file.open() as packed, (draft.folder / file.parts[-1]).open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
            draft.events()
            for key, setting in SETTINGS.items():
                setting.parse(getattr(draft.config, key))
        except (zipfile.BadZipFile, zlib.error, ClofaiError) as error:
            cause = str(error).replace(f"Run {draft.id}", "its run")
            raise ClofaiError(f"{name} cannot be imported: {cause.rstrip('.')}.") from error
    return Run(home() / "runs" / run_id)
