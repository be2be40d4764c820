"""Looking after versions: their lineage, the default, the pinned images, and export and import."""

from functools import partial

import streamlit as st

from clofai_core import api
from clofai_core.analysis.export import DETECTOR_FORMATS
from clofai_core.analysis.lineage import family_tree
from clofai_core.progress import Progress
from widgets import state, teach_proof, work
from widgets.downloads import download
from widgets.frame import counted, text
from widgets.teach_images import empty_box, fakes_and_reals

FORMATS = {
    "detector": "Imports into CLOFAI Lab elsewhere, scores the same there, and can be taught further.",
    "onnx": "Runs in plain onnxruntime, and gives p(fake). It holds the backbone: 340 MB for CLIP.",
    "card": "What it is, where it came from and how it did. Both of the others carry it.",
}


def versions(detector: str) -> None:
    found, default = api.versions(), api.default_detector()
    own = next((version for version in found if version["run"] == detector), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Make it the default for scoring", type="primary", disabled=detector == default):
            api.set_default(detector)
            _done("Score and clofai score now use this detector, unless another is named.")
        st.page_link("pages/score.py", label="Score with it", query_params={"run": detector})
        if own and own["parent"] in api.detectors():
            beside = {"run": detector, "beside": own["parent"]}
            st.page_link("pages/evaluate.py", label="Evaluate beside its parent", query_params=beside)
        if own:
            with st.popover("Delete", icon=":material/delete:", key=f"delete-{detector}"):
                if st.button("Delete this version for good"):
                    api.delete(detector)
                    state.choose(run=None)
                    _done(f"Deleted {detector}. Versions that were taught from it are as they were.")
    tree = family_tree(found)
    marks = [("shown", detector), ("default", default)]
    columns = {
        "version": ["\u2003" * min(row.depth, 12) + "└ " * bool(row.depth) + text(row.id) for row in tree],
        "name": [text(row.name) for row in tree],
        "change": [text(row.summary) for row in tree],
        "is": [", ".join(f"**{mark}**" for mark, which in marks if which == row.id) for row in tree],
    }
    st.table(columns, border="horizontal", hide_index=True)
    if not found:
        st.caption("Each lesson or threshold that you keep appears here, under the detector that it came from.")
    if own and (proof := api.proof_of(detector)):
        st.subheader(f"{text(proof.name)}: what was measured when it was made", anchor=False)
        teach_proof.findings(proof)
        teach_proof.tables(proof)


def pins(detector: str) -> None:
    st.write(
        "Pin images that must stay right, such as past complaints. Every new version is rechecked on them before it "
        "is kept. Pinning teaches nothing. Copies stay on this computer, and are never exported."
    )
    fakes, reals = fakes_and_reals("pin-")

    def add(progress: Progress) -> str:
        result = api.pin(fakes.images(), reals.images(), progress=progress)
        return " ".join([f"Pinned {counted(len(result['pinned']), 'image')}.", *result["skipped"][:5]])

    if said := work.button("Pin", "pin", add, of=(fakes.identity, reals.identity), icon=":material/push_pin:"):
        for box in ("pin-fakes", "pin-reals"):
            empty_box(box)
        state.choose(dict.fromkeys(["pin-fakes", "pin-reals"]))
        _done(said)
    if pinned := api.pins():
        import pandas as pd

        table = pd.DataFrame(pinned).set_index("id")[["name", "label"]]
        ticked = state.ticked(table, "pins", hide_index=True, selection_mode="multi-row")
        if st.button(f"Unpin {counted(len(ticked), 'image')}", disabled=not ticked):
            for each in ticked:
                api.unpin(each)
            st.rerun()


def exchange(detector: str) -> None:
    session = st.session_state
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Export", anchor=False)
        for kind, form in DETECTOR_FORMATS.items():
            error = download(form.title, detector + form.suffix, partial(api.export, detector, kind), width=140)
            st.caption(FORMATS[kind])
            if error:
                st.error(text(error), icon=":material/error:")
    with right:
        st.subheader("Import", anchor=False)
        key = f"import-box-{session.get('import-boxes', 0)}"
        file = st.file_uploader("An exported detector, version or run", ["safetensors", "zip"], key=key)
        if file and (imported := work.button("Import", "import", lambda _: api.import_run(file), of=file.file_id)):
            empty_box("import")
            state.choose(run=imported, view="versions")
            _done(f"Imported as {imported}.")


def _done(message: str) -> None:
    st.session_state["teach-done"] = message
    st.rerun()
