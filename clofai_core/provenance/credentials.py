"""Validates a file's C2PA Content Credentials, without touching the network."""

import io
import json
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from clofai_core.provenance.manifests import TRUSTED, UNTRUSTED, Json, story_of
from clofai_core.provenance.source_types import Origin
from clofai_core.provenance.trust import Lists, has_official_list, trust_lists, trust_settings

if TYPE_CHECKING:
    import c2pa

STORE_UUID = b"c2pa\x00\x11\x00\x10\x80\x00\x00\xaa\x00\x38\x9b\x71"  # opens a manifest store, in every format
REMOTE_LINK = b"dcterms:provenance"  # in XMP: the address of a store that is kept elsewhere
MAX_NAME = 100  # characters of a signer's or a tool's name

# A file can name addresses for its manifest, its certificate's status and its author's identity. Asking any of them
# would tell the file's maker who is looking. Each is turned off, and the empty list of hosts blocks all else.
OFFLINE = {
    "verify": {"remote_manifest_fetch": False, "ocsp_fetch": False},
    "core": {"allowed_network_hosts": [], "decode_identity_assertions": False},
}

# By a part of the library's failure code or its explanation. The first that is found is given.
PROBLEMS = {
    "exclusion does not match": "the signature does not cover the part of the file that it should",
    "Hash.mismatch": "the file is not the one that was signed",
    "claimSignature": "the signature does not match",
    "hashedURI": "they were altered after signing",
    "revoked": "the signer's certificate was revoked",
    "expired": "the signer's certificate has expired, and no trusted time stamp shows that it was used in time",
    "signingCredential": "the signer's certificate is not one for signing images",
}


@dataclass(frozen=True)
class Credentials:
    status: Literal["valid", "untrusted", "broken", "remote"]
    signer: str | None = None  # as the certificate names them, which is checked only if the status is valid
    origin: Origin | None = None
    tool: str | None = None
    problem: str | None = None  # why they are broken
    needs_lists: bool = False  # the published trust lists are not installed, and might change the status

    @property
    def summary(self) -> str:
        advice = " The published trust lists are not installed: “clofai trust update” gets them."
        return self._finding() + advice * self.needs_lists

    @property
    def brief(self) -> str:
        """For a row of a list."""
        if self.status == "remote":
            return "Credentials on a server, not checked."
        says = f"say {self.origin}" if self.origin else "name no origin"
        return f"{self.status.capitalize()} credentials{f' of {self.signer}' * (self.status == 'valid')} {says}."

    def _finding(self) -> str:
        says = f"it is {self.origin}" + (f" ({self.tool})" if self.tool else "")
        if self.status == "remote":
            return "It points to Content Credentials on a server. They are not fetched, so nothing was checked."
        if self.status == "broken":
            unchecked = f" They say that {says}, which cannot be checked." if self.origin else ""
            return f"Its Content Credentials are broken: {self.problem}.{unchecked}"
        told = f"say that {says}" if self.origin else "do not say how it was made"
        if self.status == "valid":
            return f"Valid Content Credentials, signed by {self.signer}, {told}."
        return (
            f"Its Content Credentials are intact and {told}, but the signer, who goes by "
            f"“{self.signer}”, is on no trust list here: anyone could have made them."
        )


def read_credentials(content: bytes) -> Credentials | None:
    """None if the file has none, which is found without loading the library."""
    embedded = STORE_UUID in content
    if not embedded and REMOTE_LINK not in content:
        return None
    import c2pa

    context = _context(lists := trust_lists())
    try:
        with c2pa.Reader(None, io.BytesIO(content), context=context) as reader:
            store = json.loads(reader.json())
    except c2pa.C2paError.ManifestNotFound:
        return None
    except (c2pa.C2paError, RecursionError) as error:
        if str(error).startswith("Remote"):
            return Credentials("remote")
        return Credentials("broken", problem="they cannot be read") if embedded else None
    found = _judged(store)
    might_pass = found.status == "untrusted" or found.problem == PROBLEMS["expired"]
    return replace(found, needs_lists=True) if might_pass and not has_official_list(lists) else found


@lru_cache(maxsize=1)
def _context(lists: Lists) -> "c2pa.Context":
    import c2pa

    return c2pa.Context.from_dict({**OFFLINE, "trust": trust_settings(lists)})


def _judged(store: Json) -> Credentials:
    if store.get("active_manifest") not in store.get("manifests", {}):
        return Credentials("broken", problem="they cannot be read")
    signature = store["manifests"][store["active_manifest"]].get("signature_info", {})
    signer = _name(signature.get("issuer") or signature.get("common_name")) or "an unnamed signer"
    intact = store.get("validation_state") in ("Valid", "Trusted")
    passed = store.get("validation_results", {}).get("activeManifest", {}).get("success", [])
    trusted = intact and any(each["code"] == TRUSTED for each in passed)
    story = story_of(store, trusted_only=trusted)
    if intact:
        return Credentials("valid" if trusted else "untrusted", signer, story.origin, _name(story.tool))
    failures = [each for each in store.get("validation_status", []) if each["code"] != UNTRUSTED]
    codes = " ".join(f"{each['code']} {each.get('explanation')}" for each in failures)
    problem = next((text for code, text in PROBLEMS.items() if code in codes), "they do not follow the standard")
    return Credentials("broken", signer, story.origin, _name(story.tool), problem)


def _name(text: object) -> str | None:
    return " ".join(text.split())[:MAX_NAME] or None if isinstance(text, str) else None
