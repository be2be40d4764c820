import csv
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from clofai_core import api
from clofai_core.data.images import encode
from tests.browser.driving import chart, choose, click, settled
from tests.signing import GENERATED, Signer
from tests.synthetic import pictures

pytestmark = pytest.mark.usefixtures("shared_server")


def upload(page, **files):
    given = [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
    page.locator("input[type=file]").set_input_files(given)


def downloaded(page):
    with page.expect_download() as download:
        click(page, "CSV")
    return list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))


def test_one_image_a_batch_and_a_test_image(page, run, stored_runs, quick):
    other, pixels = stored_runs(**quick, seed=1), pictures("striped", 1, 0)[0]
    signed = Signer("[Studio](x)").sign(encode(pixels), GENERATED, kind="image/png")
    page.goto(f"/score?run={run.id}")
    upload(page, **{"=0.png": signed})
    expected = api.score(run, pixels)[0]
    expect(page.get_by_test_id("stMetricValue")).to_have_text(f"{expected.p_fake:.1%}")
    expect(page.get_by_text("goes by “[Studio](x)”")).to_be_visible()
    expect(page.get_by_text("What the model saw: 32×32")).to_be_visible()
    expect(chart(page, "over-tasks")).to_be_visible()

    noise = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    upload(page, **{"a.png": encode(noise[0]), "b.png": encode(noise[1]), "notes.png": b"?"})
    expect(page.get_by_text("1 unreadable")).to_be_visible()
    page.locator(".st-key-group-1-fake button").click()
    expect(page.get_by_role("button", name=re.compile(r"Send \d fakes to Teach"))).to_be_enabled()
    settled(page)
    first, second, _, last = downloaded(page)
    assert (first["path"], first["verdict"]) == ("'=0.png", expected.verdict)
    assert float(first["p_fake"]) == pytest.approx(expected.p_fake, abs=2e-6) and "Untrusted" in first["provenance"]
    assert (second["unfamiliar"], second["marked"]) == ("group 1", "fake") and "is not a JPEG" in last["error"]

    sample = page.get_by_text(re.compile("test image of task"))
    click(page, "Score a test image")
    expect(sample).to_be_visible()
    click(page, "Back to your images")
    expect(page.get_by_text("1 unreadable")).to_be_visible()
    page.go_back()
    expect(sample).to_be_visible()
    choose(page, "Detector", other.id)
    expect(page.get_by_text("1 unreadable")).to_be_visible()
    expect(sample).to_have_count(0)


def test_evaluating_two_runs_side_by_side(page, run, stored_runs, quick, tiny):
    other = stored_runs(**quick, tasks="1")
    page.goto(f"/evaluate?run={run.id}&beside={other.id}&data={tiny}")
    page.get_by_test_id("stSidebar").get_by_role("button", name="Evaluate").click()
    expect(page.get_by_text("144 more were among the training images")).to_be_visible()
    expect(chart(page, "roc").locator(".legendtext")).to_have_count(2)
    first, second, *_ = downloaded(page)
    result = api.evaluate(run, tiny, beside=other)
    shown = [float(row["AUC"]) for row in (first, second)]
    assert shown == [round(100 * each["overall"]["auc"], 1) for each in (result, result["beside"])]
    expect(page.get_by_test_id("stImage")).to_have_count(len(result["mistakes"]))
    choose(page, "Split", "train")
    expect(chart(page, "roc")).to_have_count(0)
