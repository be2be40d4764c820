"""Whose signatures count: the lists that ship, and the user's own in `trust/` of the home."""

from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from clofai_core.errors import ClofaiError
from clofai_core.home import ASSETS, home

# What a signer's certificate may be for: C2PA's own purpose, Microsoft's forerunner of it, documents and e-mail.
PURPOSES = ("1.3.6.1.4.1.62558.2.1", "1.3.6.1.4.1.311.76.59.1.9", "1.3.6.1.5.5.7.3.36", "1.3.6.1.5.5.7.3.4")
SUFFIXES = (".pem", ".crt", ".cer")


def own_lists() -> tuple[tuple[Path, int], ...]:
    """The user's files, each with a stamp that changes when it does."""
    files = sorted(path for path in (home() / "trust").glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    return tuple((path, path.stat().st_mtime_ns) for path in files if path.is_file())


def trust_settings(own: list[Path]) -> dict[str, Any]:
    """The `trust` section of the c2pa library's settings. A user's certificate may be an authority's or a signer's."""
    added = "".join(map(_certificates, own))
    interim = _shipped("interim-anchors.pem")
    signers = {
        "trust_kind": "manifest",
        "trust_anchors": _shipped("C2PA-TRUST-LIST.pem") + interim + added,
        "allowed_list": _shipped("interim-signers.sha256") + added,
    }
    clocks = {"trust_kind": "tsa", "trust_anchors": _shipped("C2PA-TSA-TRUST-LIST.pem") + interim + added}
    return {"anchors": [signers, clocks], "trust_config": "\n".join(PURPOSES)}


def _shipped(name: str) -> str:
    return (ASSETS / "trust" / name).read_text(encoding="utf-8") + "\n"


def _certificates(path: Path) -> str:
    try:
        certificates = x509.load_pem_x509_certificates(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ClofaiError(
            f"The trust list {path} cannot be read as PEM certificates (plain text, from "
            '"-----BEGIN CERTIFICATE-----"); mend it or move it away.'
        ) from error
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates)
