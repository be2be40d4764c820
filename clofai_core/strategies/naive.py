"""Fine-tuning, with nothing done against forgetting."""

from clofai_core.strategies.base import Strategy
from clofai_core.strategies.declaration import Declaration

STRATEGY = Declaration(
    "Naive",
    "Fine-tunes on each new task and does nothing about the old ones. The lower landmark.",
    "Doherty, Lee and Gomes, 2025, arXiv:2501.11140",
)


class Naive(Strategy):
    pass
