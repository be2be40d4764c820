"""A setting, declared once. Widgets, CLI help, validation and the docs' tables all come from here."""

import math
from dataclasses import dataclass
from numbers import Integral

from clofai_core.errors import ClofaiError

Value = bool | int | float | str
_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Setting:
    key: str
    default: Value  # its type is the setting's type
    label: str
    help: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    dial: tuple[float, ...] = ()  # values worth sweeping, where the setting trades keeping against learning

    @property
    def allowed(self) -> str:
        if isinstance(self.default, bool):
            return "true or false"
        if isinstance(self.default, str):
            return " or ".join(self.choices) or "text"
        kind = "a whole number" if isinstance(self.default, int) else "a number"
        if self.high == math.inf:
            return f"{kind}, {self.low:g} or more"
        return f"{kind} from {self.low:g} to {self.high:.10g}"

    def parse(self, given: object) -> Value:
        """The value of this setting's type that `given` stands for, typed by a user or passed from Python."""
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        refusal = ClofaiError(f"{self.key} must be {self.allowed}, not {text!r}.")
        if isinstance(self.default, bool):
            if text.strip().casefold() not in _TRUTH:
                raise refusal
            return _TRUTH[text.strip().casefold()]
        if isinstance(self.default, str):
            if self.choices and (text := text.strip().casefold()) not in self.choices:
                raise refusal
            return text
        try:
            number = int(given) if isinstance(given, Integral) else float(text)
        except ValueError:
            raise refusal from None
        whole = isinstance(self.default, int)
        if not self.low <= number <= self.high or number == math.inf or (whole and number % 1):
            raise refusal
        return int(number) if whole else float(number)
