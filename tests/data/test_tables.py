"""Labels in a table beside the image files."""

import json

import pandas as pd
import pytest

from clofai_core.data.files import File, list_files
from clofai_core.data.reading import read_listing, survey
from clofai_core.errors import ClofaiError
from tests.data.test_forms import files, tally
from tests.data.test_layouts import tree, write

IMAGES = [File(("train_data", f"{name}{n}.png"), 1, 0, None) for name in ("café", "00") for n in range(5)]
ROWS = [(image.parts[1], ("real", "fake")[n % 2]) for n, image in enumerate(IMAGES)]


def table(name, content):
    file = File.in_memory(name, content.encode() if isinstance(content, str) else content)
    return File(tuple(name.split("/")), file.size, 0, file.open)


def text(header="file_name,label", row="train_data/{},{}", rows=ROWS):
    return "\n".join([*filter(None, [header]), *(row.format(*cells) for cells in rows)])


def coded(real, fake):
    return [(name, fake if label == "fake" else real) for name, label in ROWS]


SAVED = {
    "plain": text(),
    "Excel's CSV UTF-8": ("\ufeff" + text().replace("\n", "\r\n")).encode(),
    "Excel's CSV, in Europe": text("sep=;\nFile Name;Label", "train_data\\{};{}").encode("cp1252"),
    "Excel's Unicode text": text("file_name\tlabel", "{}\t{}").encode("utf-16"),
    "a title, and empty rows": text("My labels,\n,\nfile_name,label") + "\n,\n\n",
    "no header": text(""),
    "pandas' index": text(",file_name,label", "3,train_data/{},{}"),
    "another computer's paths": text(row='"C:\\Users\\me\\Set\\TRAIN_DATA\\{}", {} '),
    "names without endings or zeros": text("id,label", "{},{}", [(n[:-4].lstrip("0") or "0", y) for n, y in ROWS]),
    "named twice": text("path,label,label_str", "{},{},{}", [(n, int(y == "real"), y) for n, y in ROWS]),
    "a column called is_real": text("image,is_real", rows=coded("TRUE", "FALSE")),
    "a column called ai_generated": text("image,ai_generated", rows=coded("0.0", "1.0")),
}  # fmt: skip


@pytest.mark.parametrize("way", SAVED)
def test_however_a_table_is_saved(way):
    records = read_listing([*IMAGES, table("labels.csv", SAVED[way])], "set").records
    assert [(record.file.parts[1], ("real", "fake")[record.label]) for record in records] == ROWS


def test_a_list_of_paths_and_labels():
    listed = table("train.txt", text("", "{} {}", coded(0, 1)))
    assert [record.label for record in read_listing([*IMAGES, listed], "set", "fake=1").records] == [0, 1] * 5


def test_a_kaggle_competition():
    extra = [table("test.csv", "id\ntest_data/0.png"), table("sample_submission.csv", "id,label\ntest_data/0.png,0")]
    source = [*IMAGES, *files("test_data", 1), *extra, table("train.csv", text(rows=[*coded(0, 1), ("gone.png", 1)]))]
    with pytest.raises(ClofaiError, match=r'column label are 0, 1, so which one is fake.*--layout "fake=1"'):
        read_listing(source, "set")
    listing = read_listing(source, "set", "fake=0")
    assert [record.label for record in listing.records] == [1, 0] * 5
    assert listing.skipped == [
        "train_data/gone.png, which train.csv lists, is not there.",
        "test_data/0.png is in no row of the labels.",
    ]


def test_each_split_has_its_own_metadata_and_its_own_files():
    rows = [{"file_name": f"{n}.png", "label": ("real", "fake")[n % 2]} for n in range(6)]
    tables = [
        table("train/metadata.jsonl", "\n".join(map(json.dumps, rows))),
        table("test/metadata.parquet", pd.DataFrame(rows).to_parquet()),
    ]
    listing = read_listing([*files("train", 6), *files("test", 4), *tables], "set")
    assert tally(listing) == {"set": "5+5 test 2+2"} and len(listing.skipped) == 2


def test_a_table_for_each_generator_as_in_artifact():
    def metadata(folder, target):
        return table(
            f"{folder}/metadata.csv", text("image_path,target", "img/{}.png,{}", [(n, target) for n in range(5)])
        )

    source = [*files("afhq,big_gan,glide/img"), metadata("afhq", 0), metadata("big_gan", 2), metadata("glide", 6)]
    assert tally(read_listing(source, "set", "real=0")) == {"big_gan": "5+5", "glide": "5+5"}


def test_columns_give_task_and_split_and_can_be_named():
    rows = [(f"{n}.png", ("real", "adm", "ldm")[n % 3], ("train", "test")[n > 5], "ab"[n % 2]) for n in range(12)]
    source = [*files("images", 12), table("all.csv", text("photo,kind,split,batch", "{},{},{},{}", rows))]
    assert tally(read_listing(source, "set")) == dict.fromkeys(("adm", "ldm"), "4+4 test 2+2")
    assert tally(read_listing(source, "set", "task=batch; class=Kind")) == dict.fromkeys("ab", "2+4 test 1+2")
    with pytest.raises(ClofaiError, match="'who', but the columns are batch, kind, split"):
        read_listing(source, "set", "task=who")


def test_an_image_with_two_labels_is_refused():
    with pytest.raises(ClofaiError, match=r"café0\.png is listed twice with different labels"):
        read_listing([*IMAGES, table("labels.csv", text(rows=[*ROWS, ("café0.png", "fake")]))], "set")


def test_the_user_is_shown_samples_of_each_label(tmp_path):
    contents = tree("{split}-{kind}", "x", "ab", ["only"])
    contents["labels.csv"] = text(row="{},{}", rows=[(name, int("-b/" in name)) for name in contents]).encode()
    found = survey(list_files(write(tmp_path / "set", contents) / "labels.csv"), "set")
    assert {label: len(images) for label, images in found.unsettled.items()} == {"0": 8, "1": 8}
    assert found.choices == {"label": ["0", "1"]} and "which one is fake" in found.refusal
