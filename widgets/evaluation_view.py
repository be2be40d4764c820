"""An evaluation on labelled data: its figures by source, the ROC curve and the worst mistakes."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from clofai_core.analysis import evaluation_figures
from clofai_core.analysis.evaluation_figures import Evaluation
from widgets import state
from widgets.chart import chart
from widgets.frame import counted, text
from widgets.tables import wrapped_table

COLUMNS = 6
LISTED = 200  # unreadable files


def report(result: Evaluation, titles: Mapping[str, str]) -> None:
    both = evaluation_figures.by_letter(result)
    names = {letter: f"{letter}: " * (len(both) > 1) + titles[each["run"]] for letter, each in both.items()}
    for line in evaluation_figures.headlines(result, titles):
        st.write(text(line))
    for note in result["notes"]:
        st.info(text(note))
    wrapped_table(evaluation_figures.table(result), "evaluation")
    st.caption(text(evaluation_figures.KEY))
    with st.expander("How the data was read"):
        st.text("\n".join([*result["reading"], *result["unreadable"][:LISTED]]))
    if result["roc"]:
        st.subheader("ROC curve", anchor=False)
        how = "Each point is a threshold, over all sources. Higher and further left is better; the diagonal is chance."
        chart(evaluation_figures.roc({names[letter]: each["roc"] for letter, each in both.items()}), "roc", how)
    st.subheader("The worst mistakes", anchor=False)
    shown = both[state.tabs("Mistakes of", "mistakes", names)] if len(both) > 1 else result
    for label, heading in (("real", "Reals that scored as most fake"), ("fake", "Fakes that scored as most real")):
        if shown["overall"][f"{label}s"]:
            st.write(f"**{heading}**")
            _gallery(
                [each for each in shown["mistakes"] if each["label"] == label], shown["overall"][f"{label}s"], label
            )


def _gallery(mistakes: Sequence[Mapping[str, Any]], count: int, label: str) -> None:
    if not mistakes:
        st.caption(f"None of the {counted(count, label)} is on the wrong side of 50%.")
    for start in range(0, len(mistakes), COLUMNS):
        for column, each in zip(st.columns(COLUMNS), mistakes[start : start + COLUMNS], strict=False):
            column.image(each["thumbnail"], width="stretch")
            column.caption(f"**{each['p_fake']:.1%}**, {each['verdict']}  \n{text(each['path'])}")
