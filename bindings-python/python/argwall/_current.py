"""What a handler can know of its own call."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from ._native import Caller


class CheckedCall:
    """The call that a handler is serving."""

    __slots__ = ("_caller", "_raised", "arguments", "name", "records")

    def __init__(
        self, name: str, arguments: dict[str, Any], caller: Caller, records: dict[str, Any]
    ) -> None:
        self.name, self._caller = name, caller
        self._raised: BaseException | None = None
        """The exception that the SDK turned into an error result."""
        self.arguments = arguments
        """The checked arguments, before the tool's own model has converted them."""
        self.records = records
        """What each of the tool's lookups returned, by name: the very objects that were checked."""

    @property
    def caller(self) -> Mapping[str, Any]:
        """The claims from the token, or from `protect`'s `caller`."""
        return self._caller.claims

    def __repr__(self) -> str:
        return f"CheckedCall(name={self.name!r})"


current: ContextVar[CheckedCall | None] = ContextVar("argwall.current", default=None)


def current_call() -> CheckedCall:
    """The call that this handler is serving. Raises `LookupError` anywhere else."""
    call = current.get()
    if call is None:
        raise LookupError("current_call() works only inside a tool of a protected server")
    return call
