"""JSON for the server's own values, such as records, which may hold more than JSON does."""

import dataclasses
import json
from collections.abc import Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from . import _native


def dumps(value: Any) -> bytes:
    """Raises `TypeError` or `ValueError` for a value that has no plain form."""
    # A named tuple, as some database rows are, would be written as a list with no names.
    value = value._asdict() if hasattr(type(value), "_asdict") else value
    try:
        return _native.dumps(value)
    except ValueError:
        return json.dumps(value, default=_simplify, allow_nan=False).encode()


def _simplify(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | PurePath):
        return str(value)
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, Set):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    if hasattr(value, "keys"):
        return dict(value)
    raise TypeError(f"a value of the Python type {type(value).__name__} has no JSON form")
