"""Writes converted arguments as JSON under the policy's names, and takes changes to that JSON back.

A serializer of the server's could hide a field, or show other than the handler gets. So one runs
only for an object that cannot be read in any other way.
"""

import copy
import dataclasses
import math
import numbers
import os
from collections import deque
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from datetime import datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import pydantic_core
from pydantic import BaseModel, RootModel

from .._native import dumps
from .nodes import Graph, Node

_SCALARS = (str, int, float, type(None))
_ARRAYS = (list, tuple, Set, deque)

_Member = tuple[str, Any, Any, Node, Any]
"""A member's name in the policy, its key or attribute, its value, its node, and what was sent."""


class _ReadItems(list[Any]):
    """Takes the place of an `Iterable`, which pydantic converts only as it is read."""

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop(0)


def _read_iterators(container: Any) -> None:
    """`container` is a list, a dict or an object's `__dict__`."""
    for key, value in enumerate(container) if isinstance(container, list) else container.items():
        if type(value).__name__ == "ValidatorIterator":
            container[key] = _ReadItems(value)


def to_json(value: Any, node: Node, sent: Any) -> bytes:
    """Raises `ValueError` for a NaN that the model has made of what was sent."""
    value = _unwrapped(value)
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return _beyond_json(value, sent)
    if isinstance(value, _SCALARS):
        return dumps(value)
    if isinstance(value, Decimal):
        return str(value).encode()
    if isinstance(value, numbers.Real):
        return dumps(int(value) if isinstance(value, numbers.Integral) else float(value))
    if isinstance(value, list | dict):
        _read_iterators(value)
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        _read_iterators(getattr(value, "__dict__", {}))
    if isinstance(value, _ARRAYS):
        if type(value) is list and all(type(item) in _SCALARS for item in value):
            with suppress(ValueError):
                return dumps(value)
        return b"[%b]" % b",".join(to_json(*each) for each in _items(value, node, sent))
    if (members := _members(value, node, sent)) is not None:
        return _object({name: to_json(*rest) for name, _, *rest in members})
    if isinstance(value, Iterator):
        raise ValueError("an iterator cannot be read without being used up")
    if (text := _time_text(value, sent)) is not None:
        return dumps(text)
    try:
        return pydantic_core.to_json(value)
    except ValueError:
        return _foreign_object(value, node, sent)


def _object(texts: Mapping[str, bytes]) -> bytes:
    return b"{%b}" % b",".join(b"%b:%b" % (dumps(name), text) for name, text in texts.items())


def _beyond_json(value: float | Decimal, sent: Any) -> bytes:
    """An infinity is past any bound. A NaN that was not sent is a default for "none"."""
    if not Decimal(value).is_nan():
        return b"1e999" if value > 0 else b"-1e999"
    if sent is None:
        return b"null"
    raise ValueError("no bound applies to NaN")


def _time_text(value: Any, sent: Any) -> str | None:
    """Where pydantic's own text would say more than was sent, or count in years."""
    if isinstance(value, timedelta) and abs(value).days >= 365:
        size, sign = abs(value), "-" if value.days < 0 else ""
        return f"{sign}P{size.days}DT{size.seconds}.{size.microseconds:06}S"
    if isinstance(value, datetime | time) and isinstance(sent, str):
        whole = value.isoformat()
        # "17:00" for 17:00:00, or a date for its midnight.
        if whole in (f"{sent}:00", f"{sent}T00:00:00"):
            return sent
    return None


def _foreign_object(value: Any, node: Node, sent: Any) -> bytes:
    """An object of the application's class. If it shows nothing, what was sent stands in."""
    if isinstance(value, os.PathLike):
        return dumps(os.fsdecode(value))
    held = _attributes(value)
    if isinstance(sent, dict):
        shown = {name: held.get(name, held.get(f"_{name}", was)) for name, was in sent.items()}
        return _object({name: to_json(shown[name], node.values, sent[name]) for name in sent})
    forms = [*held.values()] if len(held) == 1 else []
    for serializer in {id(each.serializer): each.serializer for each in node.branches}.values():
        with suppress(Exception):
            forms[:0] = [serializer(value)] if serializer else []
    form = next((form for form in map(_unwrapped, forms) if _is_like(form, sent)), sent)
    return dumps(form) if form is sent else to_json(form, node, sent)


