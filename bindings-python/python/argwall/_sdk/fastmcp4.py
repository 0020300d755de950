"""The adapter for FastMCP 4: a middleware.

Unlike the low-level handlers, middleware also sees calls that come through a parent server, or
through a tool that calls others by name.
"""

from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from fastmcp import FastMCP, exceptions
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.server.middleware.authorization import _requested_version
from fastmcp.server.middleware.middleware import _dispatch_phase
from fastmcp.tools import Tool, ToolResult
from fastmcp.tools.base import InputRequiredToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp import MCPError, types

from .exchange import Entry, Failure, Shape, entry, mark_protected, stayed_in_sdk, unwrapped
from .mcp2 import Common
from .protector import Protector

_REFUSALS = (exceptions.ValidationError, exceptions.AuthorizationError, exceptions.NotFoundError)
# These put the text of a crash into errors that look deliberate.
_WRAPPERS = ("fastmcp.server.server", "fastmcp.server.middleware.error_handling")

_running: ContextVar["Request | None"] = ContextVar("argwall.running", default=None)


def attach(server: Any, protector: Protector) -> None:
    if not isinstance(server, FastMCP):
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    mark_protected(server._mcp_server)
    server.add_middleware(Guarding(server, protector))
    _run_the_checked_tool(server)


def _run_the_checked_tool(server: FastMCP[Any]) -> None:
    """The server finds a call's tool once more to run it. That is slow, and may find another."""
    get_tool = server.get_tool

    async def get_checked_tool(name: str, version: VersionSpec | None = None) -> Tool | None:
        request = _running.get()
        if request is not None and request.server is server:
            tool, request.tool = request.tool, None
            if tool is not None and (name, version) == (request.message.name, request.version):
                return tool
        return await get_tool(name, version)

    server.get_tool = get_checked_tool  # type: ignore[method-assign]


class Guarding(Middleware):
    def __init__(self, server: FastMCP[Any], protector: Protector) -> None:
        self.server, self.protector = server, protector

    def __call__(  # type: ignore[override]
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> Awaitable[Any]:
        # In place of `on_call_tool`, which the base class wraps in hooks that would do nothing.
        if context.method != "tools/call" or _dispatch_phase.get() == "outer":
            return super().__call__(context, call_next)
        params, request = context.message, Request(self, context, call_next)
        continues = params.input_responses is not None or params.request_state is not None
        return self.protector.call(request, params.name, params.arguments, continues)

    async def on_list_tools(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Sequence[Tool]]
    ) -> Sequence[Tool]:
        tools = await call_next(context)
        request = Request(self, context, call_next)
        described, is_private = await self.protector.describe(request, list(map(_entry, tools)))
        hints = self.server._mcp_server.cache_hints
        if is_private and "tools/list" in hints:
            hints["tools/list"] = replace(hints["tools/list"], scope="private")
        return [
            tool.model_copy(
                update={"description": new.get("description"), "parameters": new["inputSchema"]}
            )
            for tool, new in zip(tools, described, strict=True)
            if new is not None
        ]


class Request(Common):
    version: VersionSpec | None = None
    tool: Tool | None = None
    """What `find` found, until the server takes it to run."""

    def __init__(
        self, guarding: Guarding, step: MiddlewareContext[Any], call_next: CallNext[Any, Any]
    ) -> None:
        self.guarding, self.server, self.step, self.call_next = (
            guarding,
            guarding.server,
            step,
            call_next,
        )
        self.message, self.context = step.message, step.fastmcp_context
        self.http = getattr(getattr(self.context, "request_context", None), "request", None)

    async def find(self, name: str) -> Entry | None:
        self.version = _requested_version(self.message.meta)
        tool = self.tool = await self.server.get_tool(name, self.version)
        if tool is None:
            return None
        return entry(name, tool.description, tool.parameters, tool.output_schema)

    async def offered(self) -> list[Entry]:
        return [_entry(tool) for tool in await self.server.list_tools(run_middleware=False)]

    async def registered(self) -> list[Entry]:
        """Also the tools that are disabled, closed to this caller, or found only by a search."""
        tools = {tool.name: tool for tool in await super(FastMCP, self.server).list_tools()}
        for name in [tool.name for tool in await self.server._list_tools()]:
            if name not in tools and (tool := await self.server.get_tool(name)) is not None:
                tools[name] = tool
        return [*map(_entry, tools.values()), *await self.offered()]

    async def run(self, arguments: dict[str, Any] | None) -> Any:
        step = self.step
        if arguments is not None:
            step = step.copy(message=self.message.model_copy(update={"arguments": arguments}))
        # Middleware further in may change which tools the caller can reach.
        token = _running.set(self if self.server.middleware[-1] is self.guarding else None)
        try:
            return await self.call_next(step)
        finally:
            self.tool = None
            _running.reset(token)

    def shape(self, result: Any) -> Shape:
        if type(result) is ToolResult:
            return result.is_error is True, None, result.structured_content
        is_asking = isinstance(result, InputRequiredToolResult)
        return super().shape(result.input_required if is_asking else result)

    def wire(self, result: Any) -> Any:
        if isinstance(result, InputRequiredToolResult):
            return result.input_required
        if not isinstance(result, ToolResult):
            return result
        members = {"structuredContent": result.structured_content, "_meta": result.meta}
        present = {name: value for name, value in members.items() if value is not None}
        return {"content": result.content, "isError": result.is_error, **present}

    def result_of(self, result: dict[str, Any]) -> Any:
        if "content" not in result:
            return result  # A replayed task handle.
        parsed = types.CallToolResult.model_validate(result)
        # The constructor takes only an object as structured content.
        return ToolResult.model_construct(
            content=parsed.content,
            structured_content=parsed.structured_content,
            meta=parsed.meta,
            is_error=parsed.is_error,
        )

    def explain(self, error: BaseException) -> tuple[Failure, BaseException]:
        cause, raised = unwrapped(error, _WRAPPERS), unwrapped(error, _WRAPPERS[1])
        # The server's own middleware may lie between the guard and the tool.
        if (
            isinstance(cause, _REFUSALS)
            and cause is raised
            and stayed_in_sdk(cause, "fastmcp.tools.")
        ):
            return Failure.REJECTED, cause
        if isinstance(cause, exceptions.FastMCPError):
            return Failure.DELIBERATE, cause
        return Failure.PROTOCOL if isinstance(cause, MCPError) else Failure.OTHER, cause


def _entry(tool: Tool) -> Entry:
    return entry(tool.name, tool.description, tool.parameters, tool.output_schema)
