import shutil

import pytest
from playwright.sync_api import expect

from clofai_core import api
from tests.browser.driving import chart, click, enter, settled
from tests.data.photos import write_photos

pytestmark = pytest.mark.usefixtures("shared_server")


def zipped(folder):
    return shutil.make_archive(folder, "zip", folder)


def test_an_uploaded_zip_is_checked_played_extended_and_deleted(page, tmp_path):
    (write_photos(tmp_path / "mine") / "real" / "broken.png").write_text("?")
    page.goto("/data?view=Health")
    box = page.get_by_test_id("stSidebar").locator("input[type=file]")
    box.set_input_files({"name": "cut.zip", "mimeType": "application/zip", "buffer": b"?"})
    expect(page.get_by_test_id("stAlert")).to_have_text(["errorcut.zip is neither a folder nor a whole zip file."])
    box.set_input_files(zipped(tmp_path / "mine"))
    expect(page.get_by_text("format alone tells real from fake with 100%")).to_be_visible()
    page.get_by_text("Can you tell?").click()
    click(page, "Fake")
    expect(page.get_by_test_id("stMetricValue")).to_contain_text("of 1")
    enter(page, "Image size", "48")
    page.get_by_text("Spectra").click()
    expect(chart(page, "fakes-minus-reals")).to_be_visible()
    page.reload()
    expect(chart(page, "fakes-minus-reals")).to_be_visible()
    expect(page.get_by_text("48×48")).to_contain_text("mine")

    page.get_by_text("Append", exact=True).click()
    box = page.get_by_test_id("stMain").locator("input[type=file]")
    box.set_input_files(zipped(write_photos(tmp_path / "Flux", 1)))
    expect(box).to_have_count(0)
    settled(page)
    page.locator(".st-key-start-append button").click()
    expect(page.get_by_text("mine-longer holds mine, Flux.")).to_be_visible()
    expect(page.get_by_text("48×48")).to_contain_text("mine-longer")

    click(page, "Delete mine-longer")
    expect(page.get_by_role("dialog")).to_contain_text("mine-longer and its images are removed")
    click(page, "Delete for good")
    expect(page.get_by_text("mine-longer was deleted.")).to_be_visible()
    assert [path.name for path in api.kept_data()] == ["Flux.zip", "mine.zip"]


def test_a_benchmark_is_built_from_photos_through_a_reload(page, tmp_path):
    reals = write_photos(tmp_path / "my photos", count=5, size=(160, 128))
    page.goto("/data?view=Build&per_class=10&seconds=2")
    page.get_by_label("Folder of real images").fill(f'"{reals}"')
    page.locator(".st-key-start-build button").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.reload()
    expect(page.get_by_test_id("stImageCaption").first).to_have_text("vae")
    click(page, "Stop")
    expect(page.get_by_text("Finished generators' tasks were written: vae")).to_be_visible()
    assert api.check_data("my-benchmark")["tasks"][0]["train fake"] == 8
