"""What watches a run. Observers write down what they see, and never change what is learned."""

from collections.abc import Sequence
from typing import Any, Protocol

from clofai_core.detector.detector import Predictions


class Observer(Protocol):
    def after_stage(self, tests: Sequence[Predictions]) -> dict[str, Any]:
        """Given the detector's answers on each task's test images, its fields of the stage's event."""
