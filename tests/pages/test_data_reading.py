from tests.data.test_layouts import tree, write


def test_the_page_asks_which_label_is_fake_and_takes_corrections(tab, tmp_path):
    folder = write(tmp_path / "set", tree("{task}/{split}/{kind}", "test", "01", ["adm", "ldm"]) | {"logo.png": b"?"})
    page = tab("data", data=str(folder))
    assert "Which are the fakes?" in page.said("subheader") and not page.app.dataframe
    page.click("0 is fake")
    assert "Task: folder level 1." in page.said("markdown") and "(real: 1; fake: 0)" in page.said("markdown")
    assert "logo.png" in page.app.dataframe[0].value.to_string()
    page.set("Task", "none")
    assert page.widget("Layout").value == "task=none; fake=0" and "all images are one task" in page.said("markdown")
    page.set("Layout", "fake=7")
    assert "'7', which is not among the folders" in page.said("error")
