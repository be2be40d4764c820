"""Images with Content Credentials, signed under a certificate authority that lasts for one test."""

import io
from datetime import UTC, datetime, timedelta

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import AuthorityInformationAccessOID, ExtendedKeyUsageOID, NameOID

from clofai_core.home import home_folder
from clofai_core.provenance.credentials import OFFLINE

PEM = serialization.Encoding.PEM
IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"


def action(name, source_type=None, **more):
    return {"action": f"c2pa.{name}", **({"digitalSourceType": IPTC + source_type} if source_type else {}), **more}


GENERATED = action("created", "trainedAlgorithmicMedia", softwareAgent={"name": "Dreamer 2"})
CAPTURED = action("created", "digitalCapture")


def _certificate(name, key, issuer, issuer_key, extensions):
    def named(common):
        return x509.Name([x509.NameAttribute(oid, common) for oid in (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME)])

    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(
        named(issuer), named(name), key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    authority = key is issuer_key
    for extension in (
        x509.BasicConstraints(authority, None),
        x509.KeyUsage(not authority, False, False, False, False, authority, authority, False, False),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
        *extensions,
    ):
        builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage))
    return builder.sign(issuer_key, hashes.SHA256()).public_bytes(PEM)


class Signer:
    def __init__(self, name="Example Studio", status_address=None):
        root, self.key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        extensions = [x509.ExtendedKeyUsage([ExtendedKeyUsageOID.EMAIL_PROTECTION])]
        if status_address:
            where = x509.UniformResourceIdentifier(status_address)
            access = x509.AccessDescription(AuthorityInformationAccessOID.OCSP, where)
            extensions.append(x509.AuthorityInformationAccess([access]))
        self.name = name
        self.authority = _certificate("Example Root", root, "Example Root", root, [])
        self.certificate = _certificate(name, self.key, "Example Root", root, extensions)

    def trusted(self):
        (home_folder("trust") / f"{self.name}.pem").write_bytes(self.authority)
        return self

    def sign(self, content, *actions, kind="image/jpeg", remote=None, **ingredients):
        """Ingredients are files' bytes, by relationship: parentOf, componentOf or inputTo."""
        verbs = {"parentOf": "opened", "componentOf": "placed"}
        taken = [action(verbs[key], parameters={"ingredientIds": [key]}) for key in ingredients if key in verbs]
        steps = sorted([*taken, *actions], key=lambda step: step["action"] not in ("c2pa.created", "c2pa.opened"))
        manifest = {"assertions": [{"label": "c2pa.actions", "data": {"actions": steps}}]}
        context = c2pa.Context.from_dict({**OFFLINE, "builder": {"thumbnail": {"enabled": False}}})
        signer = c2pa.Signer.from_callback(
            lambda data: self.key.sign(data, ec.ECDSA(hashes.SHA256())),
            c2pa.C2paSigningAlg.ES256,
            (self.certificate + self.authority).decode(),
        )
        with c2pa.Builder(manifest, context=context) as builder, signer:
            for key, ingredient in ingredients.items():
                builder.add_ingredient({"title": key, "label": key, "relationship": key}, kind, io.BytesIO(ingredient))
            if remote:
                builder.set_remote_url(remote)
                builder.set_no_embed()
            builder.sign(signer, kind, io.BytesIO(content), signed := io.BytesIO())
        return signed.getvalue()
