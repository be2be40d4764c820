"""Downloads a dataset from the Hugging Face hub, once, and says what to do when the hub refuses."""

import errno
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from clofai_core.data.waiting import holding
from clofai_core.errors import ClofaiError
from clofai_core.home import child_environment, home, home_folder
from clofai_core.progress import Progress, silent

PUBLISHED = "willd98/CLOFAI"
DOWNLOADS = ("clofai", "clofai.part", "clofai.lock", "hub-datasets")  # all that is written in the home's downloads
ORIGINALS = ".originals"  # in the published dataset's folder: the SHA-256 of each parquet file that holds it
_SOURCE = re.compile(r"hf:(?://datasets/)?\s*(\w[\w.-]*/\w[\w.-]*)((?:/[^/\\.][^/\\]*)*)/?", re.IGNORECASE)
_LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def download_dataset(source: str, progress: Progress = silent) -> Path:
    """The folder of `hf:OWNER/NAME`, or of its part `hf:OWNER/NAME/FOLDER`. A cut download goes on where it stopped."""
    repository, part, folder = _place(source)
    if folder.is_dir():
        return folder
    home_folder("downloads")
    folder.parent.mkdir(exist_ok=True)
    work, lock = folder.with_name(f"{folder.name}.part"), folder.with_name(f"{folder.name}.lock")
    with holding(lock, lambda: progress(f"Downloading {repository}", _share(work))):
        if not folder.is_dir():
            _transfer(repository, part, work, progress)
            (work / "ready").rename(folder)
            shutil.rmtree(work, ignore_errors=True)
    return folder


def is_here(source: str) -> bool:
    return _place(source)[2].is_dir()


def explain_hub_error(error: BaseException, repository: str) -> str:
    """A sentence with the cause and the next step, for anything that the hub's client raises."""
    causes = [error]
    while len(causes) < 10 and (deeper := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(deeper)
    responses = [response for cause in causes if (response := getattr(cause, "response", None)) is not None]
    status = responses[0].status_code if responses else 0
    kinds = {type(cause).__name__ for cause in causes}
    if status and responses[0].headers.get("X-Error-Code") == "GatedRepo":
        why = f"it is gated ({status}); accept its terms on its page on the hub, and {_LOG_IN}"
    elif status == 401:
        why = f"the hub did not let you in (401); check the name, and if it is private or your token is old, {_LOG_IN}"
    elif status == 403:
        why = f"access is forbidden (403); ask its owner for access. To use another token, {_LOG_IN}"
    elif status == 404:
        missing = "a file that is needed" if "RemoteEntryNotFoundError" in kinds else "it"
        why = f"{missing} was not found on the hub (404); check the name, and whether it has been moved or removed"
    elif status == 429:
        wait = responses[0].headers.get("Retry-After", "")
        wait = f"{wait} seconds" if wait.isdigit() else "a few minutes"
        why = f"the hub has had too many requests (429); wait {wait} and try again. For a higher limit, {_LOG_IN}"
    elif status:
        why = f"the hub answered with an error ({status}); try again later"
    elif "OfflineModeIsEnabled" in kinds:
        why = "HF_HUB_OFFLINE is set; unset it and try again"
    elif any(getattr(cause, "errno", None) == errno.ENOSPC for cause in causes):
        why = "the disk is full; make room and try again"
    else:
        detail = str(causes[-1]).strip().partition("\n")[0][:160].rstrip(".")
        why = f"the hub did not answer in full ({detail or min(kinds)}); check the connection and try again"
    return f"Could not download {repository}: {why}."


def _place(source: str) -> tuple[str, str, Path]:
    """The repository, the folder in it that is wanted, and where that is kept."""
    if not (match := _SOURCE.fullmatch(source.strip())):
        raise ClofaiError(f"A dataset on the hub is named hf:OWNER/NAME or hf:OWNER/NAME/FOLDER, not {source!r}.")
    repository, part = match[1], match[2].strip("/")
    if repository.casefold() == PUBLISHED.casefold() and not part:
        return PUBLISHED, "", home() / "downloads" / "clofai"
    name = re.sub(r'[/<>:"|?*]', "--", repository.casefold() + match[2])
    return repository, part, home() / "downloads" / "hub-datasets" / name


def _transfer(repository: str, part: str, work: Path, progress: Progress) -> None:
    """In a process of its own, because nothing else can interrupt the hub's client while it waits."""
    work.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "clofai_core.data.hub_transfer", repository, part, str(work)]
    environment = child_environment() | {"PYTHONUTF8": "1"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
    ) as child:
        try:
            while child.poll() is None:
                progress(f"Downloading {repository}", _share(work))
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.1)
        finally:
            child.kill()
        if child.returncode:
            said = child.stdout.read().decode(errors="replace").strip() if child.stdout else ""
            raise ClofaiError(said or f"The download of {repository} was ended from outside; try again.")


def _share(work: Path) -> float:
    try:
        return min(1.0, float((work / "share").read_bytes()))
    except (OSError, ValueError):  # not written yet, or being written
        return 0.0
