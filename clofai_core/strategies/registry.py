"""Finds the strategies: the files here, and those in the `strategies` folder of the home.

Pages and `--help` must not wait for torch and Avalanche, so a file's `STRATEGY = Declaration(...)` statement
is evaluated on its own, and the rest of the file is imported only to train.
"""

import ast
import importlib
import runpy
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from clofai_core.errors import ClofaiError
from clofai_core.home import home
from clofai_core.strategies import declaration
from clofai_core.strategies.declaration import Declaration

if TYPE_CHECKING:
    from clofai_core.strategies.base import Strategy

BUILT_IN = Path(__file__).parent
PAPER_STRATEGIES = ("naive", "cumulative", "ewc", "replay", "gem")


def strategies() -> dict[str, Declaration]:
    """Every strategy by name, the paper's five first."""
    files = sorted((home() / "strategies").glob("*.py"))
    added = {file.stem: _declared(file, file.stat().st_mtime_ns) for file in files}
    return _built_in() | {name: it for name, it in added.items() if it and name not in _built_in()}


def declaration_of(name: str) -> Declaration:
    found = _built_in().get(name) or strategies().get(name)
    if found is None:
        raise ClofaiError(f"There is no strategy {name!r}; choose from {', '.join(strategies())}.")
    return found


def strategy_class(name: str) -> type["Strategy"]:
    from clofai_core.strategies.base import Strategy

    module = f"{__package__}.{name}"
    if name in _built_in():
        members = vars(importlib.import_module(module))
    else:
        members = runpy.run_path(str(home() / "strategies" / f"{name}.py"), run_name=module)
    for member in members.values():
        if isinstance(member, type) and issubclass(member, Strategy) and member.__module__ == module:
            return member
    raise ClofaiError(f"{name}.py defines no subclass of Strategy.")


@cache
def _built_in() -> dict[str, Declaration]:
    names = dict.fromkeys([*PAPER_STRATEGIES, *sorted(file.stem for file in BUILT_IN.glob("*.py"))])
    return {name: found for name in names if (found := _declared(BUILT_IN / f"{name}.py", 0))}


@cache
def _declared(file: Path, modified: int) -> Declaration | None:
    try:
        for statement in ast.parse(file.read_bytes()).body:
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "STRATEGY":
                code = compile(ast.Expression(statement.value), file, "eval")
                return eval(code, dict(vars(declaration)))
    except (SyntaxError, NameError, TypeError) as error:
        raise ClofaiError(f"The declaration in {file} cannot be read: {error}.") from error
    return None
