"""The append-only event log: a line of JSON an event. docs/run-format.md lists the kinds."""

import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from clofai_core.errors import ClofaiError

Event = dict[str, Any]


class EventLog:
    """For the one process that holds the run."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.exists():  # drop a line that a crash cut short
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def write(self, kind: str, **fields: Any) -> None:
        line = json.dumps({"kind": kind, **fields}, separators=(",", ":"), allow_nan=False) + "\n"
        with self.path.open("ab") as file:
            file.write(line.encode())
            if kind == "stage":  # it commits the stage, so it must outlast a power cut
                file.flush()
                os.fsync(file.fileno())


def read_events(path: Path, without: Collection[str] = ()) -> list[Event]:
    """The events that stand. A `start` withdraws those of its stage and later, which were cut short.

    Kinds in `without` are passed over unparsed, which makes listing many runs cheap.
    """
    skipped = tuple(b'{"kind":"%s"' % kind.encode() for kind in without)
    events: list[Event] = []
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []  # the last may be half written
    for number, line in enumerate(lines, 1):
        if line.startswith(skipped):
            continue
        try:
            event = json.loads(line)
            kind, stage = event["kind"], event["stage"]
        except (ValueError, KeyError, TypeError) as error:
            raise ClofaiError(f"Run {path.parent.name} is damaged at line {number} of its event log.") from error
        if kind == "start":
            events = [earlier for earlier in events if earlier["stage"] < stage]
        events.append(event)
    return events
