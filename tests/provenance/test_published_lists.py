import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from clofai_core import api
from clofai_core.cli import main
from clofai_core.data.images import encode
from clofai_core.errors import ClofaiError
from clofai_core.home import home_folder
from clofai_core.progress import Stopped
from clofai_core.provenance import published_lists
from clofai_core.provenance.credentials import read_credentials
from clofai_core.provenance.trust import CLOCKS, SIGNERS
from tests.signing import GENERATED, Signer
from tests.synthetic import pictures

JPEG = encode(pictures("real", 1, 0)[0], "JPEG")


@pytest.fixture
def served(monkeypatch):
    """What a local publisher answers for each list: bytes, a status, "cut", or an event to wait for in silence."""
    answers = {name: Signer().authority for name in published_lists.ADDRESSES}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers[self.path[1:]]
            if isinstance(answer, threading.Event):
                return answer.wait(20)
            if isinstance(answer, int):
                return self.send_error(answer)
            body = Signer().authority if answer == "cut" else answer
            self.send_response(200)
            self.send_header("Content-Length", str(len(body) + 100 * (answer == "cut")))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        addresses = {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in answers}
        monkeypatch.setattr(published_lists, "ADDRESSES", addresses)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield answers
        server.shutdown()


def test_an_update_makes_listed_signers_valid_and_leaves_the_users_files_alone(served):
    listed, stranger, own = Signer(), Signer(), Signer().trusted()
    served[SIGNERS] = b"Subject: an authority\n" + listed.authority
    files = [signer.sign(JPEG, GENERATED) for signer in (listed, stranger, own)]
    assert "clofai trust update" in read_credentials(files[0]).summary
    with pytest.raises(SystemExit) as ended:
        main(["trust", "update"])
    found = list(map(read_credentials, files))
    assert ended.value.code == 0 and [each.status for each in found] == ["valid", "untrusted", "valid"]
    assert "clofai trust update" not in found[1].summary


@pytest.mark.parametrize(
    "answer, cause",
    [(404, "404"), (b"<html>", "PEM"), ("cut", "was cut"), (b"x" * 2000, "past the limit")],
    ids=range(4),
)
def test_a_failed_download_keeps_the_old_list_and_updates_the_rest(served, monkeypatch, answer, cause):
    monkeypatch.setattr(published_lists, "MAX_BYTES", 1500)
    before = dict(served)
    api.update_trust_lists()
    served |= {SIGNERS: answer, CLOCKS: Signer().authority}
    with pytest.raises(ClofaiError, match=f"1 of 4 .*{cause}"):
        api.update_trust_lists()
    kept = [(home_folder("trust/published") / name).read_bytes() for name in (SIGNERS, CLOCKS)]
    assert kept == [before[SIGNERS], served[CLOCKS]]


def test_a_stop_does_not_wait_for_a_silent_server(served):
    def stop(what, fraction):
        raise Stopped

    served[SIGNERS] = silence = threading.Event()
    with pytest.raises(Stopped):
        api.update_trust_lists(stop)
    silence.set()
    assert not list(home_folder("trust/published").iterdir())
