"""Hands runs to worker processes, so that they outlive the page that started them."""

import os
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from clofai_core.errors import ClofaiError
from clofai_core.home import child_environment, home, home_folder
from clofai_core.jobs.admission import Admitted
from clofai_core.runs.locks import is_locked, lock_path
from clofai_core.runs.origin import origin_of
from clofai_core.runs.store import Run, active_runs, is_run
from clofai_core.strategies.fingerprints import code_of

_spawning = threading.Lock()
_workers: dict[tuple[Path, str], subprocess.Popen[bytes]] = {}


def enqueue(run: Run) -> None:
    """Queue a new run, or one to resume. Queueing it twice does nothing more."""
    home_folder("queue")
    with run.claimed():
        run.stop_request.unlink(missing_ok=True)
        run.set_state("queued", "Waiting for the worker")
        run.ticket.write_text(run.config.device, encoding="utf-8")
    ensure_worker(run.config.device)


def queue_once(admitted: Admitted, name: str = "") -> Run:
    """Queue a new run, unless one just like it is queued or running: a double click starts one run."""
    with FileLock(lock_path("start")):
        code = code_of(admitted.config.strategy)
        for run, state in active_runs().items():
            if run.config == admitted.config and (state.status == "queued" or origin_of(run).code == code):
                return run
        run = admitted.store(name)
        enqueue(run)
        return run


def waiting() -> dict[str, list[Run]]:
    """The queued runs of each device, oldest ticket first."""
    tickets = []
    for ticket in home_folder("queue").glob("[!.]*"):
        if not is_run(home() / "runs" / ticket.name):  # a file of the user's
            continue
        with suppress(FileNotFoundError):  # taken meanwhile
            tickets.append((ticket.stat().st_mtime_ns, ticket.name, ticket.read_text(encoding="utf-8")))
    runs: dict[str, list[Run]] = defaultdict(list)
    for _, name, device in sorted(tickets):
        runs[device].append(Run(home() / "runs" / name))
    return runs


def worker_lock(device: str) -> Path:
    return lock_path(f"worker-{device}")


def serve_queue() -> None:
    """See that every queued run has a worker, also after a restart."""
    for device in filter(None, waiting()):  # a ticket is empty while it is being written
        ensure_worker(device)


def ensure_worker(device: str) -> None:
    """Start a worker for `device` unless there is one. It imports torch and Avalanche while the user chooses."""
    with _spawning:
        last = _workers.get((home(), device))
        if (last and last.poll() is None) or is_locked(worker_lock(device)):
            return
        log = home_folder("logs") / f"{worker_lock(device).name}.log"
        if last and (last.returncode or 0) > 0:  # it crashed, and the next would too
            del _workers[home(), device]
            for run in waiting()[device]:
                with suppress(ClofaiError), run.claimed():
                    run.set_state("failed", f"The worker could not start; {log} has the cause.")
                    run.ticket.unlink(missing_ok=True)
            return
        with log.open("ab") as output:
            output.write(f"--- {time.ctime()}\n".encode())
            _workers[home(), device] = subprocess.Popen(
                [sys.executable, "-m", "clofai_core.jobs.worker", device, str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=child_environment(),
            )
