"""Stability against plasticity, across sweeps."""

import streamlit as st

from clofai_core.analysis import comparisons
from clofai_core.analysis.dials import dials_of, find_series, settings_in_use
from clofai_core.analysis.groups import group_seeds, short
from clofai_core.analysis.history import overview, overviews
from clofai_core.jobs.sweeps import plan_sweep, queue_missing
from clofai_core.runs.presets import PRESETS
from clofai_core.runs.recorded import recorded_runs
from clofai_core.runs.store import active_runs
from clofai_core.strategies.registry import strategies
from widgets import run_view
from widgets.chart import chart
from widgets.frame import errors_shown, page, progress_bar
from widgets.live import live, queue_line
from widgets.settings_form import data_picker

page("Trade-off")
RECORDED, OWN = "Recorded on the demo", "My runs"
VIEWS = {"Stability and plasticity": "", "Bytes kept": "bytes_kept", "Training time": "seconds"}


def sweep_form() -> None:
    st.header("Run a sweep", anchor=False)
    top = st.container()
    known = {name: it for name, it in strategies().items() if not it.closed_form}
    name = st.selectbox("Strategy", list(known), list(known).index("ewc"), lambda name: known[name].title)
    dials = {dial.key: dial for dial in dials_of(name)}
    dial = dials[st.selectbox("Dial", list(dials), format_func=lambda key: dials[key].label)]
    values = st.text_input("Values", ", ".join(map(short, dial.dial)), help=dial.help)
    seeds = st.number_input("Seeds", 1, 20, 3, help="The spread over seeds shows which differences are real.")
    recipes = {"demo": PRESETS["demo"].title, "table4": "The paper's recipe"}
    preset = st.selectbox("Recipe", list(recipes), format_func=recipes.__getitem__)
    data = data_picker()
    if top.button("Start sweep", type="primary", icon=":material/play_arrow:", width="stretch"):
        with top, errors_shown(), progress_bar() as progress:
            grid = {dial.key: [value for value in values.split(",") if value.strip()]}
            configs = plan_sweep(preset, {"data": data, "strategy": name}, grid, seeds)
            configs += plan_sweep(preset, {"data": data}, {"strategy": ["naive", "cumulative"]}, seeds)
            queue_missing(sorted(configs, key=lambda config: config.seed), progress)
            st.session_state["source"] = OWN


def board(source: str, view: str) -> None:
    if source == OWN:
        queue_line()
    runs = overviews() if source == OWN else [overview(run) for run in recorded_runs()]
    if not (settings := settings_in_use(group_seeds(runs))):
        st.info("Points land here as runs of two or more tasks finish. Start a sweep on the left.")
        return
    groups = settings[st.selectbox("Data and recipe", list(settings)) if len(settings) > 1 else next(iter(settings))]
    series = find_series(groups)
    plot, dial_column = st.columns([3, 1])
    with dial_column:
        names = sorted(series, key=lambda name: (series[name][0] is None, "ewc" not in name))
        dial, points = series[st.selectbox("Look closer at", names, key="series")]
        chosen = points[0]
        if dial:
            by_value = {short(group.config.flat()[dial]): group for group in points}
            chosen = by_value[st.select_slider(dial, list(by_value), key=f"dial-{dial}")]
        for metric, label in (("plasticity", "Plasticity, %"), ("backward_transfer", "Stability, points")):
            st.metric(label, chosen.text(metric))
        st.metric("Average accuracy, %", chosen.text("accuracy"))
        several = f"Mean ± standard deviation of {len(chosen.runs)} seeds. The charts below show the first."
        st.caption(several if len(chosen.runs) > 1 else "From one seed, so its spread is not known.")
    with plot:
        if VIEWS[view]:
            chart(comparisons.cost(series, VIEWS[view]), "plane", "Up and left is more accuracy for less.", of=view)
        else:
            how = "Right learns new tasks better and up keeps old ones better; the grey front is the best on offer."
            chart(comparisons.trade_off(series, chosen), "plane", how, of=view + source)
    shown = overview(chosen.runs[0].run, steps=True)
    st.caption(run_view.data_line(shown))
    run_view.main_charts(shown)
    run_view.fisher_panel(shown)


with errors_shown(stop=True):
    with st.sidebar:
        sweep_form()
    st.session_state.setdefault("source", OWN if active_runs() else RECORDED)
    with st.container(horizontal=True, horizontal_alignment="distribute"):
        source = st.segmented_control(
            "Runs", (RECORDED, OWN), key="source", required=True, label_visibility="collapsed"
        )
        view = st.segmented_control(
            "View", list(VIEWS), default=next(iter(VIEWS)), required=True, label_visibility="collapsed"
        )
    live(lambda: source == OWN and active_runs(), lambda: board(str(source), view))
