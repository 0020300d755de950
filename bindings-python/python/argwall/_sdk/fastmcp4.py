"""The adapter for FastMCP 4: a middleware.

Unlike the low-level handlers, middleware also sees calls that come through a parent server, or
through a tool that calls others by name.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastmcp import FastMCP, exceptions
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.server.middleware.authorization import _requested_version
from fastmcp.tools import Tool, ToolResult
from fastmcp.tools.base import InputRequiredToolResult
from mcp import MCPError, types

from .exchange import Entry, Failure, entry, mark_protected, stayed_in_sdk, unwrapped
from .mcp2 import Common
from .protector import Protector

_REFUSALS = (exceptions.ValidationError, exceptions.AuthorizationError, exceptions.NotFoundError)


def attach(server: Any, protector: Protector) -> None:
    if not isinstance(server, FastMCP):
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    mark_protected(server._mcp_server)
    server.add_middleware(Guarding(server, protector))


class Guarding(Middleware):
    def __init__(self, server: FastMCP[Any], protector: Protector) -> None:
        self.server, self.protector = server, protector

    async def on_list_tools(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, Sequence[Tool]]
    ) -> Sequence[Tool]:
        tools = await call_next(context)
        request = Request(self.server, context)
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

    async def on_call_tool(
        self, context: MiddlewareContext[Any], call_next: CallNext[Any, ToolResult]
    ) -> ToolResult:
        params = context.message

        async def run(arguments: dict[str, Any] | None) -> Any:
            if arguments is None:
                return await call_next(context)
            checked = params.model_copy(update={"arguments": arguments})
            return await call_next(context.copy(message=checked))

        continues = params.input_responses is not None or params.request_state is not None
        request = Request(self.server, context)
        result: ToolResult = await self.protector.call(
            request, params.name, params.arguments, continues, run
        )
        return result


class Request(Common):
    def __init__(self, server: FastMCP[Any], context: MiddlewareContext[Any]) -> None:
        self.server, self.message, self.context = server, context.message, context.fastmcp_context
        self.http = getattr(getattr(self.context, "request_context", None), "request", None)

    async def find(self, name: str) -> Entry | None:
        tool = await self.server.get_tool(name, _requested_version(self.message.meta))
        return None if tool is None else _entry(tool) | {"name": name}

    async def offered(self) -> list[Entry]:
        return [_entry(tool) for tool in await self.server.list_tools(run_middleware=False)]

    async def registered(self) -> list[Entry]:
        """Also the tools that are disabled, closed to this caller, or found only by a search."""
        tools = {tool.name: tool for tool in await super(FastMCP, self.server).list_tools()}
        for name in [tool.name for tool in await self.server._list_tools()]:
            if name not in tools and (tool := await self.server.get_tool(name)) is not None:
                tools[name] = tool
        return [*map(_entry, tools.values()), *await self.offered()]

    def shape(self, result: Any) -> tuple[bool, str | None]:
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
        cause = unwrapped(error, "fastmcp.server.server")
        if isinstance(cause, _REFUSALS) and cause is error and stayed_in_sdk(error):
            return Failure.REJECTED, cause
        if isinstance(cause, exceptions.FastMCPError):
            return Failure.DELIBERATE, cause
        return Failure.PROTOCOL if isinstance(cause, MCPError) else Failure.OTHER, cause


def _entry(tool: Tool) -> Entry:
    return entry(tool.name, tool.description, tool.parameters, tool.output_schema)
