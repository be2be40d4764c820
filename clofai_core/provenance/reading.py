"""A file's provenance as a whole, and what it does to the pixels' verdict."""

from dataclasses import asdict, dataclass
from typing import Any

from clofai_core.provenance.claims import Claim, read_claims
from clofai_core.provenance.credentials import Credentials, read_credentials


@dataclass(frozen=True)
class Provenance:
    credentials: Credentials | None = None
    claims: tuple[Claim, ...] = ()

    @property
    def summary(self) -> str:
        """One line, without the claims' long texts."""
        return " ".join(filter(None, [self.credentials.summary if self.credentials else "", self.claimed]))

    @property
    def claimed(self) -> str:
        named = [c.text[:60] if c.field.endswith("source type") else c.field for c in self.claims]
        return f"Unsigned claims: {'; '.join(named)}." if named else ""

    def as_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {"summary": self.summary}
        if self.credentials:
            found["credentials"] = {key: value for key, value in asdict(self.credentials).items() if value}
        if self.claims:
            found["claims"] = {claim.field: claim.text for claim in self.claims}
        return found

    def overrule(self, verdict: str) -> tuple[str, str] | None:
        """The verdict and reason that take the place of the pixels', if any. Only a trusted signer has a say."""
        if not self.credentials or self.credentials.status != "valid":
            return None
        origin, summary = self.credentials.origin, self.credentials.summary
        if origin == "generated":
            return "fake", f"{summary} That settles it, whatever the pixels suggest."
        if (origin, verdict) in (("partly generated", "real"), ("captured", "fake")):
            return "unsure", f"The pixels look {verdict}. {summary}"
        return None


def read_provenance(content: bytes) -> Provenance | None:
    """From an image file's bytes. None if it says nothing, as most files do, real or fake."""
    credentials, claims = read_credentials(content), read_claims(content)
    return Provenance(credentials, claims) if credentials or claims else None
