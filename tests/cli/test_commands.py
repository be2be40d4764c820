import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from clofai_core import api
from clofai_core.cli import main
from clofai_core.cli.terminal import print_json_list
from clofai_core.data.images import encode
from clofai_core.runs.events import EventLog
from tests.synthetic import pictures


@pytest.fixture
def clofai(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def options(quick):
    return [f"--set={key}={value}" for key, value in quick.items()]


def test_train_resume_and_runs_print_only_json(clofai, options, run):
    status, out, err = clofai("train", *options, "--json")
    trained = json.loads(out)
    assert status == 0 and "Learning task2" in err
    assert trained["tasks"] == ["task1", "task2", "task3"] and trained["accuracy"] == api.result(run)["accuracy"]
    assert json.loads(clofai("resume", trained["run"], "--json")[1]) == trained
    assert json.loads(clofai("runs", "--json")[1])[0] == trained
    assert "Forgetting" in clofai("resume", "latest")[1] and trained["run"] in clofai("runs")[1]


def test_sweep_lists_flat_configs(clofai, options):
    status, out, _ = clofai("sweep", *options, "--strategy", "ewc", "--grid", "ewc_lambda=0, 10,000", "--json")
    assert status == 0 and [result["config"]["ewc_lambda"] for result in json.loads(out)] == [0, 10_000]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --data nowhere", "no dataset at"),
        ("train --epochs many", "epochs must be"),
        ("train --set epochs", "KEY=VALUE"),
        ("train --epochs 1 --set epochs=2", "twice"),
        ("train --preset table7", "no preset"),
        ("train --preset demo --tasks 1,9", "no task '9'"),
        ("train --preset demo --model resnut", "no model 'resnut'"),
        ("sweep --preset demo --layout nonsense", "nonsense"),
        ("train --colour red", "No such option"),
        ("resume nothing", "no run 'nothing'"),
        ("score nothing a.png --json", "no run 'nothing'"),
        ("sweep --preset demo --grid epochs=", "list of values"),
        ("sweep --preset demo --seeds 0", "seeds must be"),
        ("sweep --preset demo --grid ewc_lambda=1,2", "a setting of ewc"),
        ("sweep --preset demo --seed 4294967295 --seeds 2", "seed must be"),
        ("sweep --preset demo --ray local", "HOST:PORT"),
        ("data check nowhere", "no dataset at"),
        ("import nothing.zip", "no file"),
    ],
)
def test_bad_input_is_one_sentence_and_status_2(clofai, arguments, cause):
    status, out, err = clofai(*arguments.split())
    assert (status, out, len(err.splitlines())) == (2, "", 1) and cause in err
    assert api.runs() == []


def test_an_unwritable_home_is_named(clofai, options, home):
    home.write_text("a file where the folder should be")
    status, _, err = clofai("train", *options)
    assert status == 2 and "set CLOFAI_HOME" in err


def test_score_prints_its_whole_list_and_exits_with_1(clofai, run, tmp_path):
    good, bad = tmp_path / "good.png", tmp_path / "bad.png"
    good.write_bytes(encode(pictures("real", 1, 0)[0]))
    bad.write_text("?")
    status, out, _ = clofai("score", run.id, bad, good, "--json")
    first, second = json.loads(out)
    assert status == 1 and set(first) == {"path", "error"} and second == api.score(run, good)[0].as_dict()
    assert clofai("score", run.id, good)[0] == 0


def test_export_does_not_overwrite_unasked(clofai, run, tmp_path):
    out = tmp_path / "matrix.csv"
    out.write_text("mine")
    assert clofai("export", run.id, "--format", "csv", "-o", out)[0] == 2 and out.read_text() == "mine"
    assert clofai("export", run.id, "--format", "csv", "-o", out, "--force")[0] == 0 and b"task1" in out.read_bytes()


def test_export_makes_a_folder_and_follows_no_link(clofai, run, tmp_path):
    status, out, _ = clofai("export", run.id, "--format", "CSV", "--out", f"{tmp_path}/new/")
    assert status == 0 and [f"{file}\n" for file in (tmp_path / "new").glob("*")] == [out] and run.id in out
    (tmp_path / "link").symlink_to(tmp_path / "unmounted")
    for taken in (f"{tmp_path}/new/", tmp_path / "link", f"{out.strip()}/"):
        assert clofai("export", run.id, "--format", "csv", "--out", taken)[0] == 2
    assert (tmp_path / "link").is_symlink()


def test_the_report_has_the_screens_units_and_marks(run):
    result, report = api.result(run), api.export(run, "html").decode()
    assert f"<td>Forgetting<td>{100 * result['metrics']['forgetting']:.1f} pts" in report
    assert f"<td>({100 * result['accuracy'][0][2]:.2f})</td>" in report


def test_names_that_are_not_unicode_are_exported(run):
    latin = b"caf\xe9".decode(errors="surrogateescape")
    run.write("label", {"name": latin, "notes": latin})
    run.reconfigure(replace(run.config, data=latin))
    assert b"<h1>caf?" in api.export(run, "html") and os.fsencode(latin) in api.export(run, "command")


def test_delete_says_what_it_would_remove(clofai, run, monkeypatch):
    api.rename(run, "precious")
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\n"))
    assert f'{run.id} "precious" (naive on tiny, finished, 3 of 3 tasks)' in clofai("delete", "latest")[2]
    assert run.folder.exists() and clofai("delete", "precious", "--yes")[0] == 0 and not run.folder.exists()


@pytest.mark.parametrize(("fault", "code", "state"), [(MemoryError, 2, "failed"), (KeyboardInterrupt, 130, "stopped")])
def test_a_run_that_ends_half_way_still_prints_its_json(clofai, options, monkeypatch, fault, code, state):
    def write(log, kind, write=EventLog.write, **fields):
        if fields["stage"] == 1:
            raise fault
        write(log, kind, **fields)

    monkeypatch.setattr(EventLog, "write", write)
    status, out, _ = clofai("train", *options, "--json")
    assert (status, json.loads(out)["status"], len(json.loads(out)["accuracy"])) == (code, state, 1)


def test_a_list_that_fails_half_way_is_valid_json(capsys):
    with pytest.raises(ZeroDivisionError):
        print_json_list({"p": number / divisor} for number, divisor in [(1, 2), (float("nan"), 1), (1, 0)])
    assert json.loads(capsys.readouterr().out) == [{"p": 0.5}, {"p": None}]


def test_data_build_orders_and_check_counts(clofai, tmp_path):
    (tmp_path / "reals").mkdir()
    for number, pixels in enumerate(pictures("real", 40, 0)):
        Image.fromarray(pixels).save(tmp_path / "reals" / f"{number}.png")
    build = "--generator vae --generator gan --per-class 20 --seconds 0.2 --order --device cpu"
    assert clofai("data", "build", tmp_path / "reals", tmp_path / "built", *build.split())[0] == 0
    report = json.loads(clofai("data", "check", tmp_path / "built", "--json")[1])
    assert report["tasks"][1] == {"task": "task2", "train real": 16, "train fake": 16, "test real": 4, "test fake": 4}
    assert "when learned alone" in (tmp_path / "built" / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "spared"), [("--help", "numpy"), ("runs", "torch"), ("score latest .", "avalanche")]
)
def test_commands_import_only_what_they_need(run, tmp_path, arguments, spared):
    command = [sys.executable, "-X", "importtime", "-m", "clofai_core", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=run.folder)
    assert done.stdout and spared not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
