"""Fingerprints of a strategy's code, which tell whether a stored run came from the code that is there now."""

import ast
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from clofai_core.strategies.registry import BUILT_IN, added_files, added_folder, declaration_of, is_built_in


@dataclass(frozen=True)
class Code:
    """Covers the strategy's file, and what it imports from its own folder and from this package's."""

    added: str  # of the user's files; empty for a built-in strategy
    built_in: str


def code_of(name: str) -> Code:
    declaration_of(name)
    waiting = [BUILT_IN / f"{name}.py" if is_built_in(name) else added_files()[name]]
    sources: dict[Path, bytes] = {}
    while waiting:
        if (file := waiting.pop()) not in sources and file.is_file():
            sources[file] = _loaded(file) if file.parent == BUILT_IN else file.read_bytes()
            for module in _read(sources[file])[1]:
                if module.startswith(f"{__package__}."):
                    waiting.append(BUILT_IN / f"{module.removeprefix(f'{__package__}.')}.py")
                elif file.parent != BUILT_IN:
                    place = added_folder().joinpath(*module.split("."))
                    waiting += [place / "__init__.py", place.with_suffix(".py")]

    def joint(built_in: bool) -> str:
        parts = sorted(_read(source)[0] for file, source in sources.items() if (file.parent == BUILT_IN) == built_in)
        return hashlib.sha256("".join(parts).encode()).hexdigest()[:16] if parts else ""

    return Code(joint(built_in=False), joint(built_in=True))


@cache
def _loaded(file: Path) -> bytes:
    """A process imports a built-in file once, so a later edit is not what it runs."""
    return file.read_bytes()


@cache
def _read(source: bytes) -> tuple[str, tuple[str, ...]]:
    """A digest that comments, docstrings, layout and Python's version do not change, and the modules imported."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # training will name the fault
        return hashlib.sha256(source).hexdigest(), ()
    return hashlib.sha256(json.dumps(_plain(tree)).encode()).hexdigest(), tuple(_imports(tree))


def _plain(node: object) -> object:
    match node:
        case ast.AST():  # newer Pythons add fields, which are empty in older code
            return [type(node).__name__, {key: _plain(it) for key, it in ast.iter_fields(node) if it not in (None, [])}]
        case list():
            return [_plain(it) for it in node if not (isinstance(it, ast.Expr) and isinstance(it.value, ast.Constant))]
    return ascii(node)


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = ".".join(filter(None, [__package__ if node.level else "", node.module]))
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
