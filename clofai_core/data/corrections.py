"""What a user says about how a source is to be read: the `layout` setting, such as `task=1; class=3; fake=ai`."""

import re
from dataclasses import dataclass, fields

from clofai_core.errors import ClofaiError
from clofai_core.settings import parse_list, unquoted

FORMAT_1 = "format-1"  # the layout of runs in the first stored format, which keep the reading that they had
NONE = "none"
LAYOUT_HELP = (
    "Corrects how the data is read, such as 'fake=1', 'task=1; split=2; class=3' (folder levels) "
    "or 'image=img; class=labels; task=none' (columns)."
)


@dataclass(frozen=True)
class Corrections:
    """Each of the first three is a folder level counted from 1, or a column. What is empty is worked out."""

    task: str = ""  # or none
    split: str = ""  # or none
    label: str = ""  # typed as class
    image: str = ""  # a column
    table: tuple[str, ...] = ()  # the files of labels to use
    fake: tuple[str, ...] = ()  # folder names or values
    real: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()  # folders, files or tasks to leave out

    def __str__(self) -> str:
        given = {"class" if f.name == "label" else f.name: getattr(self, f.name) for f in fields(self)}
        return "; ".join(f"{key}={v if isinstance(v, str) else ','.join(v)}" for key, v in given.items() if v)

    @property
    def names_columns(self) -> bool:
        places = (self.task, self.split, self.label)
        return bool(self.table or self.image) or any(p not in ("", NONE) and not p.isdecimal() for p in places)


def parse_layout(layout: str) -> Corrections:
    kinds = {"class" if f.name == "label" else f.name: f for f in fields(Corrections)}
    given: dict = {}
    text = unquoted(layout).strip(" ;,")
    for pair in re.split(r"[;,\s]+(?=\w+\s*=)", text) if text else []:
        key, _, value = (part.strip() for part in pair.partition("="))
        field = kinds.get("class" if key.casefold() == "label" else key.casefold())
        if not (field and parse_list(value)):
            raise ClofaiError(
                f"layout takes KEY=VALUE pairs, such as fake=1, not {pair!r}; its keys are {', '.join(kinds)}."
            )
        if field.default == ():
            given[field.name] = (*given.get(field.name, ()), *parse_list(value))
        elif field.name in given:
            raise ClofaiError(f"layout gives {key} twice.")
        else:
            given[field.name] = NONE if unquoted(value).casefold() == NONE else unquoted(value)
    return Corrections(**given)


def advice(pairs: str) -> str:
    """How to give a correction, for the end of a message that a page, a terminal or a script may show."""
    return f'set layout to "{pairs}" (--layout "{pairs}")'
