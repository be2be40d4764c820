"""The Ray actor that trains runs in a home of its own, and hands back what is new."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from clofai_core.allocator import keep_freed_memory
from clofai_core.data.benchmark import Benchmark
from clofai_core.runs.store import Run


class Node:
    def ready(self) -> None:
        from clofai_core.training.first_stage import FirstStage

        keep_freed_memory()
        self.first_stage = FirstStage()

    def receive(self, run_id: str, files: dict[str, bytes]) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="clofai-"))
        os.environ["CLOFAI_HOME"] = str(self.home)
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content)
        self.run = Run(self.home / "runs" / run_id)
        self.run.set_state("running", "Starting on a Ray node")
        self.sent, self.ended = self.run.log.stat().st_size if self.run.log.exists() else 0, False

    def train(self, benchmark: Benchmark) -> None:
        from clofai_core.jobs.execution import execute

        with suppress(Exception):  # the cause is in the run's state
            execute(self.run, first_stage=self.first_stage, benchmark=benchmark)
        self.ended = True

    def news(self, stop: bool) -> tuple[dict[str, Any], bytes, dict[str, bytes]]:
        """The state, the whole lines added to the log, and the files that those lines commit."""
        run, ended = self.run, self.ended
        if stop and not ended:
            run.stop_request.touch()
        state = run.read("state") | ({} if ended else {"status": "running"})
        lines = run.log.read_bytes()[self.sent :] if run.log.exists() else b""
        lines = lines[: lines.rfind(b"\n") + 1]
        stages = [event["stage"] for event in map(json.loads, lines.splitlines()) if event["kind"] == "stage"]
        files = [file for stage in stages for file in run.checkpoints(stage)]
        files += [run.folder / "origin.json", run.resume_state(stages[-1])] if stages else []
        try:
            checkpoints = {file.name: file.read_bytes() for file in files}
        except FileNotFoundError:  # a later stage has just replaced them, and the next call will see it
            return state, b"", {}
        self.sent += len(lines)
        if ended:
            shutil.rmtree(self.home, ignore_errors=True)
        return state, lines, checkpoints
