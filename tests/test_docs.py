"""The manual's examples run, and its links and tables are current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from clofai_core import api
from clofai_core.cli import main
from clofai_core.data.images import encode
from tests.synthetic import pictures

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / "cli.md").read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def beside_a_photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photo.png").write_bytes(encode(pictures("real", 1, 0)[0]))


def test_the_commands_run(beside_a_photo):
    for line in "".join(blocks("sh")).splitlines():
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line)[1:])
        assert ended.value.code == 0, line


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.split()[1])
def test_the_python_runs(beside_a_photo, code):
    exec(code, {})
    assert {result["status"] for result in api.runs()} == {"finished"}


def test_one_file_adds_a_strategy_everywhere(home, quick, run, capsys):
    example = DOCS / "examples" / "l2.py"
    assert len(example.read_text(encoding="utf-8").splitlines()) < 40
    (home / "strategies").mkdir()
    shutil.copy(example, home / "strategies")
    stiff = api.export(api.train(**quick, strategy="l2")["run"], "model")
    slack = api.export(api.train(**quick, strategy="l2", l2_lambda=0)["run"], "model")
    assert slack == api.export(run, "model") != stiff
    with pytest.raises(SystemExit):
        main(["settings"])
    assert "l2_lambda" in capsys.readouterr().out
    script = "from widgets import settings_form, state; state.enter('Train'); settings_form.settings_form()"
    form = AppTest.from_string(script, default_timeout=30).run()
    form.selectbox(key="Train-strategy").set_value("l2").run()
    assert form.text_input(key="Train-l2_lambda").value == "1"


def test_the_settings_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_settings_doc.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
