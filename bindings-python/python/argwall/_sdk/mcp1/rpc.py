"""What every server on `mcp` 1 shares: its requests, and its table of handlers."""

import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from anyio import get_cancelled_exc_class
from mcp import McpError, types
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.lowlevel.server import request_ctx

from ..._native import TASK_METHODS
from .. import tasks
from ..protector import Protector
from ..request import Rpc, http_token

Wrapper = Callable[[Any, Any], Awaitable[Any]]
"""Takes the server's own handler, and a request for it."""

_TASK_REQUESTS = {
    getattr(types, name): method
    for name, method in zip(
        ("CancelTaskRequest", "GetTaskRequest", "GetTaskPayloadRequest"), TASK_METHODS, strict=True
    )
    if hasattr(types, name)
}


class Mcp1Rpc(Rpc):
    __slots__ = ("_low",)

    def __init__(self, low: Any) -> None:
        self._low, self.is_continuation = low, False
        self.context = context = request_ctx.get(None)
        if context is None:
            self.http = self.id = self.traceparent = None
        else:
            self.http, self.id = context.request, context.request_id
            self.traceparent = context.meta and (context.meta.model_extra or {}).get("traceparent")

    def token(self) -> Any:
        # Over HTTP the SDK's context variable holds the token that opened the session.
        return get_access_token() if self.http is None else http_token(self.http)

    def session_id(self) -> str | None:
        # A stateless server, which never sees a handshake, and SSE do not check the header.
        if self.context.session.client_params is None or "session_id" in self.http.query_params:
            return None
        session: str | None = self.http.headers.get("mcp-session-id")
        return session

    def asks_for_task(self) -> bool:
        """A server that cannot be asked about tasks answers every call with a result."""
        is_task = getattr(getattr(self.context, "experimental", None), "is_task", False)
        return is_task and any(kind in self._low.request_handlers for kind in _TASK_REQUESTS)

    def task_members(self) -> tuple[Any, Any]:
        return {} if self.asks_for_task() else None, None

    def client_capabilities(self) -> tuple[Any, bool]:
        params = self.context and self.context.session.client_params
        return params and params.capabilities, False

    def elicit(self, params: dict[str, Any]) -> Any:
        return self.context.session.elicit(params["message"], params["requestedSchema"], self.id)

    def protocol_error(self, code: int, message: str) -> Exception:
        return McpError(types.ErrorData(code=code, message=message))

    def listener(self) -> Any:
        return self.context and self.context.session


class Handlers(dict[type, Any]):
    """Takes the place of a server's table of handlers, and wraps those for tools and tasks."""

    def __init__(
        self,
        low: Any,
        protector: Protector,
        wrappers: dict[type, Wrapper],
        caller_context: Callable[[Mcp1Rpc], Any] = lambda rpc: rpc.context,
    ) -> None:
        self._low, self._protector, self._caller_context = low, protector, caller_context
        self._wrappers = dict.fromkeys(_TASK_REQUESTS, self._serve_task) | wrappers
        self.unwrapped: dict[type, Any] = {}
        self.update(low.request_handlers)
        low.request_handlers = self
        protector.list_changes.advertise(low, "listChanged")
        _survive_cancellation(low)

    def __setitem__(self, kind: type, handler: Any) -> None:
        if kind in self._wrappers:
            self.unwrapped[kind], handler = handler, partial(self._wrappers[kind], handler)
        super().__setitem__(kind, handler)

    def update(self, *others: Any, **keywords: Any) -> None:
        for kind, handler in dict(*others, **keywords).items():
            self[kind] = handler

    async def _serve_task(self, handler: Any, request: Any) -> Any:
        rpc, method = Mcp1Rpc(self._low), _TASK_REQUESTS[type(request)]
        ask, context = partial(handler, request), self._caller_context(rpc)
        result = await tasks.serve(self._protector, rpc, method, request.params, ask, context)
        return _any_result(result) if isinstance(result, dict) else result


def _survive_cancellation(low: Any) -> None:
    """A cancelled call's retry needs a server that is still running.

    Early releases end the session when a request is cancelled, and all assert when one is answered
    afterwards, as it may be once a wait for the store has ended.
    """
    handle_request = low._handle_request

    async def handle_unless_cancelled(message: Any, *rest: Any, **options: Any) -> None:
        try:
            await handle_request(message, *rest, **options)
        except (get_cancelled_exc_class(), AssertionError):
            if not message.cancelled:
                raise

    low._handle_request = handle_unless_cancelled


def on_exception(low: Any, note: Callable[[BaseException | None], Any]) -> None:
    """Calls `note` with each exception of a tool that the SDK is turning into a result."""
    make_error_result = low._make_error_result

    def make_noted_error_result(message: str) -> Any:
        note(sys.exc_info()[1])
        return make_error_result(message)

    low._make_error_result = make_noted_error_result


def result_or_error(answer: dict[str, Any] | tuple[int, str]) -> Any:
    if isinstance(answer, tuple):
        raise McpError(types.ErrorData(code=answer[0], message=answer[1]))
    kind = types.CallToolResult if "content" in answer else types.CreateTaskResult
    return types.ServerResult(kind.model_validate(answer))


def _any_result(result: dict[str, Any]) -> Any:
    """`Result` takes any member, but `ServerResult` would drop those that it does not declare."""
    return types.Result.model_validate(result)
