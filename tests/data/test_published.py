"""Downloads, through the hub's own client, from a local server that stands in for the hub."""

import hashlib
import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from clofai_core.data.hub import download_dataset, is_here
from clofai_core.data.published import is_published
from clofai_core.data.sources import load_benchmark
from clofai_core.errors import ClofaiError
from clofai_core.progress import Stopped
from tests.data.test_parquet import write_as_the_hub_does

COMMIT = "a" * 40
CHUNK = 10 * 2**20  # the client writes this much at a time


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        kind, _, name = path.partition(f"/{COMMIT}")
        status, headers = hub.refusals.get(kind.rpartition("/")[2], (206 if start else 200, {}))
        if kind.endswith("/resolve"):
            body = hub.files[name[1:]]
            hub.asked.append((name[1:], start))
        elif kind.endswith("/tree"):
            body = json.dumps([described(*file) for file in hub.files.items() if file[0].startswith(name[1:])]).encode()
        else:
            body = json.dumps({"id": "owner/set", "sha": COMMIT}).encode()
        self.send_response(status)
        for header in {"Content-Length": len(body) - start, **headers}.items():
            self.send_header(*header)
        self.end_headers()
        fault = hub.faults.pop(0) if len(body) > CHUNK and hub.faults else None
        with suppress(ConnectionError):
            self.wfile.write(body[start : start + CHUNK + 99 if fault else None])
        if fault == "stall":
            hub.closing.wait()

    def log_message(self, *arguments):
        pass


def described(name, content):
    digest = hashlib.sha256(content).hexdigest()
    large = {"oid": digest, "size": len(content), "pointerSize": 130}
    return {"type": "file", "path": name, "size": len(content), "oid": digest[:40], "lfs": large}


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {file.name: file.read_bytes() for file in tiny.iterdir()}
        server.asked, server.faults, server.refusals, server.closing = [], [], {}, threading.Event()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for variable in ("HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(variable, raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_a_download_that_is_stopped_and_then_cut_off_goes_on_from_its_last_byte(hub):
    hub.files, hub.faults = {"large.bin": bytes(range(256)) * (CHUNK // 100)}, ["stall", "cut"]
    shares = []

    def stop_once_stalled(what, share):
        shares.append(share)
        if shares.count(share) > 2 and share > 0:
            raise Stopped

    with pytest.raises(Stopped):
        download_dataset("hf:owner/set", stop_once_stalled)
    assert shares[-1] == pytest.approx(1 / 2.56, abs=1e-4) and not is_here("hf:owner/set")
    folder = download_dataset("hf:owner/set")
    assert (folder / "large.bin").read_bytes() == hub.files["large.bin"]
    assert download_dataset("HF:Owner/Set/") == folder
    assert [start for _, start in hub.asked] == [0, CHUNK, 2 * CHUNK]


@pytest.mark.parametrize(
    ("request_", "status", "headers", "said"),
    [
        ("set", 401, {}, r"\(401\); check the name.*hf auth login"),
        ("resolve", 403, {"X-Error-Code": "GatedRepo"}, r"gated \(403\); accept its terms"),
        ("tree", 403, {}, r"forbidden \(403\); ask its owner"),
        ("set", 404, {"X-Error-Code": "RepoNotFound"}, r"not found on the hub \(404\); check the name"),
        ("set", 429, {"Retry-After": "90"}, r"too many requests \(429\); wait 90 seconds"),
    ],
)
def test_a_refusal_gives_its_cause_and_the_next_step(hub, request_, status, headers, said):
    hub.refusals[request_] = status, headers
    with pytest.raises(ClofaiError, match=f"Could not download owner/set: .*{said}"):
        download_dataset("hf:owner/set")
    assert not is_here("hf:owner/set")


def test_a_hub_that_does_not_answer(hub, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        with pytest.raises(ClofaiError, match=r"Could not download willd98/CLOFAI.*check the connection"):
            load_benchmark("clofai")


def test_the_published_dataset_is_read_by_its_rule_under_any_name(hub, tmp_path):
    copy = write_as_the_hub_does(tmp_path / "clofai", fake=0, named=False)
    hub.files = {f"data/{path.name}": path.read_bytes() for path in copy.glob("data/*")}
    for source in ("clofai", "hf:willd98/CLOFAI", copy):
        benchmark = load_benchmark(source)
        assert benchmark.tasks[1].test.labels.tolist() == [0] * 12 + [1] * 12
        assert is_published("other", benchmark.notes) and "Label 0 is taken as fake" in benchmark.notes[1]


def test_any_dataset_or_one_folder_of_it(hub, tiny):
    hub.files = {f"small/{name}": content for name, content in hub.files.items()} | {"large/train.parquet": b"?"}
    benchmark = load_benchmark("hf:owner/set/small")
    assert benchmark.fingerprint == load_benchmark(tiny).fingerprint and not is_published("other", benchmark.notes)
