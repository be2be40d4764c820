"""The dashboard in Chromium, as a user drives it."""

import http.client
import re
import zipfile

import psutil
from playwright.sync_api import expect

from clofai_core import api
from clofai_core.data.images import encode
from clofai_core.runs.store import list_runs
from tests.browser.driving import chart, choose, click, enter
from tests.synthetic import pictures

NASTY = "<img src=x onerror=alert(1)> ![](http://localhost:9/x) **b** :red[c]"


def test_the_server_listens_on_loopback_only(server):
    listening = {c.laddr.ip for c in server[1].net_connections() if c.status == psutil.CONN_LISTEN}
    assert listening and listening <= {"127.0.0.1", "::1"}


def test_the_server_opens_a_session_only_under_its_own_name(server):
    def handshake(host):
        connection = http.client.HTTPConnection(server[0].removeprefix("http://"))
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        connection.request(
            "GET", "/_stcore/stream", headers=upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", "Host": host}
        )
        return connection.getresponse().status

    assert (handshake("localhost:8501"), handshake("elsewhere.invalid:8501")) == (101, 403)


def test_the_first_click_runs_the_demo_live_and_keeps_zoom_and_input(page):
    page.goto("/")
    page.get_by_role("button", name="Run the demo").dblclick()
    expect(chart(page, "heatmap")).to_contain_text("~")
    curves = chart(page, "curves").element_handle()
    box = curves.bounding_box()
    page.mouse.move(box["x"] + 120, box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 180, steps=3)
    page.mouse.up()
    zoom = curves.evaluate("plot => plot.layout.yaxis.range")
    page.get_by_text("Tasks and images").click()
    page.get_by_label("Task order", exact=True).fill("3,1")
    expect(page.get_by_text("Finished 5 of 5 tasks")).to_be_visible(timeout=180_000)
    assert zoom[0] > 0 and curves.evaluate("plot => [plot.isConnected, plot.layout.yaxis.range]") == [True, zoom]
    expect(page.get_by_label("Task order", exact=True)).to_have_value("3,1")
    expect(page.get_by_text("Demo data, not the paper's")).to_be_visible()
    (result,) = api.runs()
    expect(chart(page, "heatmap")).to_contain_text(f"{100 * result['accuracy'][-1][0]:.1f}")
    expect(page.get_by_test_id("stDataFrame")).to_contain_text("features.")


def test_each_of_the_papers_strategies_trains_through_a_reload(page):
    page.goto("/")
    for count, title in enumerate(["Naive", "Cumulative", "EWC", "Replay", "GEM"], 1):
        choose(page, "Strategy", title)
        page.get_by_text("Tasks and images").click()
        enter(page, "Task order", "1,2,3")
        page.get_by_text("Training", exact=True).click()
        enter(page, "Epochs", "3")
        click(page, "Start")
        expect(page.get_by_role("combobox", name="Run")).to_have_value(re.compile(f"^{title.lower()} "))
        expect(chart(page, "heatmap")).to_be_visible()
        page.reload()
        expect(page.get_by_text("Finished 3 of 3 tasks")).to_be_visible()
        assert len(list_runs()) == count and list_runs()[0].config.strategy == title.lower()


def test_stop_resume_and_bad_settings(page, quick, tmp_path):
    api.submit(**quick | {"device": "auto", "epochs": 10_000, "eval_every": 0})
    page.goto("/")
    expect(chart(page, "heatmap")).to_be_visible()
    click(page, "Stop")
    click(page, "Resume")
    expect(page.get_by_text("Learning task1")).to_be_visible()
    click(page, "Stop")
    expect(page.get_by_text("Stopped with 0 of 3 tasks")).to_be_visible()
    choose(page, "Data", "A folder or zip")
    enter(page, "Path", NASTY)
    click(page, "Start")
    expect(page.get_by_text("There is no dataset at")).to_contain_text("**b**")
    (tmp_path / "empty").mkdir()
    enter(page, "Path", str(tmp_path / "empty"))
    click(page, "Start")
    expect(page.get_by_text("Failed: empty has neither parquet files nor folders")).to_be_visible()


def test_scoring_one_image_many_and_a_bad_one(page, run):
    pixels = pictures("striped", 3, 0)
    files = [{"name": f"={n}.png", "mimeType": "image/png", "buffer": encode(x)} for n, x in enumerate(pixels)]
    page.goto("/score")
    upload = page.locator("input[type=file]")
    upload.set_input_files(files[0])
    expect(page.get_by_test_id("stMetricValue")).to_have_text(f"{api.score(run, pixels[0])[0].p_fake:.1%}")
    expect(page.get_by_text("What the model saw: 32×32")).to_be_visible()
    expect(chart(page, "over-tasks")).to_be_visible()
    upload.set_input_files([*files[1:], {"name": "notes.png", "mimeType": "image/png", "buffer": b"?"}])
    expect(page.get_by_text("1 unreadable")).to_be_visible()
    with page.expect_download() as download:
        click(page, "CSV")
    lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert lines[1].startswith("'=0.png,") and "notes.png is not a JPEG" in lines[4]
    click(page, "Score a test image")
    expect(page.get_by_text(re.compile("test image of task"))).to_be_visible()


