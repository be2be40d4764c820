"""The download, through the hub's own client, from a local server that stands in for the hub."""

import hashlib
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from benchmarks.processes import CLOFAI
from clofai_core.data.published import REPOSITORY, is_downloaded
from clofai_core.data.sources import load_benchmark

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        if "/resolve/" in path:
            body = files[path.rpartition("/")[2]]
        elif "/tree/" in path:
            listed = [{"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files]
            body = json.dumps(listed).encode()
        else:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": REPOSITORY, "sha": COMMIT, "siblings": siblings}).encode()
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        if self.command == "GET":
            self.server.asked.append(path.rpartition("/")[2])
            self.wfile.write(body[start : len(body) // 2 if path.endswith(self.server.cut) else None])

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked = {file.name: file.read_bytes() for file in tiny.iterdir()}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_cut_download_is_named_and_then_completed(hub, tiny, tmp_path):
    local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hub")}

    def download():
        return subprocess.run([*CLOFAI, "data", "download"], capture_output=True, text=True, env=os.environ | local)

    hub.cut = ("train-00002-task3.parquet",)
    done = download()
    assert done.returncode == 2 and "Could not download" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr and not is_downloaded()
    hub.cut, hub.asked = (), []
    assert download().returncode == 0
    assert [name for name in hub.asked if name in hub.files] == ["train-00002-task3.parquet"]
    assert load_benchmark("clofai").fingerprint == load_benchmark(tiny).fingerprint
