"""The dashboard: `streamlit run app.py`."""

import streamlit as st

# The pages have no icons, since the browser would fetch each from Google as the favicon.
st.navigation(
    [
        st.Page("pages/train.py", title="Train", default=True),
        st.Page("pages/tour.py", title="Tour"),
        st.Page("pages/trade_off.py", title="Trade-off"),
        st.Page("pages/why_ewc_fails.py", title="Why EWC fails"),
        st.Page("pages/compare.py", title="Compare"),
        st.Page("pages/paper.py", title="Paper"),
        st.Page("pages/data.py", title="Data"),
        st.Page("pages/score.py", title="Score"),
        st.Page("pages/teach.py", title="Teach"),
        st.Page("pages/evaluate.py", title="Evaluate"),
    ],
    position="top",
).run()
