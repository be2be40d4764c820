"""A Plotly chart that updates in place.

`st.plotly_chart` derives an element's identity from its figure, so each update would tear the chart down,
flicker and lose the zoom. This one is known by its key, and calls `Plotly.react`.
"""

from pathlib import Path
from typing import Any

import plotly
import streamlit as st
import streamlit.components.v1 as files
from plotly.io.json import to_json_plotly

from clofai_core.analysis.style import Figure


@st.cache_resource(show_spinner=False)
def _component() -> tuple[Any, str]:
    # Declared only so that the server hands out the plotly.js of the installed package.
    library = files.declare_component("plotly", path=Path(plotly.__file__).parent / "package_data")
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    mount = st.components.v2.component("chart", html='<div class="chart"></div>', js=script, isolate_styles=False)
    return mount, f"component/{library.name}/plotly.min.js"


def chart(figure: Figure, key: str, how_to_read: str = "", *, of: str = "") -> None:
    """The zoom is kept until `of`, what the chart shows, changes."""
    mount, library = _component()
    figure = figure | {"layout": figure["layout"] | {"uirevision": of or key}}
    data = {"figure": to_json_plotly(figure), "library": library, "name": key}
    mount(key=key, data=data, height=figure["layout"]["height"])
    if how_to_read:
        st.caption(how_to_read)


def load_plotly() -> None:
    """Have the browser load the library now, so that a first chart need not wait a second for it."""
    mount, library = _component()
    mount(key="plotly", data={"library": library})
