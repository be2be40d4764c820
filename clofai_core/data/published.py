"""Downloads the paper's dataset from the Hugging Face hub, once."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from filelock import FileLock

from clofai_core.errors import ClofaiError
from clofai_core.home import home, home_folder
from clofai_core.progress import Progress, silent

REPOSITORY = "willd98/CLOFAI"


def is_downloaded() -> bool:
    return (home() / "downloads" / "clofai").is_dir()


def download_published(progress: Progress = silent) -> Path:
    """The folder of the dataset's parquet files. A download that was cut goes on where it stopped."""
    downloads = home_folder("downloads")
    folder, work = downloads / "clofai", downloads / "clofai.part"
    with FileLock(downloads / "clofai.lock"):
        if not folder.is_dir():
            try:
                _fetch(work / "hub", progress)
                _convert(work)
            except Exception as error:  # the hub and its HTTP client raise many kinds
                cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"
                raise ClofaiError(
                    f"Could not download {REPOSITORY} from huggingface.co ({cause}); check the connection "
                    "and try again, or download it elsewhere and give its folder as the data."
                ) from error
            (work / "parquet").rename(folder)
            shutil.rmtree(work, ignore_errors=True)
    return folder


def _fetch(folder: Path, progress: Progress) -> None:
    import huggingface_hub
    from tqdm import tqdm

    bars: list[tqdm] = []

    class Bar(tqdm):
        """Counts, and draws nothing."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})
            bars.append(self)

    def download() -> None:
        # Asked for by revision, or the hub answers a lost connection with the part that is already there.
        revision = huggingface_hub.dataset_info(REPOSITORY, timeout=30).sha
        huggingface_hub.snapshot_download(
            REPOSITORY, repo_type="dataset", revision=revision, local_dir=folder, tqdm_class=Bar
        )

    # The hub reports from threads of its own, and a page can be drawn on only from the caller's.
    with ThreadPoolExecutor(1) as pool:
        downloading = pool.submit(download)
        while not wait([downloading], 0.1).done:
            shares = [bar.n / bar.total for bar in bars if bar.unit == "B" and bar.total]
            progress(f"Downloading {REPOSITORY}", min(1, max(shares, default=0)))
    downloading.result()


def _convert(work: Path) -> None:
    """The `datasets` library knows the repository's layout, so no file name is guessed."""
    import datasets

    (work / "parquet").mkdir(exist_ok=True)
    for split, rows in datasets.load_dataset(str(work / "hub"), cache_dir=str(work / "arrow")).items():
        embedded = rows.with_format("arrow").map(datasets.table.embed_table_storage, batched=True)
        embedded.to_parquet(work / "parquet" / f"{split}.parquet")
