"""FastMCP 2 and 3, which are built on `mcp` 1.

Their middleware can send neither a JSON-RPC error nor, in older releases, an error result. So the
low-level handler is hooked as well, to send the guard's answer exactly.
"""

from contextvars import ContextVar
from typing import Any

from fastmcp import Context
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import MiddlewareContext
from mcp import types

from ..admitted import note_exception
from ..mcp1.rpc import Handlers, Mcp1Rpc, on_exception, result_or_error
from ..protector import Protector
from ..request import ResultSummary
from . import releases
from .chain import Chain
from .releases import MAJOR
from .request import Answered, FastMcpRequest

_TASK = "modelcontextprotocol.io/task"
_TASK_EXTENSION = {"extensions": {"io.modelcontextprotocol/tasks": {}}}

_raised: ContextVar[list[BaseException | None]] = ContextVar("argwall.raised")


class _Rpc(Mcp1Rpc):
    __slots__ = ()

    def token(self) -> Any:
        # In a background task, FastMCP has the token of the call that started it.
        return get_access_token() if self.context is None else super().token()

    def task_members(self) -> tuple[Any, Any]:
        if MAJOR == 2 and self.asks_for_task():
            # Its clients read a tool result, which may be a handle: as with the later extension.
            return None, {"io.modelcontextprotocol/clientCapabilities": _TASK_EXTENSION}
        return super().task_members()


def attach(server: Any, protector: Protector) -> None:
    low = server._mcp_server
    chain, get_tool = Chain(server, protector, lambda _: _Rpc(low)), low._get_cached_tool_definition

    async def get_observed_tool(name: str) -> Any:
        """With no tool the SDK checks nothing. It would quote values, and come before the guard."""
        return await get_tool(name) if protector.server.observes(name) else None

    async def call_tool(handler: Any, message: Any) -> Any:
        token = _raised.set(raised := [])
        try:
            if MAJOR == 2 and _Rpc(low).asks_for_task():
                return await _start_task(chain, handler, message)
            result = await handler(message)
        finally:
            _raised.reset(token)
        error = raised[-1] if raised else None
        return result_or_error(error.answer) if isinstance(error, Answered) else result

    def note(error: BaseException | None) -> None:
        _raised.get([]).append(error)
        note_exception(error)

    on_exception(low, note)
    low._get_cached_tool_definition = get_observed_tool
    Handlers(low, protector, {types.CallToolRequest: call_tool}, lambda _: Context(server))


async def _start_task(chain: Chain, handler: Any, message: Any) -> Any:
    """Version 2 starts a task without running any middleware."""
    server, params = chain.server, message.params
    async with Context(server) as context:
        tool = await releases.get_tool(server, params.name, None)
        if not isinstance(tool, releases.function_tools.FunctionTool):
            return await handler(message)

        def start(step: Any) -> Any:
            return handler(message.model_copy(update={"params": step.message}))

        step = MiddlewareContext(message=params, fastmcp_context=context)
        request = _TaskRequest(server, chain.entries, chain.rpc_of(context), step, start)
        return await chain.protector.call(request, params.name, params.arguments)


class _TaskRequest(FastMcpRequest):
    """Its results are the low-level handler's. A handle is a result with the task in its
    `_meta`."""

    def summary(self, result: Any) -> ResultSummary:
        return result.root.isError, "task" if self._task(result) else None, None

    def wire(self, result: Any) -> Any:
        if task := self._task(result):
            return {"resultType": "task", **task, "content": [], "_meta": result.root.meta}
        return result

    def answer(self, answer: dict[str, Any] | tuple[int, str]) -> Any:
        return result_or_error(answer)

    def _task(self, result: Any) -> Any:
        task = (result.root.meta or {}).get(_TASK, {})
        return task if "taskId" in task else None
