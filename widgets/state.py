"""What the user has chosen on a page. Widgets show it, the address mirrors it, and actions read it.

A page's choices are one mapping from names to text, kept in the session. The address is read only when the user came
by it: a link, a reload, Back or Forward. At other times the browser may send one that lags behind a widget.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

if TYPE_CHECKING:
    import pandas as pd

Option = TypeVar("Option")


def enter(page: str) -> None:
    """Begin a page. Reached from the menu, it is as it was left."""
    session = st.session_state
    arrived, session["page"] = session.get("page") != page, page
    by_address = _by_history() or (arrived and bool(st.query_params))
    if by_address:
        session[f"choices:{page}"] = st.query_params.to_dict()
    session["by-address"] = by_address
    if arrived or by_address:
        session["to-follow"] = {} if by_address else dict(_latest())
    settle({})


def chosen(name: str, default: str = "") -> str:
    return _choices().get(name, default)


def choose(changes: Mapping[str, object] | None = None, /, **more: object) -> None:
    """Change choices, as one step of the browser's history; None resets one. Call it before their widgets are drawn."""
    changes = {**(changes or {}), **more}
    _latest().update({name: None if value is None else str(value) for name, value in changes.items()})
    for name in changes:
        st.session_state["to-follow"].pop(name, None)
    settle(changes)


def settle(changes: Mapping[str, object]) -> None:
    """As `choose`, for what the page and not the user decides, which no other page takes up."""
    choices = _choices()
    for name, value in changes.items():
        if value is None:
            choices.pop(name, None)
        else:
            choices[name] = str(value)
    if st.query_params.to_dict() != choices:
        st.query_params.from_dict(choices)


def follow(name: str, fits: Callable[[str], bool] = bool) -> None:
    """On a page reached from the menu, take up what the user last chose under this name anywhere, if it fits here."""
    waiting = st.session_state["to-follow"]
    if st.session_state["by-address"]:
        _latest()[name] = _choices().get(name)
    if name in waiting and ((carried := waiting.pop(name)) is None or fits(carried)):
        settle({name: carried})


def bind(name: str, value: object, changed: Callable[[Any], None], look: object = None) -> dict[str, Any]:
    """The arguments that make any widget show `value`, and call `changed` with what the user makes of it.

    `look` is whatever else the browser knows the value by, such as its label.
    """
    session = st.session_state
    key = f"{session['page']}-{name}"
    # Only where it differs, since sending a value would wipe out what is being typed.
    if key not in session or session[key] != value or session.get(f"look:{key}") != look:
        session[key], session[f"look:{key}"] = value, look
    return {"key": key, "on_change": _unless_by_history(lambda: changed(session[key]))}


def select(
    label: str,
    name: str,
    options: Iterable[Option] | Mapping[Option, str],
    default: Option | None = None,
    *,
    widget: Callable[..., Any] | None = None,
    resets: Iterable[str] = (),
    **style: Any,
) -> Option:
    """One of `options`, which may map each to its title. A choice that is not on offer gives way to the default.

    `widget` is `st.selectbox`, or one like it. A change also resets the choices named in `resets`.
    """
    titles = dict(options) if isinstance(options, Mapping) else {option: str(option) for option in options}
    first = default if default is not None and default in titles else next(iter(titles))
    value = {str(option): option for option in titles}.get(chosen(name, str(first)))
    if value is None:
        value = first
        settle({name: None})
    bound = bind(name, value, lambda new: choose(dict.fromkeys(resets) | {name: new}), list(titles.values()))
    (widget or st.selectbox)(label, list(titles), format_func=lambda o: titles.get(o, str(o)), **bound, **style)
    return value


def tabs(label: str, name: str, options: Iterable[Option] | Mapping[Option, str], default: Any = None) -> Option:
    style: dict[str, Any] = {"required": True, "label_visibility": "collapsed"}
    return select(label, name, options, default, widget=st.segmented_control, **style)


def several(label: str, name: str, titles: Mapping[str, str], **style: Any) -> list[str]:
    """Any of the keys of `titles`, none of which may hold a comma."""
    value = [key for key in listed(name) if key in titles][: style.get("max_selections")]
    settle({name: ",".join(value) or None})
    bound = bind(name, value, lambda new: choose({name: ",".join(new) or None}), [titles[key] for key in value])
    st.multiselect(label, list(titles), format_func=lambda key: titles.get(key, key), **bound, **style)
    return value


def typed(label: str, name: str, default: str = "", **style: Any) -> str:
    """A text field, for numbers too.

    `st.number_input` keeps its last valid value while it shows an invalid one, so a button would act on a number that
    is not on screen.
    """
    value = chosen(name, default)
    st.text_input(label, **bind(name, value, lambda new: choose({name: None if new == default else new})), **style)
    return value


def switch(label: str, name: str, default: bool = False, **style: Any) -> bool:
    value = chosen(name, str(default)).casefold() == "true"
    st.toggle(label, **bind(name, value, lambda new: choose({name: None if new == default else new})), **style)
    return value


def ticked(table: "pd.DataFrame", name: str, **style: Any) -> list[str]:
    """A table whose rows can be ticked, known by its index. A row that leaves the table loses its tick."""
    ids = [str(label) for label in table.index]
    value = [label for label in listed(name) if label in ids]
    settle({name: ",".join(value) or None})
    rows = sorted(map(ids.index, value))
    session = st.session_state
    # The browser knows a tick by its row's position, and goes on sending ticks that the server has overruled.
    # So whenever the rows or the ticks change from this side, the table is a new widget.
    key, drawn = session.get(f"table:{name}", ("", None))
    if drawn != ids or key not in session or sorted(session[key]["selection"]["rows"]) != rows:
        key = f"{name}-{uuid4().hex}"
    session[f"table:{name}"] = key, ids

    def changed() -> None:
        choose({name: ",".join(ids[row] for row in session[key]["selection"]["rows"]) or None})

    default: Any = {"selection": {"rows": rows}}
    st.dataframe(table, key=key, on_select=_unless_by_history(changed), selection_default=default, **style)
    return value


def listed(name: str) -> list[str]:
    """The choice of `several` or `ticked`."""
    return list(dict.fromkeys(filter(None, chosen(name).split(","))))


def _by_history() -> bool:
    context = get_script_run_ctx()
    return bool(context and context.is_history_navigation)


def _unless_by_history(changed: Callable[[], None]) -> Callable[[], None]:
    """Back and Forward win over a change that comes with them, such as a field that was still being typed in."""
    return lambda: None if _by_history() else changed()


def _latest() -> dict[str, str | None]:
    return st.session_state.setdefault("latest-choices", {})


def _choices() -> dict[str, str]:
    return st.session_state.setdefault(f"choices:{st.session_state['page']}", {})
