import io
import shutil
import zipfile

import pytest

from clofai_core import api
from clofai_core.data.writing import claiming
from clofai_core.errors import ClofaiError
from tests.data.photos import write_photos

PATH = "A folder or zip…"


def test_an_append_is_selected_and_keeps_the_size(tab, tiny, tmp_path):
    page = tab("data", data=str(tiny), view="Append", image_size="64")
    page.set("New task from", PATH)
    page.set("Folder or zip of the new task", str(tmp_path / "Flux"))
    page.click("Append")
    assert "There is no dataset at" in page.said("error") and not api.kept_data()
    page.set("Folder or zip of the new task", f'"{write_photos(tmp_path / "Imagen")}"')
    page.click("Append")
    assert "Added Imagen. tiny-longer holds task1, task2, task3, Imagen." in page.said("success")
    assert page.widget("Data").value == str(api.place_for_data("tiny-longer"))
    assert "64×64" in page.said("caption") and api.check_data("tiny-longer")["name"] == "tiny-longer"


def test_a_number_that_is_not_valid_builds_nothing(tab, tmp_path):
    page = tab("data", view="Build", reals=str(write_photos(tmp_path / "photos")), per_class="0")
    page.click("Build")
    assert "per_class must be" in page.said("error") and not api.kept_data()


def test_an_upload_never_replaces_another_and_junk_is_not_kept(tmp_path, home):
    shutil.make_archive(tmp_path / "a", "zip", write_photos(tmp_path / "photos"))
    with (tmp_path / "a.zip").open("rb") as file:
        assert [api.upload_data(file, "../Mine.ZIP").name for _ in range(2)] == ["Mine.zip", "Mine-2.zip"]
    with zipfile.ZipFile(notes := io.BytesIO(), "w") as archive:
        archive.writestr("notes.txt", "?")
    for content, cause in ((notes, "neither images nor parquet"), (io.BytesIO(b"?"), "whole zip")):
        with pytest.raises(ClofaiError, match=cause):
            api.upload_data(content, "notes.zip")
    assert len(list((home / "benchmarks").iterdir())) == 2 and api.open_data("Mine").name == "Mine"


def test_deleting_takes_the_whole_name_of_a_kept_benchmark(tiny, tmp_path, home):
    kept = shutil.copytree(tiny, api.place_for_data("precious"))
    api.place_for_data("link").symlink_to(theirs := shutil.copytree(tiny, tmp_path / "theirs"))
    api.open_data("precious")
    for name in ("prec", "PRECIOUS", "", "..", str(theirs)):
        with pytest.raises(ClofaiError, match="keeps no benchmark"):
            api.delete_data(name)
    with claiming(kept), pytest.raises(ClofaiError, match="in use"):
        api.delete_data("precious")
    api.delete_data("precious")
    api.delete_data("link")
    assert not [*home.glob("benchmarks/*"), *home.glob("decoded/*")] and len(api.open_data(theirs).tasks) == 3
