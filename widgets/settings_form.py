"""Widgets for a run's settings, made from their declarations."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import streamlit as st

from clofai_core.detector.catalogue import MODELS, TIMM, has_pretrained_weights, is_always_frozen
from clofai_core.home import home
from clofai_core.runs.config import SETTINGS, settings_of
from clofai_core.runs.presets import PRESETS
from clofai_core.settings import Setting, Value
from clofai_core.strategies.registry import refused_strategies, strategies
from widgets.frame import text, typed_path

OTHER = "A folder or zip…"
GRADIENT_ONLY = ("epochs", "batch_size", "learning_rate", "batch_norm", "eval_every", "fisher_images", "fisher_top")


def setting_widget(setting: Setting, value: Any, key: str, *, disabled: bool = False) -> Value:
    common: dict[str, Any] = {"key": key, "help": setting.help, "disabled": disabled}
    if isinstance(setting.default, bool):
        return st.toggle(setting.label, value, **common)
    if setting.choices:
        return st.selectbox(setting.label, setting.choices, setting.choices.index(value), **common)
    if isinstance(setting.default, int):
        high = None if setting.high == math.inf else int(setting.high)
        return st.number_input(setting.label, int(setting.low), high, int(value), **common)
    # Rates and λ are typed, as 1e-4: a stepper is no use across orders of magnitude.
    return st.text_input(setting.label, value if isinstance(value, str) else f"{value:g}", **common)


def data_picker(key: str, default: str = "demo") -> str:
    """The choice follows the user from page to page."""
    published = "CLOFAI (the paper's)"
    names = {"demo": "Demo (not the paper's)", "clofai": published}
    names |= {str(path): path.name for path in sorted((home() / "benchmarks").glob("[!.]*"))}
    chosen = st.session_state.get("data", default)
    if key not in st.session_state or st.session_state.pop("data-changed", False):
        st.session_state[key] = chosen if chosen in names else OTHER
        st.session_state[f"{key}-path"] = "" if chosen in names else chosen
    chosen = st.selectbox("Data", [*names, OTHER], format_func=lambda o: names.get(o, o), key=key)
    if chosen == OTHER:
        help = "Parquet files in CLOFAI's schema, or images in folders such as task1/train/real."
        chosen = typed_path(st.text_input("Path", key=f"{key}-path", help=help))
    st.session_state["data"] = chosen
    return chosen


def choose_data(source: Path | str) -> None:
    st.session_state.update({"data": str(source), "data-changed": True})


def settings_form() -> tuple[str | None, dict[str, Any]]:
    """A preset, and the settings shown under it. Combinations that make no sense are not offered."""
    titles = {"": "The paper's recipe", **{name: preset.title for name, preset in PRESETS.items()}}
    help = "Fills in the settings below, which you can then change."
    preset = st.selectbox("Preset", list(titles), 1, format_func=titles.__getitem__, key="preset", help=help)
    base: Mapping[str, Value] = PRESETS[preset].settings if preset else {}
    values: dict[str, Any] = {"data": data_picker("train-data")}

    def ask(setting: Setting) -> None:
        start = base.get(setting.key, setting.default)
        values[setting.key] = setting_widget(setting, start, f"{preset}:{setting.key}")

    known = strategies()
    values["strategy"] = name = st.selectbox(
        "Strategy",
        list(known),
        list(known).index(str(base.get("strategy", "naive"))),
        format_func=lambda name: known[name].title,
        key=f"{preset}:strategy",
        help=SETTINGS["strategy"].help,
    )
    for cause in refused_strategies().values():
        st.warning(text(cause))
    strategy = known[name]
    st.caption(text(f"{strategy.help} ({strategy.citation})"))
    for key, setting in settings_of(name).items():
        if key not in SETTINGS:
            ask(setting)
    values |= _model_form(base, preset, closed_form=strategy.closed_form)
    shown = [key for key in SETTINGS if key not in (*values, "pretrained", "frozen")]
    shown = [key for key in shown if not (strategy.closed_form and key in GRADIENT_ONLY)]
    groups = {
        "Training": ("epochs", "batch_size", "learning_rate", "batch_norm", "seed", "augment", "held_back"),
        "Tasks and images": ("tasks", "image_size", "image_fit", "split_seed"),
    }
    groups["Watching and device"] = tuple(key for key in shown if all(key not in keys for keys in groups.values()))
    for title, keys in groups.items():
        with st.expander(title):
            for key in (key for key in keys if key in shown):
                ask(SETTINGS[key])
    return preset or None, values


def _model_form(base: Mapping[str, Value], preset: str, *, closed_form: bool) -> dict[str, Any]:
    models = MODELS | {TIMM: "A timm model…"}
    offered = [m for m in models if not closed_form or has_pretrained_weights(m) or is_always_frozen(m)]
    wanted = str(base.get("model", SETTINGS["model"].default))
    index = offered.index(wanted if wanted in offered else "traces")
    help = "The detector. Pixel traces are fixed statistics, so only a head is learned on them."
    model = st.selectbox("Model", offered, index, models.__getitem__, key=f"{preset}:model:{closed_form}", help=help)
    if model == TIMM:
        model += st.text_input("timm name", "resnet18.a1_in1k", key="timm").strip().removeprefix(TIMM)
    values: dict[str, Any] = {"model": model, "pretrained": has_pretrained_weights(model)}
    if has_pretrained_weights(model) and not closed_form:
        values["pretrained"] = setting_widget(SETTINGS["pretrained"], base.get("pretrained", True), f"{preset}:pre")
        if values["pretrained"]:
            values["frozen"] = setting_widget(SETTINGS["frozen"], False, f"{preset}:frozen")
    return values
