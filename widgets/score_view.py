"""A run's answers on a user's images."""

import base64
import threading
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import streamlit as st
from PIL import Image

from clofai_core.analysis import pictures, score_figures
from clofai_core.analysis.history import Overview
from clofai_core.data.images import encode
from clofai_core.devices import use_one_thread
from clofai_core.runs.store import Run
from clofai_core.scoring.evidence import evidence_map, seen_picture
from clofai_core.scoring.inputs import Item, Views, expand
from clofai_core.scoring.scorer import Scorer
from widgets.chart import chart
from widgets.frame import progress_bar, table_downloads, text

THUMBNAILS = 2000
_one_at_a_time = threading.Lock()  # tabs share the models


@st.cache_resource(max_entries=6, show_spinner=False)
def _scorer(folder: Path, stages: int) -> Scorer:
    scorer = Scorer(Run(folder))
    with _one_at_a_time:  # the first pass loads the kernels
        list(scorer.score(expand(Image.new("RGB", (32, 32)))))
    return scorer


def scorer_of(run: Overview) -> Scorer:
    use_one_thread()
    return _scorer(run.run.folder, len(run.history.stages))


def answer(item: Item, run: Overview, others: Sequence[Overview]) -> None:
    scorer = scorer_of(run)
    with _one_at_a_time:
        score, views = next(scorer.score_with_views([item]))
    if views is None or score.p_fake is None:
        st.error(text(score.error), icon=":material/error:")
        return
    words, seen, where = st.columns([2, 1, 1], gap="medium")
    with words:
        st.text(item.name)
        st.title(str(score.verdict).capitalize(), anchor=False)
        if score.reason:
            st.warning(score.reason, icon=":material/help:")
        caution = "Calibrated on images like those that the run learned from; it means little for others."
        shown = "< 0.1%" if score.p_fake < 0.001 else "> 99.9%" if score.p_fake > 0.999 else f"{score.p_fake:.1%}"
        st.metric("Probability that it is fake", shown, help=caution)
        if score.generator:
            st.write(f"Most like the generator of **{text(score.generator)}**.")
    picture, size = seen_picture(views), scorer.data["size"]
    count = views.tiles.shape[0] * views.tiles.shape[1]
    saw = f"{count} tiles of {size}×{size}" if count > 1 else f"{size}×{size}"
    seen.image(pictures.enlarged(picture, 256), f"What the model saw: {saw}", "stretch", output_format="PNG")
    left, right = st.columns(2)
    with left:
        how = "The grey line is this image; where the two kinds overlap, a score says little."
        chart(score_figures.among_known(scorer.stages[-1], score.p_fake), "among-known", how)
    with _one_at_a_time:
        evidence, method = evidence_map(scorer.model, views)
    caption = f"Orange speaks for fake, blue for real. {method}"
    where.image(pictures.evidence_overlay(picture, evidence), caption, "stretch", output_format="PNG")
    with right:
        _over_tasks(item, [run, *others])


def _over_tasks(item: Item, runs: Sequence[Overview]) -> None:
    lines, rows = {}, []
    for run in runs:
        scorer = scorer_of(run)
        with _one_at_a_time:
            score, views = next(scorer.score_with_views([item]))
            lines[run.short_title] = scorer.by_stage(views) if views else []
        rows.append({"Run": run.title, "Verdict": score.verdict, "p(fake)": score.p_fake, "Reason": score.reason})
    how = "The same image after each task; a line that crosses 50% is the detector changing its mind."
    chart(score_figures.over_tasks(lines), "over-tasks", how)
    if len(rows) > 1:
        st.dataframe(rows, hide_index=True, placeholder="")


def gallery(items: Sequence[Item], run: Overview, uploads: Sequence[str]) -> Item | None:
    """A sortable table of all the scores. Returns the image of the selected row."""
    key = run.run.id, len(run.history.stages), tuple(uploads)
    if st.session_state.get("gallery-key") != key:
        rows: list[dict[str, object]] = []
        with progress_bar() as progress:
            for start in range(0, len(items), 256):
                progress("Scoring", start / len(items))
                scorer = scorer_of(run)
                with _one_at_a_time:
                    for score, views in scorer.score_with_views(items[start : start + 256]):
                        seen = _thumbnail(views) if views and len(rows) < THUMBNAILS else None
                        rows.append({"seen": seen, **score.as_dict()})
        columns = ["seen", "path", "verdict", "p_fake", "generator", "reason", "error"]
        st.session_state.update({"gallery-key": key, "gallery": pd.DataFrame(rows, columns=columns)})
    table = st.session_state["gallery"]
    counts = table["verdict"].fillna("unreadable").value_counts()
    st.subheader(", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()), anchor=False)
    selection = st.dataframe(
        table,
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row",
        row_height=48,
        placeholder="",
        column_config={
            "seen": st.column_config.ImageColumn("seen", width=56),
            "p_fake": st.column_config.ProgressColumn("p(fake)", format="percent", min_value=0, max_value=1),
        },
    ).selection.rows
    st.caption("Click a heading to sort, and tick a row to look closer.")
    table_downloads(table.drop(columns="seen"), "scores")
    return items[selection[0]] if selection else None


def _thumbnail(views: Views) -> str:
    image = Image.fromarray(seen_picture(views))
    image.thumbnail((48, 48))
    return f"data:image/png;base64,{base64.b64encode(encode(image)).decode()}"
