"""Writes converted arguments so that calls share their JSON only if their handlers get the same.

A derived idempotency key is made from it. So it names each class, and gives up on any object that
may hold more than it shows.
"""

import dataclasses
import datetime
from collections import deque
from collections.abc import Iterable
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel

from .._native import dumps

# The `repr` of their types shows all of a value.
_STANDARD_MODULES = {"datetime", "fractions", "ipaddress", "pathlib", "uuid"}


def to_json(value: Any) -> bytes | None:
    try:
        return _text(value)
    except (ValueError, RecursionError):
        return None


def _tagged(tag: type, content: bytes) -> bytes:
    name = f"{tag.__module__}.{tag.__qualname__}"
    return b"{%b:%b}" % (dumps(name), content)


def _array(texts: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(texts)


def _text(value: Any) -> bytes:
    kind = type(value)
    if kind in (str, int, bool, type(None)):
        return dumps(value)
    if kind in (float, Decimal):
        is_finite = Decimal(value).is_finite()
        return str(value).encode() if is_finite else _tagged(float, dumps(str(value)))
    if kind in (list, tuple, deque):
        return _array(map(_text, value))
    if kind in (set, frozenset):
        return _tagged(set, _array(sorted(map(_text, value))))
    if kind is dict:
        pairs = sorted((_text(key), _text(member)) for key, member in value.items())
        return _tagged(dict, _array(map(_array, pairs)))
    return _tagged(kind, _text(_content(value)))


def _content(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseModel):
        return [value.__dict__, value.__pydantic_extra__ or {}, value.__pydantic_private__ or {}]
    if dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
        return fields | getattr(value, "__dict__", {})
    if isinstance(value, datetime.datetime | datetime.time) and kind.__module__ == "datetime":
        return [value.isoformat(), getattr(value.tzinfo, "key", None)]
    module = kind.__module__.partition(".")[0]
    if kind in (bytes, complex) or module in _STANDARD_MODULES:
        return repr(value)
    if module in ("pydantic", "pydantic_core"):
        if hasattr(kind, "get_secret_value"):
            return value.get_secret_value()
        if hasattr(kind, "unicode_string"):  # A URL.
            return str(value)
    raise ValueError(f"a {kind.__name__} may hold more than it shows")
