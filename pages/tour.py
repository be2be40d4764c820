"""Five steps through recorded runs: learn, forget, see what moved, stiffen, replay."""

import streamlit as st

from clofai_core.analysis.tour import tour_steps
from widgets import run_view, state
from widgets.frame import page

page("Tour")
steps = tour_steps()
number = state.tabs("Step", "step", {number: f"{number}. {step.title}" for number, step in enumerate(steps, 1)})
step = steps[number - 1]

words, button = st.columns([6, 1], vertical_alignment="center")
words.markdown(step.text)
if number < len(steps):
    button.button("Next", type="primary", on_click=state.choose, kwargs={"step": number + 1}, width="stretch")
else:
    button.page_link("pages/trade_off.py", label="Turn the dials", icon=":material/balance:")

if step.shows_weights:
    run_view.fisher_panel(step.run)
else:
    run_view.metric_row(step.run.history, ("accuracy", "forgetting", "plasticity", "real_recall", "fake_recall"))
    run_view.main_charts(step.run)
run_view.about(step.run)
