"""A proof on the page."""

from typing import TYPE_CHECKING

import streamlit as st

from widgets.frame import counted, text

if TYPE_CHECKING:
    from clofai_core.teaching.proof import Proof, Table

OPEN_ROWS = 8  # a longer table is folded away
LISTED = 50


def findings(proof: "Proof") -> None:
    st.markdown("\n".join(f"- {text(finding)}" for finding in proof.findings))
    for warning in proof.warnings:
        st.warning(text(warning), icon=":material/warning:")
    if proof.skipped:
        with st.expander(f"{counted(len(proof.skipped), 'file')} left out", expanded=len(proof.skipped) <= 3):
            st.markdown("\n".join(f"- {text(cause)}" for cause in proof.skipped[:LISTED]))
            if len(proof.skipped) > LISTED:
                st.caption(f"And {len(proof.skipped) - LISTED:,} more.")


def tables(proof: "Proof") -> None:
    for table in proof.tables():
        st.markdown(f"**{table.title}**")
        st.caption(text(table.note))
        _rows(table, table.rows[:OPEN_ROWS])
        if rest := table.rows[OPEN_ROWS:]:
            with st.expander(f"{counted(len(rest), 'more row')}"):
                _rows(table, rest)


def _rows(table: "Table", rows: list[list[str]]) -> None:
    columns = {name: [text(row[place]) for row in rows] for place, name in enumerate(table.columns)}
    st.table(columns, border="horizontal", hide_index=True)
