"""Tells exceptions apart by where they were raised, which is all that the SDKs leave to go by."""

from collections.abc import Iterator
from itertools import dropwhile
from traceback import walk_tb

_SDK_PACKAGES = {"anyio", "argwall", "asyncio", "fastmcp", "fastmcp_tasks", "jsonschema", "mcp"}
_SDK_PACKAGES |= {"pydantic"}


def modules(error: BaseException) -> Iterator[str]:
    """The module of each frame that an exception has left, outermost first."""
    return (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))


def origin(error: BaseException) -> str:
    """The module that raised it."""
    return ["", *modules(error)][-1]


def stayed_in_sdk(error: BaseException, below: str = "") -> bool:
    """Whether an exception began in the SDK, and passed through none of the server's own code.

    Frames outside the first module under `below` do not count.
    """
    inner = [*dropwhile(lambda module: not module.startswith(below), modules(error)), origin(error)]
    return all(module.partition(".")[0] in _SDK_PACKAGES for module in inner)


def unwrapped(error: BaseException, wrapper: str | tuple[str, ...]) -> BaseException:
    """The exception inside those that modules under `wrapper` raised around it.

    A wrapper has the class of a deliberate tool error, so only where it was raised tells the two
    apart.
    """
    while error.__cause__ and origin(error).startswith(wrapper):
        error = error.__cause__
    return error
