"""What an adapter tells the protector about one request."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Container
from typing import Any, NamedTuple

import pydantic_core

from .. import _native
from .._models.model import Model
from .._thrown import ErrorClass


class ToolEntry(NamedTuple):
    """A tool, as the compiler is to read it."""

    name: str
    json: bytes
    model: Model | None


class Page(NamedTuple):
    entries: list[ToolEntry]
    next_cursor: str | None = None
    ttl_ms: float | None = None


ResultSummary = tuple[bool, str | None, Any]
"""A result's `isError` and `resultType`, and its `structuredContent` where that is plain to see."""


Explanation = tuple[ErrorClass | None, BaseException]
"""What an exception stands for, and the one that tells. None: the SDK refused the call itself."""


class Rpc(ABC):
    """A JSON-RPC request, as one major version of `mcp` shows it."""

    __slots__ = ("context", "http", "id", "is_continuation", "traceparent")
    context: Any
    """The SDK's request context; None for a call that the server's own code makes."""
    http: Any
    """The HTTP request; None on stdio or in memory."""
    id: int | str | None
    traceparent: object
    is_continuation: bool

    @abstractmethod
    def token(self) -> Any:
        """The access token that was verified for this very request, if any."""

    @abstractmethod
    def session_id(self) -> str | None:
        """The id of the HTTP session, if the server issued it."""

    @abstractmethod
    def task_members(self) -> tuple[Any, Any]:
        """The request's `task` and `_meta`, which tell whether its client can read a task."""

    @abstractmethod
    def client_capabilities(self) -> tuple[Any, bool]:
        """The client's capabilities, and whether they came with this request."""

    @abstractmethod
    def elicit(self, params: dict[str, Any]) -> Awaitable[Any]:
        """Sends the client an `elicitation/create`, and gives its result."""

    def round_members(self) -> tuple[str | None, Any]:
        """The request's `requestState` and `inputResponses`."""
        return None, None

    @abstractmethod
    def protocol_error(self, code: int, message: str) -> Exception:
        """The exception that sends a JSON-RPC error."""

    @abstractmethod
    def listener(self) -> Any:
        """What has `send_tool_list_changed` for this client while it is connected, if any."""


class Request(ABC):
    """One `tools/list` or `tools/call` to one kind of server."""

    plain_functions_use_threads = True
    """Whether the SDK runs a tool that is not async in a thread. Lookups follow suit."""
    waits_to_find = False
    """Whether `find` takes the place of `entry_at_hand`."""
    rpc: Rpc
    context: Any
    """What a `caller` function is given."""
    registry: Container[str] | None = None
    """The names of the server's tools, if every caller is offered exactly those."""

    def entry_at_hand(self, name: str) -> ToolEntry | None:
        """The tool that a call by this name would run, if that can be told without waiting."""
        return None

    async def find(self, name: str) -> ToolEntry | None:
        """The same, where it cannot. With none from either, the list decides."""
        return None

    def model(self, name: str) -> Model | None:
        """The model of a tool that only the list gave."""
        return None

    @abstractmethod
    async def page(self, cursor: str | None, only: str | None) -> Page:
        """A page of the server's own list for this request. With `only`, it has no other tool."""

    async def registered(self) -> list[ToolEntry]:
        """The tools that the server has, offered to this request or not, if that can be told."""
        return []

    @abstractmethod
    def run(self, arguments: dict[str, Any] | None) -> Awaitable[Any]:
        """Passes a call on to the SDK, with these arguments or else with those that were sent."""

    def replace_round(self, state: str | None, keeps_responses: bool) -> None:
        """Takes argwall's own part out of the `round_members` that `run` passes on."""
        raise NotImplementedError("this revision has no rounds")

    @abstractmethod
    def call_unguarded(self, name: str, arguments: dict[str, Any]) -> Awaitable[Any]:
        """Calls another tool as the same caller, and gives its result in the form of `wire`."""

    @abstractmethod
    def summary(self, result: Any) -> ResultSummary:
        """Reads what `run` gave. Raises it, if it is a JSON-RPC error."""

    def wire(self, result: Any) -> Any:
        """A handler's result, as something that `to_json` writes as the protocol does."""
        return result

    @abstractmethod
    def answer(self, answer: dict[str, Any] | tuple[int, str]) -> Any:
        """Returns or raises the SDK's form of a result, or of a JSON-RPC error."""

    @abstractmethod
    def explain(self, error: BaseException) -> Explanation:
        """Reads an exception that `run` raised, or that the SDK made a result of."""


def to_json(value: Any) -> bytes:
    """Writes a value as the SDKs do."""
    return pydantic_core.to_json(value, by_alias=True, exclude_none=True, inf_nan_mode="null")


def data_json(value: Any) -> bytes:
    """`to_json`, but quicker for a value that holds only plain data."""
    try:
        return _native.dumps(value)
    except ValueError:
        return to_json(value)


def http_token(http: Any) -> Any:
    return getattr(getattr(http, "scope", {}).get("user"), "access_token", None)
