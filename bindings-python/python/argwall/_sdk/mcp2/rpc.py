"""What every server on `mcp` 2 shares: its requests, its results and its table of handlers."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.subscriptions import ToolsListChanged

from ..._native import TASK_METHODS
from .. import tasks
from ..protector import Protector
from ..request import ResultSummary, Rpc, http_token

Wrapper = Callable[[Any, Any, Any], Awaitable[Any]]
"""Takes the server's own handler, and the context and parameters for it."""


class Mcp2Rpc(Rpc):
    __slots__ = ("_low", "params")

    params: Any

    def __init__(self, low: Any, context: Any) -> None:
        self._low, self.context = low, context
        if context is None:
            self.params, self.is_continuation = {}, False
            self.http = self.id = self.traceparent = None
            return
        self.params = params = context.params or {}
        self.http, self.id = context.request, context.request_id
        self.traceparent = context.meta and context.meta.get("traceparent")
        self.is_continuation = not (
            params.get("inputResponses") is None and params.get("requestState") is None
        )

    def token(self) -> Any:
        return (self.http is not None and http_token(self.http)) or get_access_token()

    def session_id(self) -> str | None:
        session: str | None = self.context.session._connection.session_id
        return session

    def task_members(self) -> tuple[Any, Any]:
        has_tasks = self._low.get_request_handler("tasks/result") is not None
        return self.params.get("task") if has_tasks else None, self.params.get("_meta")

    def client_capabilities(self) -> tuple[Any, bool]:
        if self.context is None:
            return None, False
        return self.context.session.client_capabilities, self.context.protocol_version >= "2026"

    def elicit(self, params: dict[str, Any]) -> Any:
        message, schema = params["message"], params["requestedSchema"]
        return self.context.session.elicit_form(message, schema, self.id)

    def round_members(self) -> tuple[str | None, Any]:
        return self.params.get("requestState"), self.params.get("inputResponses")

    def with_round(self, params: Any, state: str | None, keeps_responses: bool) -> tuple[Any, Any]:
        """The request's context and the call's `params`, with other `round_members`."""
        raw = {**self.params, "requestState": state}
        raw["inputResponses"] = raw.get("inputResponses") if keeps_responses else None
        changes = {"request_state": state} | ({} if keeps_responses else {"input_responses": None})
        raw = {name: value for name, value in raw.items() if value is not None}
        return replace(self.context, params=raw), params.model_copy(update=changes)

    def protocol_error(self, code: int, message: str) -> Exception:
        return MCPError(code, message)

    def listener(self) -> Any:
        has_session = self.context is not None and self.context.protocol_version < "2026"
        return self.context.session._connection if has_session else None


class Handlers:
    """Wraps a server's handlers for tools and tasks, whenever they are set."""

    def __init__(
        self,
        low: Any,
        protector: Protector,
        wrappers: dict[str, Wrapper],
        caller_context: Callable[[Mcp2Rpc], Any] = lambda rpc: rpc.context,
    ) -> None:
        self._low, self._protector, self._caller_context = low, protector, caller_context
        self._wrappers = dict.fromkeys(TASK_METHODS, self._serve_task) | wrappers
        self._add = low.add_request_handler
        self.unwrapped: dict[str, Any] = {}
        for method in self._wrappers:
            if (registered := low.get_request_handler(method)) is not None:
                self._add_wrapped(method, registered.params_type, registered.handler)
        low.add_request_handler = self._add_wrapped
        protector.list_changes.advertise(low, "list_changed")
        protector.list_changes.publish = self._publish_list_changed

    def _add_wrapped(self, method: str, params_type: Any, handler: Any) -> None:
        if method in self._wrappers:
            self.unwrapped[method], handler = handler, partial(self._wrappers[method], handler)
        self._add(method, params_type, handler)

    def _serve_task(self, handler: Any, context: Any, params: Any) -> Awaitable[Any]:
        rpc, ask = Mcp2Rpc(self._low, context), partial(handler, context, params)
        caller_context = self._caller_context(rpc)
        return tasks.serve(self._protector, rpc, context.method, rpc.params, ask, caller_context)

    async def _publish_list_changed(self) -> None:
        if (listen := self._low.get_request_handler("subscriptions/listen")) is not None:
            await listen.handler._bus.publish(ToolsListChanged())


def summary(result: Any) -> ResultSummary:
    if type(result) is types.CallToolResult and result.result_type == "complete":
        return result.is_error is True, "complete", result.structured_content
    if isinstance(unless_error(result), dict):
        return result.get("isError") is True, result.get("resultType"), None
    return getattr(result, "is_error", None) is True, getattr(result, "result_type", None), None


def unless_error(result: Any) -> Any:
    if isinstance(result, types.ErrorData):
        raise MCPError.from_error_data(result)
    return result
