"""How a source was read: what was taken as task, split and class, what was left out, and the user's corrections."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from clofai_core import api
from clofai_core.analysis.pictures import contact_sheet
from clofai_core.data import NAMED
from clofai_core.data.corrections import FORMAT_1, LAYOUT_HELP, NONE, Corrections, parse_layout
from clofai_core.data.labels import is_among, some
from clofai_core.errors import ClofaiError
from widgets import state, work
from widgets.frame import text

if TYPE_CHECKING:
    from clofai_core.data.benchmark import Benchmark
    from clofai_core.data.reading import Survey

ROLES = {"task": "Task", "split": "Split", "label": "Class"}
MOST_LABELS_SHOWN = 12


def reading_form(source: str) -> str | None:
    """The layout on screen, with the means to change it. None until it is known which images are fake."""
    state.follow("layout")
    layout = state.chosen("layout")
    if source in NAMED and not layout:
        return layout
    of = source, layout, st.session_state.get("data-changes")
    if (survey := work.needed("survey", of, lambda progress: api.survey_data(source, layout, progress))) is None:
        return None
    try:
        given = parse_layout("" if layout == FORMAT_1 else layout)
    except ClofaiError:  # which the survey reports
        given = Corrections()
    if survey.unsettled:
        _ask_which_is_fake(survey, given)
    elif survey.refusal:
        st.error(text(survey.refusal), icon=":material/error:")
        st.button("Read it again", on_click=work.forget, args=["survey"])
    with st.expander("Correct the reading", icon=":material/edit:", key="correct-the-reading", on_change="rerun"):
        _corrections(survey, given)
    return None if survey.refusal else layout


def show_reading(benchmark: "Benchmark") -> None:
    st.markdown(text(" ".join(benchmark.reading)))
    for note in benchmark.notes:
        st.caption(text(note))
    if benchmark.skipped:
        with st.expander(f"Files left out: {len(benchmark.skipped):,}", icon=":material/warning:"):
            st.dataframe({"Reason": benchmark.skipped})


def _correct(given: Corrections, **changes: Any) -> None:
    state.choose(layout=str(replace(given, **changes)) or None)


def _ask_which_is_fake(survey: "Survey", given: Corrections) -> None:
    two = len(survey.unsettled) == 2
    st.subheader("Which are the fakes?" if two else "Which are the real photos?", anchor=False)
    st.caption("The names of these labels do not say. Your answer goes to Train, and is stored with the run.")
    labels = list(survey.unsettled)[:MOST_LABELS_SHOWN]
    for start in range(0, len(labels), 2):
        for label, column in zip(labels[start : start + 2], st.columns(2, gap="medium"), strict=False):
            if samples := survey.unsettled[label]:
                column.image(contact_sheet(np.stack(samples), 4))
            answer = {"fake": (label,), "real": ()} if two else {"real": (label,)}
            said = f"{text(label)} is {'fake' if two else 'real'}"
            column.button(said, key=f"label-{label}", on_click=_correct, args=[given], kwargs=answer)


def _title(titles: dict[str, str], option: str) -> str:
    return titles.get(option, option)


def _corrections(survey: "Survey", given: Corrections) -> None:
    places = {
        name: f"{'Folder level' if name.isdecimal() else 'Column'} {name}: {some(values, 3)}"
        for name, values in survey.choices.items()
    }
    for (role, title), column in zip(ROLES.items(), st.columns(len(ROLES)), strict=True):
        value = getattr(given, role)
        options = {"": "Work it out", **places} | ({} if role == "label" else {NONE: "None"})
        options.setdefault(value, value)
        # What was said of the old class's values does not hold for another's.
        stale = {"fake": (), "real": ()} if role == "label" else {}

        def changed(new: str, role: str = role, stale: dict[str, tuple[()]] = stale) -> None:
            _correct(given, **{role: new, **stale})

        bound = state.bind(f"layout-{role}", value, changed, options[value])
        column.selectbox(title, list(options), format_func=partial(_title, options), **bound)
    values = list(dict.fromkeys([*survey.choices.get(given.label, ()), *survey.classes, *survey.unsettled]))
    for (kind, other), column in zip((("real", "fake"), ("fake", "real")), st.columns(2), strict=True):

        def picked(new: list[str], kind: str = kind, other: str = other) -> None:
            _correct(
                given, **{kind: tuple(new), other: tuple(v for v in getattr(given, other) if not is_among(v, new))}
            )

        chosen = list(getattr(given, kind))
        bound = state.bind(f"layout-{kind}", chosen, picked)
        column.multiselect(kind.capitalize(), list(dict.fromkeys([*values, *chosen])), placeholder="By name", **bound)
    state.typed("Layout", "layout", help=f"{LAYOUT_HELP} On the command line, give this text to --layout.")
