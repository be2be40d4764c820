"""What a build can be asked for, and its limits. The command and the page take their defaults from here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clofai_core.data import MAX_SIZE
from clofai_core.errors import ClofaiError
from clofai_core.generators.registry import FAMILIES, check_generator
from clofai_core.settings import Setting, match_name, parse_list

MIN_SIZE = 32
MIN_PER_CLASS = 5  # the fewest that split 80/20


@dataclass(frozen=True)
class Request:
    generators: Sequence[str] = tuple(FAMILIES)[:5]  # the paper's five
    per_class: int = 800
    seconds: float = 120.0  # of training for each generator
    size: int = 32
    crops: bool = False
    seed: int = 0
    device: str = "auto"
    layout: str = ""  # how to read a benchmark made elsewhere, if tasks are added to one

    @classmethod
    def parse(cls, **given: Any) -> "Request":
        """From values as they were typed, or as Python has them."""
        values = dict(given)
        for key in NUMBERS.keys() & given:
            values[key] = NUMBERS[key].parse(given[key]) if isinstance(given[key], str) else given[key]
        if "generators" in given:
            names = parse_list(given["generators"]) if isinstance(given["generators"], str) else given["generators"]
            values["generators"] = [match_name(name, FAMILIES) or name for name in names]
        return cls(**values)

    def __post_init__(self) -> None:
        if not self.generators:
            raise ClofaiError(f"Name at least one generator: {', '.join(FAMILIES)} or a diffusers pipeline.")
        for name in self.generators:
            check_generator(name)
        if self.per_class < MIN_PER_CLASS:
            raise ClofaiError(f"A task needs at least {MIN_PER_CLASS} images per class, not {self.per_class}.")
        if not 0 < self.seconds < math.inf:
            raise ClofaiError(f"The time for each generator must be a positive number of seconds, not {self.seconds}.")
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise ClofaiError(f"The image size must be from {MIN_SIZE} to {MAX_SIZE}, not {self.size}.")
        if self.seed < 0:
            raise ClofaiError(f"The seed must be 0 or more, not {self.seed}.")


NUMBERS = {
    setting.key: setting
    for setting in (
        Setting("per_class", Request.per_class, "Reals, and fakes, a task", "They are split 80/20.", MIN_PER_CLASS),
        Setting("seconds", Request.seconds, "Seconds of training a generator", "Sampling comes on top."),
        Setting("size", Request.size, "Side in pixels", "Added tasks take the benchmark's size.", MIN_SIZE, MAX_SIZE),
        Setting("seed", Request.seed, "Seed", "Fixes the reals and the initial weights."),
    )
}
