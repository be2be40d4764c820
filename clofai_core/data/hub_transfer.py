"""The process that `hub.py` starts. It leaves a dataset's files in WORK/ready, or prints why it could not."""

import hashlib
import io
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import huggingface_hub as client
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers
from tqdm import tqdm

from clofai_core.data.files import check_limits, member_parts
from clofai_core.data.hub import ORIGINALS, PUBLISHED, explain_hub_error
from clofai_core.errors import ClofaiError


def fetch(repository: str, part: str, work: Path) -> Path:
    """Gives the folder of the files. Each is fetched under its content's name, so only the same content is resumed."""
    revision = client.dataset_info(repository, timeout=30).sha
    listed = client.list_repo_tree(repository, part or None, recursive=True, revision=revision, repo_type="dataset")
    files = [entry for entry in listed if isinstance(entry, client.RepoFile) and member_parts(entry.path)]
    check_limits(repository, count=len(files))
    folder, drafts = work / f"files-{revision}", work / "drafts"
    folder.mkdir(exist_ok=True)
    drafts.mkdir(exist_ok=True)
    missing = [file for file in files if not folder.joinpath(*member_parts(file.path)).exists()]
    total = sum(file.size for file in files)
    left = sum(file.size for file in missing) - sum(draft.stat().st_size for draft in drafts.iterdir())
    if left > (free := shutil.disk_usage(work).free):
        raise ClofaiError(
            f"{repository} needs {left / 1e9:.1f} GB, and the disk has {free / 1e9:.1f} GB free; make room, "
            f"or ask for one of its folders, as hf:{repository}/FOLDER."
        )

    class Bar(tqdm):
        """Counts for all files together, and draws nothing."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(file=io.StringIO())

        def update(self, n: Any = 1) -> None:
            nonlocal left
            left -= n
            (work / "share").write_text(str(max(0, 1 - left / total)), encoding="ascii")

    def fetch_one(file: Any) -> None:
        # `hf_hub_download` would start a file afresh each time, and a dataset is often one large file.
        draft = drafts / hashlib.sha256(f"{file.blob_id} {file.path}".encode()).hexdigest()
        url = client.hf_hub_url(repository, file.path, repo_type="dataset", revision=revision)
        with draft.open("ab") as stream:
            options: dict[str, Any] = {"headers": build_hf_headers(), "expected_size": file.size, "tqdm_class": Bar}
            if stream.tell() < file.size:
                http_get(url, stream, resume_size=stream.tell(), **options)
        if draft.stat().st_size != file.size or (file.lfs and _digest(draft) != file.lfs.sha256):
            draft.unlink()
            raise ClofaiError(f"Could not download {repository}: {file.path} arrived damaged; try again.")
        target = folder.joinpath(*member_parts(file.path))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)

    list(ThreadPoolExecutor(4).map(fetch_one, missing))
    return folder


def convert_published(folder: Path, work: Path) -> Path:
    """The `datasets` library knows the repository's layout, so no file name is guessed."""
    import datasets

    (converted := work / "parquet").mkdir(exist_ok=True)
    for split, rows in datasets.load_dataset(str(folder), cache_dir=str(work / "arrow")).items():
        embedded = rows.with_format("arrow").map(datasets.table.embed_table_storage, batched=True)
        embedded.to_parquet(converted / f"{split}.parquet")
    digests = (" ".join(map(_digest, place.rglob("*.parquet"))) for place in (folder, converted))
    (converted / ORIGINALS).write_text("\n".join(digests), encoding="ascii")
    return converted


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _end_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def main(repository: str, part: str, work: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        folder = fetch(repository, part, work)
        if repository == PUBLISHED and not part:
            try:
                folder = convert_published(folder, work)
            except Exception as error:  # the library raises many kinds
                raise ClofaiError(f"{repository} was downloaded, but cannot be read ({error!r:.200}).") from error
        shutil.rmtree(work / "ready", ignore_errors=True)
        folder.rename(work / "ready")
    except Exception as error:  # so do the hub and its HTTP client
        print(error if isinstance(error, ClofaiError) else explain_hub_error(error, repository), flush=True)
        os._exit(1)  # without waiting for the other files' threads


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
