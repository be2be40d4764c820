"""The dashboard: `streamlit run app.py`."""

import streamlit as st

st.navigation(
    [
        st.Page("pages/train.py", title="Train", icon=":material/play_circle:", default=True),
        st.Page("pages/tour.py", title="Tour", icon=":material/school:"),
        st.Page("pages/trade_off.py", title="Trade-off", icon=":material/balance:"),
        st.Page("pages/why_ewc_fails.py", title="Why EWC fails", icon=":material/troubleshoot:"),
        st.Page("pages/compare.py", title="Compare", icon=":material/compare_arrows:"),
        st.Page("pages/paper.py", title="Paper", icon=":material/article:"),
        st.Page("pages/data.py", title="Data", icon=":material/photo_library:"),
        st.Page("pages/score.py", title="Score", icon=":material/image_search:"),
    ],
    position="top",
).run()
