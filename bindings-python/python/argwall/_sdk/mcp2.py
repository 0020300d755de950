"""The adapter for `mcp` 2: it wraps the low-level server's two handlers.

That is inside all middleware, so nothing rewrites a call once it is checked, and the SDK shapes a
refusal or a replay for the client's revision as it would a handler's result.
"""

from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import MCPServer, Server
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver import exceptions
from pydantic import ValidationError

from .._current import current, note_exception
from .._errors import ToolError
from .decoding import keep_checked_strings
from .exchange import (
    Entry,
    Exchange,
    Failure,
    Shape,
    entry,
    http_token,
    mark_protected,
    read_pages,
    unwrapped,
)
from .protector import Protector

_CRASHES = (exceptions.UnexpectedToolError, exceptions.UnexpectedResourceError)


def attach(server: Any, protector: Protector) -> None:
    if isinstance(server, MCPServer):
        hooks = Hooks(server._lowlevel_server, server, protector)
        _watch_exceptions(server)
    elif isinstance(server, Server):
        hooks = Hooks(server, None, protector)
    else:
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    hooks.install()


def _watch_exceptions(server: MCPServer[Any]) -> None:
    """The high-level handler turns exceptions into results, so they are noted on their way."""
    call_tool = server.call_tool

    async def watched(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = await call_tool(*arguments, **keywords)
        except Exception as error:
            note_exception(error)
            cause = unwrapped(error, "mcp.server.mcpserver.")
            if isinstance(cause, ToolError) and current.get() is not None:
                # Or else the SDK would log it as a crash.
                raise exceptions.ToolError(str(cause)) from cause
            raise
        note_exception(None)
        return result

    server.call_tool = watched  # type: ignore[method-assign]


class Hooks:
    def __init__(self, low: Server[Any], high: MCPServer[Any] | None, protector: Protector) -> None:
        self.low, self.high, self.protector = low, high, protector
        self.add_handler = low.add_request_handler
        self.list_handler: Any = None
        self.manager = high._tool_manager if high else None

    def install(self) -> None:
        entries = {
            name: self.low.get_request_handler(name) for name in ("tools/list", "tools/call")
        }
        mark_protected(self.low)
        for method, registered in entries.items():
            if registered is not None:
                self.add_guarded(method, registered.params_type, registered.handler)
        self.low.add_request_handler = self.add_guarded  # type: ignore[method-assign]

    def add_guarded(self, method: str, params_type: Any, handler: Any) -> None:
        if method == "tools/list":
            self.list_handler, handler = handler, partial(self.list_tools, handler)
        elif method == "tools/call":
            handler = partial(self.call_tool, handler)
        self.add_handler(method, params_type, handler)

    def lists_its_manager(self) -> bool:
        """Whether the tool manager alone decides the list, so that one tool can be read from it."""
        return (
            self.high is not None
            and getattr(self.high.list_tools, "__func__", None) is MCPServer.list_tools
            and getattr(self.list_handler, "__func__", None) is MCPServer._handle_list_tools
        )

    async def list_tools(self, handler: Any, context: Any, params: Any) -> Any:
        page = _page(await handler(context, params))
        entries = [_entry(tool) for tool in page.tools]
        request = Request(self, handler, context, params)
        described, is_private = await self.protector.describe(request, entries)
        tools = [
            tool.model_copy(
                update={"description": new.get("description"), "input_schema": new["inputSchema"]}
            )
            for tool, new in zip(page.tools, described, strict=True)
            if new is not None
        ]
        scope = {"cache_scope": "private"} if is_private else {}
        return page.model_copy(update={"tools": tools, **scope})

    def call_tool(self, handler: Any, context: Any, params: Any) -> Awaitable[Any]:
        raw = context.params or {}
        continues = raw.get("inputResponses") is not None or raw.get("requestState") is not None
        request = Request(self, handler, context, params)
        return self.protector.call(request, params.name, params.arguments, continues)


class Common(Exchange):
    """What FastMCP, which is built on this SDK, has in common with it."""

    def token(self) -> Any:
        return (self.http is not None and http_token(self.http)) or get_access_token()

    def session(self) -> str | None:
        session: str | None = self.context.session._connection.session_id
        return session

    def shape(self, result: Any) -> Shape:
        if type(result) is types.CallToolResult and result.result_type == "complete":
            return result.is_error is True, "complete", result.structured_content
        if isinstance(_unless_error(result), dict):
            return result.get("isError") is True, result.get("resultType"), None
        return getattr(result, "is_error", None) is True, getattr(result, "result_type", None), None

    def protocol_error(self, code: int, message: str) -> Exception:
        return MCPError(code, message)


class Request(Common):
    def __init__(self, hooks: Hooks, handler: Any, context: Any, params: Any) -> None:
        self.hooks, self.handler, self.params = hooks, handler, params
        self.context, self.http = context, context.request

    def at_hand(self, name: str) -> Entry | None:
        tool = self.hooks.manager.get_tool(name) if self.hooks.manager else None
        if tool is None:
            return None
        keep_checked_strings(tool)
        # Any other output schema is wrapped for older revisions, as the list handler knows.
        output = tool.output_schema
        if (output is None or output.get("type") == "object") and self.hooks.lists_its_manager():
            return entry(tool.name, tool.description, tool.parameters, output)
        return None

    async def find(self, name: str) -> Entry | None:
        manager = self.hooks.manager
        if manager and self.hooks.lists_its_manager() and manager.get_tool(name) is None:
            return None
        return next(iter(await read_pages(self._page, until=name)), None)

    async def offered(self) -> list[Entry]:
        return await read_pages(self._page)

    async def _page(self, cursor: str | None) -> tuple[list[Entry], str | None]:
        if self.hooks.list_handler is None:
            return [], None
        raw = {"cursor": cursor} if cursor else {}
        context = replace(self.context, method="tools/list", params=raw)
        params = types.PaginatedRequestParams(cursor=cursor)
        page = _page(await self.hooks.list_handler(context, params))
        return [_entry(tool) for tool in page.tools], page.next_cursor

    def run(self, arguments: dict[str, Any] | None) -> Any:
        context, params = self.context, self.params
        if arguments is not None:
            context = replace(context, params={**(context.params or {}), "arguments": arguments})
            params = params.model_copy(update={"arguments": arguments})
        return self.handler(context, params)

    def result_of(self, result: dict[str, Any]) -> Any:
        return result

    def explain(self, error: BaseException) -> tuple[Failure, BaseException]:
        cause = unwrapped(error, "mcp.server.mcpserver.")
        if isinstance(error, MCPError):
            return Failure.PROTOCOL, error
        if isinstance(error, _CRASHES):
            return Failure.OTHER, cause
        if isinstance(cause, ValidationError) and cause is error.__cause__:
            return Failure.REJECTED, cause
        if isinstance(error, exceptions.ToolError | exceptions.ResourceError):
            if self.hooks.high is None:  # A low-level server would hide its text.
                return Failure.OTHER, ToolError(str(error))
            return Failure.DELIBERATE, cause
        return Failure.OTHER, cause


def _unless_error(result: Any) -> Any:
    if isinstance(result, types.ErrorData):
        raise MCPError.from_error_data(result)
    return result


def _page(result: Any) -> types.ListToolsResult:
    if isinstance(result, types.ListToolsResult):
        return result
    return types.ListToolsResult.model_validate(_unless_error(result))


def _entry(tool: types.Tool) -> Entry:
    return entry(tool.name, tool.description, tool.input_schema, tool.output_schema)
