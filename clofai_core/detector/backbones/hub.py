"""Pretrained weights, as safetensors: from a folder of the user's, or else from the Hugging Face hub, once."""

import hashlib
import io
import os
import threading
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from clofai_core.data.hub import explain_hub_error
from clofai_core.errors import ClofaiError
from clofai_core.heartbeat import beat
from clofai_core.home import home
from clofai_core.settings import parse_path


def download_weights(repository: str, file: str = "model.safetensors", sha256: str = "") -> Path:
    """The path of the weights, checked against `sha256` if that is given. The network is the last resort."""
    path = local_weights(repository, file) or _download(repository, file, _by_hand(repository, file))
    if sha256:
        with path.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != sha256:
                raise ClofaiError(
                    f"{path.resolve()} is not the {file} of {repository} that this version was made with (its SHA-256 "
                    f"should be {sha256}); delete it and try again."
                )
    return path


def local_weights(repository: str, file: str) -> Path | None:
    """Where the weights are, if they need no download."""
    from huggingface_hub import try_to_load_from_cache

    if (own := _by_hand(repository, file)).is_file():
        return own
    return Path(cached) if isinstance(cached := try_to_load_from_cache(repository, file), str) else None


def _by_hand(repository: str, file: str) -> Path:
    return parse_path(os.environ.get("CLOFAI_WEIGHTS") or home() / "weights") / repository.partition("/")[2] / file


def _download(repository: str, file: str, by_hand: Path) -> Path:
    """On a thread, since the hub's client cannot be interrupted. After a stop it goes on unwatched, into its cache."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    bars: list[tqdm] = []
    result: Future[str] = Future()

    class Bar(tqdm):
        """Counts, and draws nothing."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})
            bars.append(self)

    def fetch() -> None:
        try:
            result.set_result(hf_hub_download(repository, file, tqdm_class=Bar))
        except Exception as error:  # the hub and its HTTP client raise many kinds
            result.set_exception(error)

    threading.Thread(target=fetch, daemon=True).start()
    while not wait([result], 0.2).done:
        beat(f"Downloading {repository}", max((bar.n / bar.total for bar in bars if bar.total), default=0))
    if error := result.exception():
        raise ClofaiError(
            f"{explain_hub_error(error, repository)} Or fetch https://huggingface.co/{repository}/resolve/main/{file} "
            f"elsewhere, and save it as {by_hand}."
        ) from error
    return Path(result.result())
