import pytest
from PIL import Image

from clofai_core import api
from tests.synthetic import pictures


@pytest.fixture
def folder(tmp_path):
    def saved(kind, count):
        (path := tmp_path / kind).mkdir()
        for number, image in enumerate(pictures(kind, count, 50)):
            Image.fromarray(image).save(path / f"{number}.png")
        return str(path)

    return saved


def test_nothing_is_kept_but_the_proof_that_is_on_screen(tab, run, folder):
    page = tab("teach", run=run.id, fakes=folder("grainy", 8))
    page.click("Teach and show the proof")
    assert "Accuracy on earlier sources" in page.said("markdown") and not api.versions()
    page.set("Reals: or a folder on this computer", folder("real", 8))
    assert "Keep this version" not in [button.label for button in page.app.button]
    page.set("Name", "**bold** :smile:")
    page.click("Teach and show the proof")
    page.click("Keep this version")
    (version,) = api.versions()
    assert (version["parent"], version["summary"]) == (run.id, "Taught 8 fakes and 8 reals")
    assert version["run"] in page.said("success") and "**bold** :smile:" in page.said("subheader")
    page.click("Make it the default for scoring")
    assert api.default_detector() == version["run"]
    for other in ("train", "compare", "paper", "trade_off", "why_ewc_fails", "score"):
        page.go(other, run=version["run"])
    page.go("teach", view="versions")
    page.click("Delete this version for good")
    assert not api.versions() and api.default_detector() == "ready"


def test_a_threshold_from_too_few_reals_is_refused_and_a_looser_one_is_kept(tab, run, folder):
    page = tab("teach", run=run.id, view="threshold", own=folder("real", 20))
    page.click("Set it and show the cost")
    assert "at least 99, and there are 20" in page.said("error")
    page.set("Accuse at most", "10 %")
    page.click("Set it and show the cost")
    assert not page.said("error") and "Held-out fakes caught" in page.said("markdown")
    page.click("Keep this version")
    assert api.versions()[0]["name"] == "at most 10% accused"


def test_images_are_pinned_and_a_wrong_path_is_named(tab, folder):
    page = tab("teach", view="pins", **{"pin-reals": "nowhere"})
    page.click("Pin")
    assert "no file or folder nowhere" in page.said("error")
    page.set("Reals: or a folder on this computer", folder("real", 2))
    page.click("Pin")
    assert [(pin["name"], pin["label"]) for pin in api.pins()] == [("0.png", "real"), ("1.png", "real")]
    api.unpin("0.png")
    assert len(api.pins()) == 1
