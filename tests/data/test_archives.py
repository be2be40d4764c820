import io
import struct
import tarfile
import zipfile

import pytest

from clofai_core.data import files
from clofai_core.data.sources import load_benchmark
from clofai_core.errors import ClofaiError
from tests.data.test_layouts import LAYOUTS, TASKS, tree, write, zipped

CONTENTS = tree(*LAYOUTS["clean"])


def tarred(path, contents, mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        for name, content in contents.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def test_archives_read_as_the_folder_does(tmp_path):
    (shipped := tmp_path / "shipped").mkdir()
    parts = [{name: it for name, it in CONTENTS.items() if name.startswith(f"{task}/")} for task in TASKS]
    zipped(shipped / "task1.zip", parts[0])
    zipped(shipped / "task2.zip", {name.partition("/")[2]: it for name, it in parts[1].items()})
    tarred(shipped / "task10.tar.xz", parts[2], "w:xz")
    nested = zipped(tmp_path / "nested.zip", {path.name: path.read_bytes() for path in shipped.iterdir()})
    escaping = tarred(tmp_path / "set.tgz", {f"../{name}": it for name, it in CONTENTS.items()})
    wanted = load_benchmark(write(tmp_path / "plain", CONTENTS))
    for source in (shipped, nested, escaping):
        benchmark = load_benchmark(source)
        assert benchmark.fingerprint == wanted.fingerprint and [task.name for task in benchmark.tasks] == list(TASKS)
    assert not (tmp_path / "task1").exists()
    zipped(tmp_path / "plain" / "copy.zip", CONTENTS)
    assert load_benchmark(tmp_path / "plain").skipped == ["copy.zip is an archive beside the data, and is not opened."]


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(("limit", "value"), [("MAX_ZIP_BYTES", 1000), ("MAX_FILES", 59), ("MAX_DEPTH", 2)])
def test_limits(tmp_path, monkeypatch, pack, limit, value):
    path = pack(tmp_path / ("set.zip" if pack is zipped else "set.tar"), CONTENTS)
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(ClofaiError, match="the limit of"):
        load_benchmark(path)


def test_a_zip_is_counted_before_it_is_listed_whatever_count_it_states(tmp_path, monkeypatch):
    content = bytearray(zipped(tmp_path / "set.zip", CONTENTS).read_bytes())
    struct.pack_into("<HH", content, len(content) - 14, 1, 1)
    monkeypatch.setattr(files, "MAX_FILES", 59)
    monkeypatch.setattr(zipfile, "ZipFile", None)
    with pytest.raises(ClofaiError, match="more than the limit of 59 files"):
        files.list_zip(io.BytesIO(content), "set.zip")


def test_what_is_not_read_gets_one_message(tmp_path):
    whole = zipped(tmp_path / "whole.zip", {"real/0.png": b"x"}).read_bytes()
    method = whole.index(b"PK\1\2") + 10
    for name, content, cause in [
        ("a.zip", whole[:method] + b"\x09" + whole[method + 1 :], "Deflate64.*unpack it yourself"),
        ("b.zip", whole[:-18] + b"\2" + whole[-17:], "last part of a split zip; join"),
        ("c.zip.001", whole, "split archive"),
        ("d/set.7z", b"7z", "set.7z.*unpack it yourself"),
        ("e.tar.gz", tarred(tmp_path / "whole.tgz", CONTENTS).read_bytes()[:9000], "not a whole archive"),
    ]:
        with pytest.raises(ClofaiError, match=cause):
            load_benchmark(write(tmp_path, {name: content}) / name.partition("/")[0])


def test_names_whose_encoding_a_zip_does_not_state(tmp_path):
    def load(encoding):
        stand_in = "Q" * len(name := "模型".encode(encoding))
        path = zipped(tmp_path / f"{encoding}.zip", tree(*LAYOUTS["clean"], [stand_in, "z"]))
        path.write_bytes(path.read_bytes().replace(stand_in.encode() + b"/", name + b"/"))
        return load_benchmark(path)

    assert [task.name for task in load("utf-8").tasks] == ["z", "模型"] and not load("utf-8").notes
    assert "may be garbled" in load("gbk").notes[0]