def _attributes(value: Any) -> dict[str, Any]:
    slots = [getattr(kind, "__slots__", ()) for kind in type(value).__mro__]
    names = [name for each in slots for name in ([each] if isinstance(each, str) else each)]
    held = {
        name: getattr(value, name) for name in names if name[:2] != "__" and hasattr(value, name)
    }
    return held | dict(getattr(value, "__dict__", {}))


def _is_like(form: Any, sent: Any) -> bool:
    """Whether `form` is a scalar that can stand where `sent` stood, or where nothing was sent."""
    if isinstance(form, str):
        return sent is None or isinstance(sent, str)
    is_number = isinstance(form, int | float | Decimal)
    return is_number and (sent is None or isinstance(sent, int | float) or _spells_number(sent))


def _spells_number(sent: Any) -> bool:
    with suppress(TypeError, ValueError):
        return math.isfinite(float(sent))
    return False


def with_changes(value: Any, node: Node, before: Any, after: Any) -> Any:
    """`value`, in which each string that differs between two forms of its JSON is as in `after`.

    A container is copied, since it may be a default that other calls share.
    """
    if before == after:
        return value
    if isinstance(value, RootModel):
        return value.model_copy(update={"root": with_changes(value.root, node, before, after)})
    if isinstance(after, str):
        if isinstance(value, Enum):
            raise ValueError(f"the policy changes a value, but {type(value).__name__} is an enum")
        return after.encode() if isinstance(value, bytes) else type(value)(after)
    if isinstance(after, list):
        each = zip(_items(value, node, None), before, after, strict=True)
        items = [with_changes(item, place, old, new) for (item, place, _), old, new in each]
        return getattr(type(value), "_make", type(value))(items)
    members = _members(value, node, before)
    if members is None:
        raise ValueError(f"the policy changes a value inside a {type(value).__name__}")
    changes = {
        key: with_changes(member, place, before[name], after[name])
        for name, key, member, place, _ in members
        if name in before and name in after and before[name] != after[name]
    }
    if isinstance(value, BaseModel):
        return value.model_copy(update=changes)
    changed = copy.copy(value)
    for key, member in changes.items():
        if isinstance(changed, dict):
            changed[key] = member
        else:
            object.__setattr__(changed, key, member)
    return changed


def _unwrapped(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, RootModel):
        return _unwrapped(value.root)
    if isinstance(value, Enum):
        return _unwrapped(value.value)
    reveal = getattr(type(value), "get_secret_value", None)
    return _unwrapped(reveal(value)) if reveal else value


def _items(value: Any, node: Node, sent: Any) -> Iterator[tuple[Any, Node, Any]]:
    is_parallel = isinstance(sent, list) and len(sent) == len(value) and not isinstance(value, Set)
    for index, item in enumerate(value):
        place = node.item(index) if isinstance(value, tuple) else node.items
        yield item, place, sent[index] if is_parallel else None


def _members(value: Any, node: Node, sent: Any) -> list[_Member] | None:
    """None unless `value` is an object. A field that is None and was not sent counts as absent."""
    if isinstance(value, BaseModel):
        held = {**(value.model_extra or {}), **value.__dict__}
    elif dataclasses.is_dataclass(value):
        held = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    elif isinstance(value, Mapping):
        held = dict(value)
    else:
        return None
    if isinstance(value, Mapping):
        records = [each for each in node.records if issubclass(each.cls or dict, dict)]
    else:
        records = [each for each in node.records if isinstance(value, each.cls or ())]
        if not records and hasattr(value, "__pydantic_core_schema__"):
            records = Graph(value.__pydantic_core_schema__).root.records
    known = [[field for field in each.fields if field.attribute in held] for each in records]
    sent, members = sent if isinstance(sent, dict) else {}, list[_Member]()
    for attribute, name, aliases, _, place in max(known, key=len, default=[]):
        member, key = held.pop(attribute), next((key for key in aliases if key in sent), None)
        if name is not None and (member is not None or key is not None):
            members.append((name, attribute, member, place, sent.get(key)))
    # Fields come last, so that no extra member takes the name of one.
    rest = [(_key_text(key), key, each, node.values, sent.get(key)) for key, each in held.items()]
    return rest + members


def _key_text(key: Any) -> str:
    return str(pydantic_core.to_jsonable_python(_unwrapped(key), fallback=str))