def test_compare_names_links_and_deletes_beside_a_damaged_run(page, stored_runs, quick):
    first, second, broken = (stored_runs(**quick, seed=seed) for seed in (123, 1, 5))
    broken.log.write_text("?\n")
    page.goto(f"/compare?runs={first.id}")
    click(page, "Name and notes")
    page.get_by_label("Name", exact=True).fill(NASTY)
    click(page, "Save")
    expect(chart(page, "overlay-" + api.result(first)["data"]["fingerprint"])).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto(f"/compare?runs={first.id},{second.id}")
    expect(page.locator(".legendtext", has_text="<img src=x")).to_be_visible()
    expect(page.get_by_text("Settings that differ")).to_be_visible()
    click(page, "Delete")
    assert len(list_runs()) == 3
    click(page, "Delete for good")
    expect(page.get_by_text("Tick runs to overlay")).to_be_visible()
    assert list_runs() == [broken]
    page.goto("/")
    expect(page.get_by_text("damaged at line 1")).to_be_visible()


def test_the_tour_the_recorded_sweeps_and_a_live_one(page, tiny):
    page.goto("/tour")
    for words in ("catastrophic forgetting", "Fisher information", "EWC ties", "Replay keeps"):
        click(page, "Next")
        expect(page.get_by_text(words)).to_be_visible()
    page.get_by_role("link", name="Turn the dials").click()
    expect(page.get_by_text("Recorded, not run here")).to_be_visible()
    before = chart(page, "heatmap").text_content()
    page.get_by_role("slider").press("End")
    expect(chart(page, "heatmap")).not_to_have_text(before)
    choose(page, "Data", "A folder or zip")
    enter(page, "Path", str(tiny))
    enter(page, "Values", "0, 1e9")
    enter(page, "Seeds", "1")
    click(page, "Start sweep")
    expect(page.get_by_text("Not the paper's data")).to_be_visible()
    expect(chart(page, "plane")).to_contain_text("cumulative")
    expect(page.get_by_role("button", name="Stop all")).to_have_count(0)
    assert [result["status"] for result in api.runs()] == ["finished"] * 4
    page.get_by_role("link", name="Why EWC fails").click()
    expect(chart(page, "overlap")).to_contain_text("100")
    page.get_by_role("link", name="Paper").click()
    expect(chart(page, "published")).to_contain_text("67.85")


def test_an_uploaded_zip_is_shown_checked_and_played(page, tmp_path):
    with zipfile.ZipFile(tmp_path / "mine.zip", "w") as archive:
        archive.writestr("real/broken.png", b"?")
        for kind, form in (("real", "JPEG"), ("fake", "PNG")):
            for number, pixels in enumerate(pictures("real", 10, len(form))):
                archive.writestr(f"{kind}/{number}.{form}", encode(pixels, form))
    page.goto("/data")
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.zip")
    expect(page.get_by_text("Files left out: 1")).to_be_visible()
    page.get_by_text("Health", exact=True).click()
    expect(page.get_by_text("the classes differ in format")).to_be_visible()
    page.get_by_text("Can you tell?").click()
    click(page, "Fake")
    expect(page.get_by_test_id("stMetricValue")).to_contain_text("of 1")
    page.get_by_text("Spectra").click()
    expect(chart(page, "fakes-minus-reals")).to_be_visible()


def test_a_benchmark_is_built_from_photos_through_a_reload(page, tmp_path, home):
    (tmp_path / "my photos").mkdir()
    for number, pixels in enumerate(pictures("real", 10, 0, 128)):
        (tmp_path / "my photos" / f"{number}.png").write_bytes(encode(pixels))
    page.goto("/data")
    page.get_by_text("Build", exact=True).click()
    page.get_by_label("Folder of real images").fill(f'"{tmp_path / "my photos"}"')
    page.get_by_label("Reals, and fakes, a task", exact=True).fill("10")
    page.get_by_label("Seconds of training a generator", exact=True).fill("2")
    page.get_by_test_id("stFormSubmitButton").get_by_role("button").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.reload()
    page.get_by_text("Build", exact=True).click()
    expect(page.get_by_test_id("stImageCaption").first).to_have_text("vae")
    click(page, "Stop")
    expect(page.get_by_text("Finished generators' tasks were written")).to_be_visible()
    assert api.check_data(home / "benchmarks" / "my-benchmark")["tasks"][0]["train fake"] == 8
