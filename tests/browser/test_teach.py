import pytest
from playwright.sync_api import expect

from clofai_core import api
from clofai_core.data.images import encode
from tests.browser.driving import click, settled
from tests.synthetic import pictures

pytestmark = pytest.mark.usefixtures("shared_server")


def test_uploads_are_taught_and_the_version_is_downloaded_and_imported(page, run, tmp_path):
    files = [
        {"name": f"{number}.png", "mimeType": "image/png", "buffer": encode(image)}
        for number, image in enumerate(pictures("grainy", 6, 50))
    ]
    page.goto(f"/teach?run={run.id}")
    page.locator("input[type=file]").first.set_input_files(files)
    expect(page.get_by_test_id("stFileChip").first).to_be_visible()
    settled(page)
    click(page, "Teach and show the proof")
    expect(page.get_by_text("Taught 6 fakes: not kept yet")).to_be_visible()
    assert not api.versions()
    click(page, "Keep this version")
    expect(page.get_by_text("what was measured when it was made")).to_be_visible()
    page.reload()
    expect(page.get_by_text("what was measured when it was made")).to_be_visible()

    page.get_by_text("Export and import").click()
    with page.expect_download() as download:
        page.get_by_test_id("stDownloadButton").get_by_text("Detector").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported as")).to_be_visible()
    versions = api.versions()
    for version in versions:
        api.delete(version["run"])
    assert [version["parent"] for version in versions] == [run.id] * 2
