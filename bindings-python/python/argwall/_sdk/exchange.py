"""What an adapter tells the protector about one request."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from enum import Enum, auto
from itertools import dropwhile
from traceback import walk_tb
from typing import Any

import pydantic_core

from .. import _native
from .._errors import CompileError

Entry = dict[str, Any]
"""The part of a tool that argwall reads, in the protocol's names."""

Shape = tuple[bool, str | None, Any]
"""A result's `isError` and `resultType`, and its `structuredContent` where that is plain to see."""

MOST_PAGES = 10_000
_SDK_PACKAGES = {"argwall", "fastmcp", "jsonschema", "mcp", "pydantic"}


class Failure(Enum):
    """What an exception from the SDK stands for."""

    REJECTED = auto()
    """The SDK refused the call, and the handler never started."""
    DELIBERATE = auto()
    """It is the SDK's own kind of tool error, whose text is meant for the model."""
    PROTOCOL = auto()
    """It is the SDK's JSON-RPC error, with the code in `error.code`."""
    OTHER = auto()


class Exchange(ABC):
    """One request to a server."""

    plain_functions_use_threads = True
    """Whether the SDK runs a tool that is not async in a thread. Lookups follow suit."""
    context: Any
    """The SDK's request context."""
    http: Any
    """The HTTP request; None on stdio or in memory."""

    @abstractmethod
    def token(self) -> Any:
        """The verified access token, if any."""

    @abstractmethod
    def session(self) -> str | None:
        """The id of the HTTP session, if the server issued it."""

    def at_hand(self, name: str) -> Entry | None:
        """The tool that a call by this name would run, if that can be told without asking."""
        return None

    @abstractmethod
    async def find(self, name: str) -> Entry | None:
        """The tool that a call by this name would run, where `at_hand` gave none."""

    @abstractmethod
    async def offered(self) -> list[Entry]:
        """The tools that the server would list for this request."""

    async def registered(self) -> list[Entry]:
        """The tools that a policy may name, as far as this request can tell."""
        return await self.offered()

    @abstractmethod
    def run(self, arguments: dict[str, Any] | None) -> Awaitable[Any]:
        """Passes a call on to the SDK, with these arguments or else with those that were sent."""

    @abstractmethod
    def shape(self, result: Any) -> Shape:
        """Reads what `run` gave. Raises it, if it is a JSON-RPC error."""

    def wire(self, result: Any) -> Any:
        """A handler's result, as something that `to_json` writes as the protocol does."""
        return result

    @abstractmethod
    def result_of(self, result: dict[str, Any]) -> Any:
        """The SDK's form of a tool result."""

    @abstractmethod
    def protocol_error(self, code: int, message: str) -> Exception:
        """The exception that sends a JSON-RPC error."""

    @abstractmethod
    def explain(self, error: BaseException) -> tuple[Failure, BaseException]:
        """What an exception stands for, and the one inside the SDK's wrappers."""


def entry(name: str, description: str | None, input_schema: Any, output_schema: Any) -> Entry:
    tool = {"name": name, "inputSchema": input_schema}
    if description is not None:
        tool["description"] = description
    if output_schema is not None:
        tool["outputSchema"] = output_schema
    return tool


def to_json(value: Any) -> bytes:
    """Writes a value as the SDKs do."""
    return pydantic_core.to_json(value, by_alias=True, exclude_none=True, inf_nan_mode="null")


def data_json(value: Any) -> bytes:
    """`to_json`, but quicker for a value that holds only plain data."""
    try:
        return _native.dumps(value)
    except ValueError:
        return to_json(value)


async def read_pages(
    page: Callable[[str | None], Awaitable[tuple[list[Entry], str | None]]],
    until: str | None = None,
) -> list[Entry]:
    """Every page of a list, or just the tool called `until`, if it is there."""
    tools: list[Entry] = []
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors and len(cursors) < MOST_PAGES:
        cursors.add(cursor)
        entries, cursor = await page(cursor)
        tools += [tool for tool in entries if until in (None, tool["name"])]
        if not cursor or (until is not None and tools):
            return tools
    raise RuntimeError("the pages of tools/list do not end")


def http_token(http: Any) -> Any:
    """The token that was verified for this very HTTP request."""
    return getattr(getattr(http, "scope", {}).get("user"), "access_token", None)


def mark_protected(server: Any) -> None:
    if getattr(server, "_argwall_protected", False):
        raise CompileError("this server is already protected")
    server._argwall_protected = True


def frames(error: BaseException) -> Iterator[tuple[str, str]]:
    """The module and function of each frame that an exception has left, outermost first."""
    for frame, _ in walk_tb(error.__traceback__):
        yield frame.f_globals.get("__name__", ""), frame.f_code.co_name


def stayed_in_sdk(error: BaseException, below: str = "") -> bool:
    """Whether an exception began in the SDK, and passed through none of the server's own code.

    Frames outside the first module under `below` do not count.
    """
    modules = [module for module, _ in frames(error)]
    inner = [*dropwhile(lambda module: not module.startswith(below), modules), *modules[-1:]]
    return all(module.partition(".")[0] in _SDK_PACKAGES for module in inner)


def unwrapped(error: BaseException, wrapper: str | tuple[str, ...]) -> BaseException:
    """The exception inside those that modules under `wrapper` raised around it.

    A wrapper has the class of a deliberate tool error, so only where it was raised tells the two
    apart.
    """
    while error.__cause__ and [("", ""), *frames(error)][-1][0].startswith(wrapper):
        error = error.__cause__
    return error
