"""One request to a FastMCP server."""

import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import mcp
from fastmcp import exceptions
from fastmcp.tools import Tool
from mcp import types
from pydantic import ValidationError

from ..._models.model import Model
from ..._native import can_read_task
from ..entries import ToolEntries
from ..request import Explanation, Page, Request, ResultSummary, Rpc, ToolEntry
from ..tracebacks import origin, stayed_in_sdk, unwrapped
from . import releases
from .models import model_of
from .releases import CONVERTS_TASKS, IS_ON_MCP_1, MAJOR, function_tools

Next = Callable[[Any], Awaitable[Any]]
ToolResult: Any = function_tools.ToolResult
ProtocolError: Any = getattr(mcp, "McpError" if IS_ON_MCP_1 else "MCPError")

_REFUSALS = (ValidationError, exceptions.ValidationError, exceptions.NotFoundError)
_REFUSALS += (getattr(exceptions, "AuthorizationError", ValidationError),)  # type: ignore[assignment]
# These put the text of a crash into errors that look deliberate.
_ERROR_MIDDLEWARE = "fastmcp.server.middleware.error_handling"
_WRAPPERS = ("fastmcp.server.server", "fastmcp.tools.tool_manager", _ERROR_MIDDLEWARE)
_IN_TOOL = "fastmcp.tools."
_GENERATED = ("fastmcp.server.openapi.", "fastmcp.server.providers.openapi.")
_CLIENT_ERROR = re.compile(r"HTTP error 4\d\d\b")

reading: ContextVar[Any] = ContextVar("argwall.reading", default=None)
"""The server whose list argwall is reading for itself, and so does not filter."""


def linked(chain: list[Any], end: Next) -> Next:
    def last(context: Any) -> Any:  # Middleware may pass it by this name.
        return end(context)

    start: Next = last if chain else end
    for middleware in reversed(chain):
        start = partial(middleware, call_next=start)
    return start


class Answered(exceptions.ToolError):
    """An answer that middleware cannot give on `mcp` 1, on its way to the low-level handler."""

    def __init__(self, text: str, answer: dict[str, Any] | tuple[int, str]) -> None:
        super().__init__(text)
        self.answer = answer


class FastMcpRequest(Request):
    plain_functions_use_threads = MAJOR > 2
    waits_to_find = True

    def __init__(
        self,
        server: Any,
        entries: ToolEntries,
        rpc: Rpc,
        step: Any,
        call_next: Next,
    ) -> None:
        self.server, self.entries, self.rpc = server, entries, rpc
        self.step, self.call_next, self.context = step, call_next, step.fastmcp_context
        self.version: Any = None
        self.tool: Any = None
        """What `find` found."""
        self.behind: list[Any] = []
        """The middleware between the guard and the tools."""

    async def entry(self, name: str, tool: Any, may_convert: bool = True) -> ToolEntry:
        # A cache gives plain copies of the tools.
        real = await releases.get_tool(self.server, name, None) if type(tool) is Tool else tool
        model = await model_of(self.entries, name, real) if may_convert else None
        return self.entries.entry(
            name, tool.description, tool.parameters, tool.output_schema, model
        )

    async def find(self, name: str) -> ToolEntry | None:
        self.version = releases.requested_version(self.step.message)
        tool = self.tool = await releases.get_tool(self.server, name, self.version)
        if tool is None:
            return None
        return await self.entry(name, tool, CONVERTS_TASKS or not self.is_task())

    def is_task(self) -> bool:
        """Whether the call, if it is a client's own, will go to a worker."""
        if getattr(getattr(self.tool, "task_config", None), "mode", "forbidden") == "forbidden":
            return False
        return can_read_task(*self.rpc.task_members())

    def model(self, name: str) -> Model | None:
        return self.entries.latest_model(name)

    async def page(self, cursor: str | None, only: str | None) -> Page:
        token = reading.set(self.server)
        try:
            tools = await releases.list_tools(self.server)
        finally:
            reading.reset(token)
        named = {releases.listed_name(tool): tool for tool in tools}
        return Page([await self.entry(*each) for each in named.items() if only in (None, each[0])])

    async def registered(self) -> list[ToolEntry]:
        tools = await releases.registered_tools(self.server)
        return [await self.entry(name, tool) for name, tool in tools.items()]

    def run(self, arguments: dict[str, Any] | None) -> Awaitable[Any]:
        step = self.step
        if arguments is not None:
            step = step.copy(message=step.message.model_copy(update={"arguments": arguments}))
        return self.call_next(step)

    def replace_round(self, state: str | None, keeps_responses: bool) -> None:
        rpc: Any = self.rpc
        context, message = rpc.with_round(self.step.message, state, keeps_responses)
        self.context.request_context._srctx, self.step = context, self.step.copy(message=message)

    async def call_unguarded(self, name: str, arguments: dict[str, Any]) -> Any:
        step = self.step.copy(message=types.CallToolRequestParams(name=name, arguments=arguments))
        run = linked(self.behind, partial(releases.call_without_middleware, self.server))
        return self.wire(await run(step))

    def summary(self, result: Any) -> ResultSummary:
        # A model is slow to say that it lacks an attribute.
        if type(result) is not ToolResult and hasattr(result, "input_required"):
            return False, "input_required", None
        if isinstance(result, ToolResult):
            return getattr(result, "is_error", None) is True, None, result.structured_content
        kind = getattr(result, "result_type", "task" if hasattr(result, "task") else None)
        return False, result.get("resultType") if isinstance(result, dict) else kind, None

    def wire(self, result: Any) -> Any:
        if hasattr(result, "input_required"):
            return result.input_required
        if not isinstance(result, ToolResult):
            return result
        members = {"structuredContent": result.structured_content, "_meta": result.meta}
        present = {name: value for name, value in members.items() if value is not None}
        return {"content": result.content, "isError": getattr(result, "is_error", False), **present}

    def answer(self, answer: dict[str, Any] | tuple[int, str]) -> Any:
        if isinstance(answer, tuple):
            raise Answered(answer[1], answer) if IS_ON_MCP_1 else ProtocolError(*answer)
        if answer.get("resultType") == "input_required":
            asking = types.InputRequiredResult.model_validate(answer)
            return function_tools.InputRequiredToolResult(asking)
        if "content" not in answer:
            return types.CreateTaskResult.model_validate(answer) if IS_ON_MCP_1 else answer
        content = types.CallToolResult.model_validate(answer).content
        if answer.get("isError") and "is_error" not in getattr(ToolResult, "model_fields", ()):
            raise Answered("\n".join(getattr(block, "text", "") for block in content), answer)
        result = ToolResult(content=content, meta=answer.get("_meta"))
        # The constructor takes only an object as structured content.
        result.structured_content = answer.get("structuredContent")
        if answer.get("isError"):
            result.is_error = True
        return result

    def explain(self, error: BaseException) -> Explanation:
        cause, raised = unwrapped(error, _WRAPPERS), unwrapped(error, _ERROR_MIDDLEWARE)
        # The server's own middleware may lie between the guard and the tool.
        if isinstance(cause, _REFUSALS) and cause is raised and stayed_in_sdk(cause, _IN_TOOL):
            return None, cause
        # The author of a generated tool has no other way to say what the API found wrong.
        is_client_error = origin(cause).startswith(_GENERATED) and _CLIENT_ERROR.match(str(cause))
        if isinstance(cause, exceptions.FastMCPError) or is_client_error:
            return "sdk_tool_error", cause
        return "protocol" if isinstance(cause, ProtocolError) else "crash", cause
