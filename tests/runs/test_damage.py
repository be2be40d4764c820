"""Whatever happens to a run's files, it either says that it is damaged or can be shown whole."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clofai_core import api
from clofai_core.analysis import comparisons, dials, figures, groups, tables
from clofai_core.analysis.history import overview
from clofai_core.errors import ClofaiError
from clofai_core.runs.recorded import recorded_runs
from clofai_core.runs.store import Run

SOURCE = next(run for run in recorded_runs() if run.config.strategy == "ewc")


def show(seen):
    history = seen.history
    assert seen.title and json.dumps(seen.result()) and len(groups.runs_table([seen])) == 1
    grouped = groups.group_seeds([seen])
    for members in dials.settings_in_use(grouped).values():
        comparisons.trade_off(dials.find_series(members))
        groups.groups_table(members)
    if history.probes:
        assert (history.seconds_left or 0) >= 0
        comparisons.overlaid({"": history}, None)
        for draw in (figures.heatmap, figures.curves, figures.loss, figures.recall):
            draw(history)
    for stage in range(len(history.stages)):
        tables.fisher_table(history, stage)


def spoil(value, random):
    """Drop or replace one part, at any depth."""
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if value[key] and isinstance(value[key], dict | list) and random.random() < 0.7:
        spoil(value[key], random)
    elif random.random() < 0.4:
        del value[key]
    else:
        value[key] = random.choice([None, "x", [], {}, [1], -1, 0, 7, 1e9])


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_a_spoiled_run_is_damaged_or_whole(random):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(shutil.copytree(SOURCE.folder, Path(folder, "run")))
        events = list(map(json.loads, run.log.read_bytes().splitlines()))[: random.choice([None, 3, 30, 60])]
        kind = random.choice(["config", "state", "start", "begin", "step", "probe", "stage"])
        if kind in ("config", "state"):
            spoil(stored := run.read(kind), random)
            run.write(kind, stored)
        elif places := [place for place, event in enumerate(events) if event["kind"] == kind]:
            place = random.choice([places[0], places[-1], random.choice(places)])
            if random.random() < 0.25:
                events[place : place + 1] = [events[place]] * random.choice([0, 2])
            else:
                spoil(events[place], random)
        run.log.write_text("".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events))
        for steps in (False, True):
            show(overview(run, steps=steps))


def test_a_checkpoint_of_another_model_is_named(run):
    shutil.copy(run.weights(2), run.detector(2))
    with pytest.raises(ClofaiError, match=r"detector-3\.safetensors .* damaged"):
        api.score(run, [])


def test_a_sweep_trains_anew_in_place_of_a_damaged_run(run, quick):
    accuracy = api.result(run)["accuracy"]
    run.log.write_bytes(run.log.read_bytes().replace(b'"loss"', b"\0\0\0", 1))
    (result,) = api.sweep(**quick)
    assert result["run"] != run.id and result["accuracy"] == accuracy
