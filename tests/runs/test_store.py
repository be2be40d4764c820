import errno
import json
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clofai_core import api
from clofai_core.errors import ClofaiError
from clofai_core.jobs import queue
from clofai_core.runs.events import EventLog, Reading, read_events, read_on
from clofai_core.runs.recorded import recorded_runs
from clofai_core.runs.store import create_run, find_run


def start(log, stage=0, device="cpu"):
    data = recorded_runs()[0].data()
    log.write("start", stage=stage, device=device, data=data, retested=[])


@given(st.lists(st.text(), min_size=1, max_size=6), st.floats(0, 1))
def test_a_log_cut_anywhere_keeps_its_whole_events_and_can_go_on(texts, share):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.jsonl")
        for stage, text in enumerate(texts):
            start(EventLog(path), stage, text)
        kept = path.read_bytes()[: int(share * path.stat().st_size)]
        path.write_bytes(kept)
        whole = texts[: kept.count(b"\n")]
        reading = read_on(path, Reading())
        assert [event["device"] for event in reading.events] == whole
        start(EventLog(path), len(texts), "next")
        assert [event["device"] for event in read_events(path)] == [*whole, "next"]
        assert read_on(path, reading).events == read_events(path)


def test_a_restart_withdraws_the_stage_that_was_cut(tmp_path):
    log = EventLog(tmp_path / "events.jsonl")
    for stage, step in [(0, 10), (1, 20), (1, 30)]:
        start(log, stage)
        log.write("begin", stage=stage, step=step, steps=1, seconds=0)
    assert [event.get("step") for event in read_events(log.path)] == [None, 10, None, 30]


@pytest.mark.parametrize("name", ["config.json", "state.json", "label.json", "events.jsonl"])
@pytest.mark.parametrize("content", [b"\xff\x00\n", b"[1]\n", b'{"kind":"start","stage":0}\n'])
def test_a_damaged_run_does_not_break_the_list(run, name, content):
    (run.folder / name).write_bytes(content)
    (listed,) = api.runs()
    harmless = name in ("state.json", "label.json") and content.startswith(b"{")
    assert listed["run"] == run.id and (listed["status"] == "damaged") != harmless
    api.delete(run.id)
    assert api.runs() == []


def test_a_newer_format_is_refused_by_name(run):
    run.write("config", run.read("config") | {"format": 3})
    for act in (api.resume, lambda name: api.score(name, []), lambda name: api.export(name, "csv")):
        with pytest.raises(ClofaiError, match=f"{run.id} is in format 3"):
            act(run.id)


def test_a_run_is_found_by_part_of_its_id_or_its_name(run):
    run.write("label", {"name": "mine"})
    assert find_run(run.id[-6:]) == find_run("mine") == find_run("latest") == run
    with pytest.raises(ClofaiError, match="no run"):
        find_run("..")


@pytest.mark.parametrize("act", [api.delete, api.stop, lambda name: api.rename(name, "other")])
def test_what_cannot_be_undone_takes_no_part_of_an_id(run, act):
    api.rename(run, "precious")
    named = create_run(run.config, "2")
    api.delete("2")
    for wanted in ("2", run.id[-6:], "Precious", ""):
        with pytest.raises(ClofaiError, match="no run"):
            act(wanted)
    assert not named.folder.exists() and [result["name"] for result in api.runs()] == ["precious"]


def test_a_run_named_latest_is_not_confused_with_the_newest(run):
    api.rename(run, "latest")
    newest = create_run(run.config)
    with pytest.raises(ClofaiError, match="2 runs match"):
        api.delete("latest")
    assert find_run("latest") == newest


def test_other_tools_files_in_the_home_are_no_runs_or_tickets(run, home):
    for path in (home / "runs" / "tensorboard" / "config.json", home / "queue" / "jobs.txt"):
        path.parent.mkdir()
        path.write_text("mine")
    assert not queue.waiting()
    api.delete("latest")
    assert [folder.name for folder in (home / "runs").iterdir()] == ["tensorboard"] and api.runs() == []


def test_an_exported_run_imports_whole_and_nothing_else_does(run, tmp_path, home):
    file = tmp_path / "run.zip"
    file.write_bytes(api.export(run, "run"))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("../../strategies/evil.py", "")
    copy = find_run(api.import_run(file))
    contents = [{f.name: f.read_bytes() for f in each.folder.iterdir()} for each in (run, copy)]
    assert copy != run and contents[0] == contents[1] and not list(tmp_path.rglob("evil.py"))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("config.json", json.dumps({"format": 9, "config": {}}))
    with pytest.raises(ClofaiError, match="format 9"):
        api.import_run(file)
    assert len(list((home / "runs").iterdir())) == 2


def test_many_askers_at_once_all_find_a_dead_run_interrupted(run):
    run.set_state("running")
    run.ticket.parent.mkdir()
    run.ticket.write_text("cpu")  # as when the worker died just as it took the run
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: run.state().status, range(400))) == {"interrupted"}


def test_a_failure_is_stored_on_a_disk_with_no_room_for_another_file(run, monkeypatch):
    write = Path.write_text

    def full(path, *arguments, **options):
        if (run.folder / "state.json").exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_text", full)
    run.set_state("failed", "The disk is full.")
    assert api.result(run)["error"] == "The disk is full."
