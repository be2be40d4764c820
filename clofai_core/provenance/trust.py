"""Whose signatures count: the certificates in `trust/` of the home. None ships with the package.

The user's own files lie in that folder, and the published lists, once downloaded, in `published/` inside it.
"""

from pathlib import Path
from typing import Any

from clofai_core.errors import ClofaiError
from clofai_core.home import home

# What a signer's certificate may be for: C2PA's own purpose, Microsoft's forerunner of it, documents and e-mail.
PURPOSES = ("1.3.6.1.4.1.62558.2.1", "1.3.6.1.4.1.311.76.59.1.9", "1.3.6.1.5.5.7.3.36", "1.3.6.1.5.5.7.3.4")
SUFFIXES = (".pem", ".crt", ".cer")
PUBLISHED = "trust/published"
SIGNERS, CLOCKS = "C2PA-TRUST-LIST.pem", "C2PA-TSA-TRUST-LIST.pem"

Lists = tuple[tuple[Path, int], ...]


def trust_lists() -> Lists:
    """The files, each with a stamp that changes when it does."""
    files = sorted(path for folder in ("trust", PUBLISHED) for path in (home() / folder).glob("[!.]*"))
    return tuple(
        (path, path.stat().st_mtime_ns) for path in files if path.suffix.lower() in SUFFIXES and path.is_file()
    )


def has_official_list(lists: Lists) -> bool:
    return any(path.name == SIGNERS for path, _ in lists)


def trust_settings(lists: Lists) -> dict[str, Any]:
    """The `trust` section of the c2pa library's settings. A certificate may be an authority's or one signer's.

    All lists are given for signers and for time stamps alike, since the library accepts a signer under either kind.
    """
    pem = "".join(certificates(path.read_bytes(), f"The trust list {path}") for path, _ in lists)
    anchors = [{"trust_kind": kind, "trust_anchors": pem, "allowed_list": pem} for kind in ("manifest", "tsa") if pem]
    return {"anchors": anchors, "trust_config": "\n".join(PURPOSES)}


def certificates(content: bytes, name: str) -> str:
    """The certificates of a PEM file, without whatever else it holds."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    try:
        found = x509.load_pem_x509_certificates(content)
    except ValueError as error:
        raise ClofaiError(
            f'{name} cannot be read as PEM certificates (plain text, from "-----BEGIN CERTIFICATE-----").'
        ) from error
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in found)
