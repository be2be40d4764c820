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
from widgets.frame import script


@st.cache_resource(show_spinner=False)
def _library() -> str:
    # Declared only so that the server hands out the plotly.js of the installed package.
    library = files.declare_component("plotly", path=Path(plotly.__file__).parent / "package_data")
    return f"component/{library.name}/plotly.min.js"


def _mount(data: dict[str, Any], **options: Any) -> None:
    script("chart", '<div class="chart"></div>')(data=data | {"library": _library()}, **options)


def chart(figure: Figure, key: str, how_to_read: str = "", *, of: str = "") -> None:
    """The zoom is kept until `of`, what the chart shows, changes."""
    figure = figure | {"layout": figure["layout"] | {"uirevision": of or key}}
    _mount({"figure": to_json_plotly(figure), "name": key}, key=key, height=figure["layout"]["height"])
    if how_to_read:
        st.caption(how_to_read)


def load_plotly() -> None:
    """Have the browser load the library now, so that a first chart need not wait a second for it."""
    _mount({}, key="plotly")
