"""The adapter for `mcp` 1, which has no middleware: it wraps the low-level server's handlers."""

import sys
from functools import partial
from typing import Any

from mcp import McpError, types
from mcp.server import Server
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from pydantic import ValidationError

from .._current import note_exception
from .decoding import keep_checked_strings
from .exchange import (
    Entry,
    Exchange,
    Failure,
    Shape,
    entry,
    frames,
    http_token,
    mark_protected,
    read_pages,
    stayed_in_sdk,
    unwrapped,
)
from .protector import Protector


def attach(server: Any, protector: Protector) -> None:
    if isinstance(server, FastMCP):
        low = server._mcp_server
        is_plain = getattr(server.list_tools, "__func__", None) is FastMCP.list_tools
        handlers = Handlers(low, server._tool_manager, protector)
        handlers.lists_its_manager = is_plain
    elif isinstance(server, Server):
        low, handlers = server, Handlers(server, None, protector)
    else:
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    make_error_result, get_tool = low._make_error_result, low._get_cached_tool_definition
    mark_protected(low)

    def make_noted_error_result(message: str) -> Any:
        # The SDK calls this in the `except` block that would send an exception's text.
        note_exception(sys.exc_info()[1])
        return make_error_result(message)

    async def get_tool_without_output(tool_name: str) -> Any:
        # The SDK's own check of a result would quote it, and not say that the tool did run.
        tool = await get_tool(tool_name)
        return tool.model_copy(update={"outputSchema": None}) if tool else None

    low._make_error_result = make_noted_error_result  # type: ignore[method-assign,assignment]
    low._get_cached_tool_definition = get_tool_without_output  # type: ignore[method-assign]
    low.request_handlers = handlers


class Handlers(dict[type, Any]):
    """The server's table of handlers. It guards those for tools, whenever they are set."""

    def __init__(self, low: Server[Any, Any], manager: Any, protector: Protector) -> None:
        self.low, self.manager, self.protector = low, manager, protector
        self.lists_its_manager = False
        """Whether the tool manager alone decides the list, so that one tool can be read from it."""
        self.list_handler: Any = None
        for request, handler in low.request_handlers.items():
            self[request] = handler

    def __setitem__(self, request: type, handler: Any) -> None:
        if request is types.ListToolsRequest:
            self.lists_its_manager = False
            self.list_handler, handler = handler, partial(self.list_tools, handler)
        elif request is types.CallToolRequest:
            handler = partial(self.call_tool, handler)
        super().__setitem__(request, handler)

    def update(self, *others: Any, **keywords: Any) -> None:
        for request, handler in dict(*others, **keywords).items():
            self[request] = handler

    async def list_tools(self, handler: Any, request: Any) -> Any:
        result = await handler(request)
        if request is None:
            return result  # The SDK is filling its own cache.
        page = _root(result)
        entries = [_entry(tool) for tool in page.tools]
        described, _ = await self.protector.describe(Request(self, handler, request), entries)
        tools = [
            tool.model_copy(
                update={"description": new.get("description"), "inputSchema": new["inputSchema"]}
            )
            for tool, new in zip(page.tools, described, strict=True)
            if new is not None
        ]
        return types.ServerResult(page.model_copy(update={"tools": tools}))

    async def call_tool(self, handler: Any, request: Any) -> Any:
        params, exchange = request.params, Request(self, handler, request)
        return await self.protector.call(exchange, params.name, params.arguments, False)


class Request(Exchange):
    plain_functions_use_threads = False

    def __init__(self, handlers: Handlers, handler: Any, request: Any) -> None:
        self.handlers, self.handler, self.request = handlers, handler, request
        try:
            self.context = handlers.low.request_context
        except LookupError:
            self.context = None
        self.http = getattr(self.context, "request", None)

    def token(self) -> Any:
        # Over HTTP the SDK's context variable holds the token that opened the session.
        return get_access_token() if self.http is None else http_token(self.http)

    def session(self) -> str | None:
        # A stateless server, which never sees a handshake, and SSE do not check the header.
        if self.context.session.client_params is None or "session_id" in self.http.query_params:
            return None
        session: str | None = self.http.headers.get("mcp-session-id")
        return session

    def at_hand(self, name: str) -> Entry | None:
        tool = self.handlers.manager.get_tool(name) if self.handlers.manager else None
        if tool is None:
            return None
        keep_checked_strings(tool)
        if self.handlers.lists_its_manager:
            return entry(tool.name, tool.description, tool.parameters, tool.output_schema)
        return None

    async def find(self, name: str) -> Entry | None:
        if self.handlers.lists_its_manager:
            return None
        return next(iter(await read_pages(self._page, until=name)), None)

    async def offered(self) -> list[Entry]:
        return await read_pages(self._page)

    async def _page(self, cursor: str | None) -> tuple[list[Entry], str | None]:
        if self.handlers.list_handler is None:
            return [], None
        params = types.PaginatedRequestParams(cursor=cursor) if cursor else None
        request = types.ListToolsRequest(method="tools/list", params=params)
        page = _root(await self.handlers.list_handler(request))
        return [_entry(tool) for tool in page.tools], page.nextCursor

    def run(self, arguments: dict[str, Any] | None) -> Any:
        if arguments is None:
            return self.handler(self.request)
        checked = self.request.params.model_copy(update={"arguments": arguments})
        return self.handler(self.request.model_copy(update={"params": checked}))

    def shape(self, result: Any) -> Shape:
        root = _root(result)
        is_task = not hasattr(root, "content") and hasattr(root, "task")
        return getattr(root, "isError", None) is True, "task" if is_task else None, None

    def result_of(self, result: dict[str, Any]) -> Any:
        kind = types.CallToolResult if "content" in result else types.CreateTaskResult
        return types.ServerResult(kind.model_validate(result))

    def protocol_error(self, code: int, message: str) -> Exception:
        return McpError(types.ErrorData(code=code, message=message))

    def explain(self, error: BaseException) -> tuple[Failure, BaseException]:
        cause = unwrapped(error, "mcp.server.fastmcp.tools.")
        functions = [function for _, function in frames(cause)]
        if isinstance(cause, ValidationError):
            refuses_arguments = "call_fn_with_arg_validation" in functions
        else:
            is_from_jsonschema = type(cause).__module__.startswith("jsonschema.")
            refuses_arguments = is_from_jsonschema and functions == ["handler", "validate"]
        if refuses_arguments and stayed_in_sdk(error) and stayed_in_sdk(cause):
            # Behind a second wrapper, it was a tool's own call to another that was refused.
            is_outermost = cause in (error, error.__cause__)
            return Failure.REJECTED if is_outermost else Failure.OTHER, cause
        if isinstance(cause, ToolError):
            return Failure.DELIBERATE, cause
        return Failure.PROTOCOL if isinstance(cause, McpError) else Failure.OTHER, cause


def _root(result: Any) -> Any:
    if isinstance(result, types.ErrorData):
        raise McpError(result)
    return getattr(result, "root", result)


def _entry(tool: types.Tool) -> Entry:
    return entry(tool.name, tool.description, tool.inputSchema, tool.outputSchema)
