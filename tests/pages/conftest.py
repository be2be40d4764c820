import re
from functools import partialmethod
from pathlib import Path

import pytest
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from clofai_core.jobs import queue
from tests.waiting import until


class Tab:
    """The dashboard without a browser."""

    def __init__(self, page, **address):
        self.app = AppTest.from_file(str(Path(__file__).parents[2] / "app.py"), default_timeout=60)
        self.go(page, **address)

    def go(self, page, **address):
        self.app.switch_page(f"pages/{page}.py")
        self.app.query_params = address
        self.draw()

    def draw(self):
        """Until the page's work has ended."""
        self.app.run()
        while "work" in self.app.session_state and self.app.get("button") and self._stop_buttons():
            until(lambda: not any(job.busy() for job in self.app.session_state["work"].values()))
            self.app.run()
        assert not self.app.exception

    def _stop_buttons(self):
        return {button.key for button in self.app.button} & {f"stop-{name}" for name in self.app.session_state["work"]}

    def widget(self, label):
        kinds = (self.app.text_input, self.app.selectbox, self.app.button, self.app.checkbox, self.app.toggle)
        return next(widget for kind in kinds for widget in kind if widget.label == label)

    def set(self, label, value):
        self.widget(label).set_value(value)
        self.draw()

    def click(self, label):
        self.set(label, True)

    def said(self, kind):
        """The text of all elements of a kind, such as `error`, without Markdown's escapes."""
        return re.sub(r"\\(.)|\u2060", r"\1", "\n".join(element.value for element in getattr(self.app, kind)))


@pytest.fixture
def tab(monkeypatch):
    """Opens one. No worker is started, so runs stay queued."""
    monkeypatch.setattr(queue, "ensure_worker", lambda device: None)
    # To AppTest every drawing is a server's first visit, which the pages answer with a rerun that drops the click.
    monkeypatch.setattr(PagesManager, "__init__", partialmethod(PagesManager.__init__, disable_pages_directory=True))
    return Tab
