"""Five steps through recorded runs: learn, forget, see what moved, stiffen, replay."""

import streamlit as st

from clofai_core.analysis.tour import tour_steps
from widgets import run_view
from widgets.frame import page

page("Tour")
steps = tour_steps()
titles = [f"{number}. {step.title}" for number, step in enumerate(steps, 1)]
st.session_state.setdefault("tour", titles[0])
st.segmented_control("Step", titles, key="tour", required=True, label_visibility="collapsed")
place = titles.index(st.session_state["tour"])
step = steps[place]

words, button = st.columns([6, 1], vertical_alignment="center")
words.markdown(step.text)
if place + 1 < len(steps):
    button.button(
        "Next", type="primary", on_click=lambda: st.session_state.update(tour=titles[place + 1]), width="stretch"
    )
else:
    button.page_link("pages/trade_off.py", label="Turn the dials", icon=":material/balance:")

if step.shows_weights:
    run_view.fisher_panel(step.run)
else:
    run_view.metric_row(step.run.history, ("accuracy", "forgetting", "plasticity", "real_recall", "fake_recall"))
    run_view.main_charts(step.run)
st.caption(run_view.data_line(step.run))
