"""Downloads the published trust lists, when the user asks. It is the only use of the network in this package."""

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import requests

from clofai_core.atomic import replacing
from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder
from clofai_core.progress import Progress
from clofai_core.provenance.trust import CLOCKS, PUBLISHED, SIGNERS, certificates

_OFFICIAL = "https://raw.githubusercontent.com/c2pa-org/conformance-public/main/trust-list"
# The Content Authenticity Initiative's list came before C2PA's own, and older images are signed under it.
_INTERIM = "https://raw.githubusercontent.com/contentauth/verify-site/506f98c31a027a2ebce73bcd9b11573fbd48ca22"
ADDRESSES = {
    SIGNERS: f"{_OFFICIAL}/{SIGNERS}",
    CLOCKS: f"{_OFFICIAL}/{CLOCKS}",
    "interim-anchors.pem": f"{_INTERIM}/static/trust/anchors.pem",
    "interim-signers.pem": f"{_INTERIM}/static/trust/allowed.pem",
}
MAX_BYTES = 5 * 10**6
TIMEOUT = 15  # seconds of silence


def download_lists(progress: Progress) -> list[Path]:
    """A list is replaced only by a whole and readable one. One that fails does not hold up the others."""
    folder, pool = home_folder(PUBLISHED), ThreadPoolExecutor(len(ADDRESSES))
    pending = {name: pool.submit(_fetch, address) for name, address in ADDRESSES.items()}
    pool.shutdown(wait=False)  # so that a stop need not wait for a silent server
    while waiting := wait(pending.values(), 0.2).not_done:
        progress("Downloading the trust lists", 1 - len(waiting) / len(pending))
    failures = []
    for name, result in pending.items():
        try:
            content = result.result()
        except ClofaiError as error:
            failures.append(str(error))
            continue
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    if failures:
        raise ClofaiError(
            f"{len(failures)} of {len(pending)} trust lists could not be downloaded. {failures[0]} "
            f"Try again, or fetch it elsewhere and save it in {folder.parent}."
        )
    return [folder / name for name in pending]


def _fetch(address: str) -> bytes:
    content = b""
    try:
        with requests.get(address, timeout=TIMEOUT, stream=True) as response:
            if not response.ok:
                raise ClofaiError(f"{address} answered {response.status_code} {response.reason}.")
            for chunk in response.iter_content(2**16):
                if len(content := content + chunk) > MAX_BYTES:
                    raise ClofaiError(f"{address} is past the limit of {MAX_BYTES // 10**6} MB for a trust list.")
    except requests.RequestException as error:
        raise ClofaiError(f"{address} could not be reached, or the connection was cut.") from error
    certificates(content, address)
    return content
