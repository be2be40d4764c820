"""Runs side by side. Seeds of one configuration on one dataset make a group; nothing else is averaged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isnan, nan
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from clofai_core.analysis.history import Overview
from clofai_core.analysis.metrics import METRICS
from clofai_core.runs.config import Config
from clofai_core.settings import Value

# Where a run ran, how often it was looked at, and the path to its data (the fingerprint stands for that).
INCIDENTAL = ("device", "cuda_graphs", "eval_every", "eval_images", "fisher_top", "data", "tasks")
COLUMNS = {key: f"{title}, %" for key, (title, _) in METRICS.items()} | {
    "seconds": "Time, s",
    "bytes_kept": "Bytes kept",
}


def recipe(config: Config, *ignored: str) -> dict[str, Value]:
    """The settings that decide a result, but for the seed."""
    return {key: value for key, value in config.flat().items() if key not in (*INCIDENTAL, "seed", *ignored)}


def data_label(run: Overview) -> str:
    data = run.history.data
    return f"{data['name']} ({data['fingerprint'][:8]})" if data else "not loaded"


@dataclass(frozen=True)
class Group:
    runs: list[Overview]  # finished, one for each seed

    @property
    def config(self) -> Config:
        return self.runs[0].config

    @property
    def tasks(self) -> list[str]:
        return self.runs[0].history.tasks

    @property
    def matrix(self) -> np.ndarray:
        return np.mean([run.history.matrix for run in self.runs], 0)

    def mean(self, metric: str) -> float:
        return fmean(self._values(metric))

    def spread(self, metric: str) -> float:
        """The sample standard deviation over seeds; NaN for one seed."""
        return float(np.std(self._values(metric), ddof=1)) if len(self.runs) > 1 else nan

    def text(self, metric: str) -> str:
        scale, digits = (100, 1) if metric in METRICS else (1, 0)
        if isnan(mean := scale * self.mean(metric)):
            return ""
        spread = scale * self.spread(metric)
        shown = metric != "bytes_kept" and not isnan(spread)
        return f"{mean:,.{digits}f}" + (f" ± {spread:,.{digits}f}" if shown else "")

    def _values(self, metric: str) -> list[float]:
        return [run.history.metrics.get(metric, nan) for run in self.runs]


def group_seeds(runs: Iterable[Overview]) -> list[Group]:
    """A seed that was run twice counts once, since it would shrink the spread."""
    groups: dict[Any, dict[int, Overview]] = defaultdict(dict)
    for run in runs:
        if run.state.status == "finished" and run.history.stages:
            key = run.history.data["fingerprint"], tuple(sorted(recipe(run.config).items()))
            groups[key].setdefault(run.config.seed, run)
    return [Group([seeds[seed] for seed in sorted(seeds)]) for seeds in groups.values()]


def short(value: Value) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def differences(recipes: Sequence[dict[str, Value]]) -> list[list[str]]:
    """For each recipe, `key=value` for the settings that do not have one value throughout."""
    values = defaultdict(set)
    for key, value in (item for each in recipes for item in each.items()):
        values[key].add(value)
    return [[f"{k}={short(v)}" for k, v in each.items() if len(values[k]) > 1] for each in recipes]


def labels(configs: Sequence[Config]) -> list[str]:
    """Each config's strategy, with the settings in which it differs from the others."""
    apart = differences([recipe(config, "strategy") for config in configs])
    return [", ".join([config.strategy, *words]) for config, words in zip(configs, apart, strict=True)]


def runs_table(runs: Sequence[Overview]) -> pd.DataFrame:
    rows = [
        {
            "Name": run.name,
            "Status": run.state.status,
            "Data": data_label(run),
            **({} if run.state.status == "damaged" else _described(run.config)),
            **{COLUMNS[k]: 100 * v if k in METRICS else v for k, v in run.history.metrics.items()},
            "Notes": run.notes,
        }
        for run in runs
    ]
    columns = ["Name", "Status", "Data", *_described(Config()), *COLUMNS.values(), "Notes"]
    return pd.DataFrame(rows, pd.Index([run.run.id for run in runs], name="Run"), columns).round(2)


def _described(config: Config) -> dict[str, Value]:
    options = ", ".join(f"{key}={short(value)}" for key, value in config.options.items())
    return {"Strategy": config.strategy, "Model": config.model, "Seed": config.seed, "Settings": options}


def by_data(runs: Iterable[Overview]) -> dict[str, list[Overview]]:
    """Runs that have results, by the data that they are on."""
    found = defaultdict(list)
    for run in runs:
        if run.history.stages:
            found[run.history.data["fingerprint"]].append(run)
    return {data_label(members[0]): members for members in found.values()}


def groups_table(groups: Sequence[Group]) -> pd.DataFrame:
    """Mean ± standard deviation, best first. The groups must share their data."""
    if len({group.runs[0].history.data["fingerprint"] for group in groups}) > 1:
        raise ValueError("Runs on different data cannot be ranked together.")
    groups = sorted(groups, key=lambda group: -group.mean("accuracy"))
    rows = [{"Seeds": len(g.runs), **{title: g.text(key) for key, title in COLUMNS.items()}} for g in groups]
    table = pd.DataFrame(rows, pd.Index(labels([group.config for group in groups]), name="Configuration"))
    return table.loc[:, (table != "").any()]


def config_difference(runs: Sequence[Overview]) -> pd.DataFrame:
    """The settings on which the runs disagree, a column a run."""
    table = pd.DataFrame({r.run.id: {k: short(v) for k, v in r.config.flat().items()} for r in runs}).fillna("–")
    return table[table.nunique(axis=1) > 1].rename_axis("Setting")


def filtered(table: pd.DataFrame, words: str) -> pd.DataFrame:
    """The rows whose text holds every word, in any letter case."""
    described = table[["Name", "Status", "Data", *_described(Config()), "Notes"]]
    lines = [" ".join(map(str, row)).casefold() for row in described.itertuples()]
    return table.loc[[all(word in line for word in words.casefold().split()) for line in lines]]
