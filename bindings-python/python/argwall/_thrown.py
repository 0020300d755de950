"""Says what an exception stands for. The server layer decides what follows."""

from typing import Literal

from ._errors import ToolError
from ._events import trace
from ._native import Thrown

ErrorClass = Literal["sdk_tool_error", "protocol", "crash", "hidden_crash"]
"""What an SDK makes of an exception: see `ErrorClass` in the host crate."""
ShownErrors = tuple[type[BaseException], ...]


def thrown_of(error: BaseException, by_sdk: ErrorClass, shown: ShownErrors = ()) -> Thrown:
    if by_sdk == "sdk_tool_error":
        return Thrown(by_sdk, 0, str(error), "")
    if by_sdk == "protocol":
        return Thrown(by_sdk, error.error.code, "", "")  # type: ignore[attr-defined]
    if isinstance(error, ToolError):
        flags = bool(error.nothing_happened) | bool(error.timed_out) << 1
        return Thrown("tool_error", flags, str(error), "")
    if not isinstance(error, Exception):
        return Thrown("cancellation", 0, "", "")
    return Thrown("shown" if isinstance(error, shown) else by_sdk, 0, _text(error), trace(error))


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return type(error).__name__
