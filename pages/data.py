"""Look at a benchmark, bring your own, or build one."""

import streamlit as st

from clofai_core.data.published import is_downloaded
from clofai_core.runs.config import SETTINGS, load_data, make_config
from widgets import data_making, data_view
from widgets.frame import errors_shown, page, progress_bar, text
from widgets.settings_form import data_picker, setting_widget

page("Data")
with st.sidebar:
    source = data_picker("shown-data")
    fitting = {key: setting_widget(SETTINGS[key], SETTINGS[key].default, key) for key in ("image_size", "image_fit")}
    data_making.upload_form()

VIEWS = {
    "Images": data_view.samples,
    "Spectra": data_view.spectra,
    "Can you tell?": data_view.guessing_game,
    "Health": data_view.health,
}
view = st.segmented_control(
    "View", [*VIEWS, "Append", "Build"], default="Images", required=True, label_visibility="collapsed"
)
with errors_shown(stop=True):
    if view == "Build":
        data_making.build_form()
    elif not source:
        st.info("Give the path of a folder or zip on the left.")
    elif source != "clofai" or is_downloaded() or st.button("Download the paper's dataset", type="primary"):
        with progress_bar() as progress:
            benchmark = load_data(make_config(None, data=source, **fitting), progress)
        about = f"{benchmark.name} · {benchmark.fingerprint} · {benchmark.size}×{benchmark.size}"
        st.caption((":orange-badge[Demo data, not the paper's] " if source == "demo" else "") + text(about))
        for note in benchmark.notes:
            st.caption(text(note))
        if benchmark.skipped:
            with st.expander(f"Files left out: {len(benchmark.skipped):,}", icon=":material/warning:"):
                st.dataframe({"Reason": benchmark.skipped})
        if view == "Append":
            data_making.append_form(source)
        else:
            VIEWS[view](benchmark)
