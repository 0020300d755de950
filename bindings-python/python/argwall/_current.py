"""What a handler can know of its own call."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class CheckedCall:
    """The call that a handler is serving."""

    name: str
    arguments: dict[str, Any] = field(repr=False)
    """The checked arguments."""
    caller: Mapping[str, Any] = field(repr=False)
    """The claims from the token, or from `protect`'s `caller`."""
    records: dict[str, Any] = field(repr=False)
    """What each of the tool's lookups returned, by name: the very objects that were checked."""
    _is_valid: bool = field(default=True, repr=False)
    """False if audit mode let the call through."""
    _raised: BaseException | None = field(default=None, repr=False)
    """The exception that the SDK turned into an error result."""


current: ContextVar[CheckedCall | None] = ContextVar("argwall.current", default=None)


def current_call() -> CheckedCall:
    """The call that this handler is serving. Raises `LookupError` anywhere else."""
    call = current.get()
    if call is None:
        raise LookupError("current_call() works only inside a tool of a protected server")
    return call


def note_exception(error: BaseException | None) -> None:
    if (call := current.get()) is not None:
        call._raised = error
