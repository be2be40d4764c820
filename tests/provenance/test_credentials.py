import contextlib
import io
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import c2pa
import numpy as np
import pytest

from clofai_core.data.images import encode
from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder
from clofai_core.provenance.credentials import Credentials, read_credentials
from clofai_core.provenance.manifests import Story, story_of
from clofai_core.provenance.reading import read_provenance
from tests.signing import CAPTURED, GENERATED, IPTC, Signer, action

PIXELS = np.random.default_rng(0).integers(0, 256, (48, 48, 3), np.uint8)
JPEG = encode(PIXELS, "JPEG")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOFAI_HOME", str(tmp_path))


def changed(content):
    return content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]


def verdicts(content):
    """What the pixels' real, unsure and fake each become."""
    provenance = read_provenance(content)
    return [(provenance.overrule(verdict) or [verdict])[0] for verdict in ("real", "unsure", "fake")]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF"])
def test_a_trusted_signature_on_a_generated_image_settles_the_verdict(kind):
    signed = Signer().trusted().sign(encode(PIXELS, kind), GENERATED, kind=f"image/{kind.lower()}")
    assert read_credentials(signed) == Credentials("valid", "Example Studio", "generated", "Dreamer 2")
    assert verdicts(signed) == ["fake"] * 3
    assert "signed by Example Studio" in read_provenance(signed).overrule("real")[1]


def test_a_signer_on_no_list_cannot_accuse_a_photo_until_the_user_lists_them():
    Signer("OpenAI").trusted()  # the same names, with other keys
    signer = Signer("OpenAI")
    signed = signer.sign(JPEG, GENERATED)
    assert read_credentials(signed) == Credentials("untrusted", "OpenAI", "generated", "Dreamer 2", needs_lists=True)
    assert verdicts(signed) == ["real", "unsure", "fake"]
    as_windows_saves_it = b"\xef\xbb\xbf" + signer.certificate.replace(b"\n", b"\r\n")
    (home_folder("trust") / "one signer.CRT").write_bytes(as_windows_saves_it)
    assert read_credentials(signed).status == "valid"


def test_a_trust_list_that_is_not_one_is_named():
    (home_folder("trust") / "notes.pem").write_text("to do")
    with pytest.raises(ClofaiError, match=r"notes\.pem"):
        read_credentials(Signer().sign(JPEG, GENERATED))


def test_changed_pixels_and_changed_credentials_are_broken_and_settle_nothing():
    signed = Signer().trusted().sign(JPEG, GENERATED)
    cases = {
        "not the one that was signed": changed(signed),
        "altered after signing": signed.replace(b"Dreamer 2", b"Dreamer 3"),
        "cannot be read": signed.replace(b"cbor", b"xxxx"),
    }
    for problem, content in cases.items():
        credentials = read_credentials(content)
        assert credentials.status == "broken" and problem in credentials.problem
        assert verdicts(content) == ["real", "unsure", "fake"]


def test_an_image_is_generated_only_if_all_of_the_picture_is():
    signer = Signer().trusted()
    fake, photo = signer.sign(JPEG, GENERATED), signer.sign(JPEG, CAPTURED)
    fill = action("edited", "compositeWithTrainedAlgorithmicMedia")

    def origin(*actions, **ingredients):
        credentials = read_credentials(signer.sign(JPEG, *actions, **ingredients))
        assert credentials.status == "valid"
        return credentials.origin

    assert origin(action("cropped"), parentOf=fake) == "generated"
    assert origin(parentOf=signer.sign(JPEG, fill, parentOf=fake)) == "generated"
    assert origin(GENERATED, inputTo=photo) == "generated"
    assert origin(action("created", "digitalCreation"), inputTo=fake) is None
    assert origin(fill, parentOf=photo) == "partly generated"
    assert origin(action("edited", "trainedAlgorithmicMedia"), parentOf=JPEG) == "partly generated"
    assert origin(parentOf=photo, componentOf=fake) == "partly generated"
    assert origin(parentOf=fake, componentOf=JPEG) == "partly generated"
    assert origin(action("cropped"), parentOf=photo) == "captured"
    assert origin(parentOf=photo, componentOf=JPEG) is None
    assert origin(action("created", "algorithmicMedia")) is None
    assert verdicts(signer.sign(JPEG, fill, parentOf=photo)) == ["unsure", "unsure", "fake"]
    assert verdicts(photo) == ["real", "unsure", "unsure"]


def test_a_trusted_editor_does_not_vouch_for_what_it_opened():
    editor = Signer().trusted()
    for parent in (Signer("Prankster").sign(JPEG, GENERATED), changed(editor.sign(JPEG, GENERATED))):
        credentials = read_credentials(editor.sign(JPEG, action("cropped"), parentOf=parent))
        assert (credentials.status, credentials.origin) == ("valid", None)


def test_older_ways_of_saying_generated_are_understood_and_a_cycle_ends():
    def story(label, data, **more):
        manifest = {"assertions": [{"label": label, "data": data}], **more}
        return story_of({"active_manifest": "a", "manifests": {"a": manifest}}, trusted_only=False)

    in_words = action("created", softwareAgent="Bing Image Creator", description="AI Generated Image")
    assert story("c2pa.actions", {"actions": [in_words]}) == Story("generated", "Bing Image Creator")
    assert story("c2pa.actions.v2", {"actions": [action("created")], "templates": [GENERATED]}).origin == "generated"
    assert story("stds.iptc", {"Iptc4xmpExt:DigitalSourceType": IPTC + "trainedAlgorithmicMedia"}).origin == "generated"
    assert story("other", {}, ingredients=[{"relationship": "parentOf", "active_manifest": "a"}]) == Story()


def test_no_address_in_a_file_is_visited():
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path.split("/")[1])
            self.send_error(404)

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        signer = Signer(status_address=f"{address}/status/").trusted()
        remote, embedded = signer.sign(JPEG, GENERATED, remote=f"{address}/manifest"), signer.sign(JPEG, GENERATED)
        statuses, ours = [read_credentials(content).status for content in (remote, embedded)], list(requests)
        fetching = c2pa.Context.from_dict({"verify": {"remote_manifest_fetch": True, "ocsp_fetch": True}})
        for content in (remote, embedded):  # these files do make the library call, if it is allowed to
            with contextlib.suppress(c2pa.C2paError):
                c2pa.Reader(None, io.BytesIO(content), context=fetching).close()
        server.shutdown()
    assert (statuses, ours) == (["remote", "valid"], [])
    assert set(requests) == {"manifest", "status"}


def test_a_plain_file_loads_neither_the_library_nor_torch():
    code = (
        "import sys; from clofai_core.provenance.reading import read_provenance as read;"
        "print(read(sys.stdin.buffer.read()), {'c2pa', 'cryptography', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=JPEG).strip() == b"None set()"
