"""Guards the high- and low-level servers of `mcp` 1."""

import re
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from mcp import McpError, types
from mcp.server import Server
from mcp.server.fastmcp import FastMCP
from mcp.server.fastmcp.exceptions import ToolError
from mcp.server.fastmcp.tools import Tool
from mcp.server.lowlevel.server import request_ctx

from .. import tasks
from ..admitted import admitted_call, note_exception
from ..mcp_server import McpRequest, ServerHooks
from ..mcp_tools import HighLevelTools
from ..protector import Protector, edited
from ..request import Explanation, Page, ResultSummary, ToolEntry
from ..tracebacks import origin, stayed_in_sdk, unwrapped
from .rpc import Handlers, Mcp1Rpc, Wrapper, on_exception, result_or_error

_CLIENT_ERROR = re.compile(r"Error calling .*?\. Status code: 4\d\d\.")


def low_level(server: Any) -> Any:
    return server._mcp_server if isinstance(server, FastMCP) else server


def attach(server: Any, protector: Protector) -> None:
    if not isinstance(server, FastMCP | Server):
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    Hooks(low_level(server), server if isinstance(server, FastMCP) else None, protector)


class Hooks(ServerHooks):
    def __init__(self, low: Any, high: Any, protector: Protector) -> None:
        self.low, self.protector = low, protector
        super().__init__(HighLevelTools(high._tool_manager, Tool, ToolError) if high else None)
        self._get_tool = low._get_cached_tool_definition
        is_plain = high and getattr(high.list_tools, "__func__", None) is FastMCP.list_tools
        self._plain_list = low.request_handlers[types.ListToolsRequest] if is_plain else object()
        on_exception(low, note_exception)
        low._get_cached_tool_definition = self._get_tool_without_output
        wrappers: dict[type, Wrapper] = {
            types.ListToolsRequest: self._list_tools,
            types.CallToolRequest: self._call_tool,
        }
        self.handlers = Handlers(low, protector, wrappers)

    def lists_its_manager(self) -> bool:
        return self.handlers.unwrapped.get(types.ListToolsRequest) is self._plain_list

    def entry(self, tool: types.Tool) -> ToolEntry:
        return self.listed_entry(tool.name, tool.description, tool.inputSchema, tool.outputSchema)

    async def _get_tool_without_output(self, tool_name: str) -> Any:
        """The SDK's own check of a result would quote it, and not say that the tool did run."""
        tool, call = await self._get_tool(tool_name), admitted_call()
        if tool is None or tool.outputSchema is None or call is None or call.permit.is_observed:
            return tool
        return tool.model_copy(update={"outputSchema": None})

    async def _list_tools(self, handler: Any, message: Any) -> Any:
        result = await handler(message)
        if message is None:
            return result  # The SDK is filling its own cache.
        page, request = _root(result), Mcp1Request(self, handler, message)
        is_whole = page.nextCursor is None and getattr(message.params, "cursor", None) is None
        caller, entries = await self.protector.callers.of(request), self.entries(page.tools)
        snapshot = await self.protector.listed(request, entries, is_whole, caller)
        seen, _ = self.protector.describe(request, snapshot, [e.name for e in entries], caller)
        tools = [edited(t, seen[t.name], "inputSchema") for t in page.tools if t.name in seen]
        return types.ServerResult(page.model_copy(update={"tools": tools}))

    def _call_tool(self, handler: Any, message: Any) -> Awaitable[Any]:
        request, params = Mcp1Request(self, handler, message), message.params
        return self.protector.call(request, params.name, params.arguments)


class Mcp1Request(McpRequest):
    plain_functions_use_threads = False
    hooks: Hooks
    rpc: Mcp1Rpc

    def __init__(self, hooks: Hooks, handler: Any, message: Any) -> None:
        super().__init__(hooks)
        self.handler, self.message = handler, message
        self.rpc = Mcp1Rpc(hooks.low)
        self.context = self.rpc.context

    async def page(self, cursor: str | None, only: str | None) -> Page:
        handler = self.hooks.handlers.unwrapped.get(types.ListToolsRequest)
        if handler is None:
            return Page([])
        params = None if cursor is None else types.PaginatedRequestParams(cursor=cursor)
        page = _root(await handler(types.ListToolsRequest(method="tools/list", params=params)))
        return Page(self.hooks.entries(page.tools, only), page.nextCursor)

    def run(self, arguments: dict[str, Any] | None) -> Any:
        if self.rpc.asks_for_task():
            self._mask_task(self.context.experimental)
        if arguments is None:
            return self.handler(self.message)
        checked = self.message.params.model_copy(update={"arguments": arguments})
        return self.handler(self.message.model_copy(update={"params": checked}))

    async def call_unguarded(self, name: str, arguments: dict[str, Any]) -> Any:
        params = types.CallToolRequestParams(name=name, arguments=arguments)
        context = self.context
        if self.rpc.asks_for_task():
            context = replace(
                context, experimental=replace(context.experimental, task_metadata=None)
            )
        token = request_ctx.set(context)
        try:
            return _root(await self.handler(self.message.model_copy(update={"params": params})))
        finally:
            request_ctx.reset(token)

    def _mask_task(self, experimental: Any) -> None:
        """`run_task` sends the client the text of whatever its work raises."""
        run_task, name = experimental.run_task, self.message.params.name

        def run_masked_task(work: Any, **options: Any) -> Any:
            async def masked_work(task: Any) -> Any:
                try:
                    return await work(task)
                except (McpError, ToolError):
                    raise
                except Exception as error:
                    raise tasks.masked(self.hooks.protector, name, error) or error from None

            return run_task(masked_work, **options)

        experimental.run_task = run_masked_task

    def summary(self, result: Any) -> ResultSummary:
        root = _root(result)
        if type(root) is types.CallToolResult:
            return root.isError is True, None, root.structuredContent
        is_task = not hasattr(root, "content") and hasattr(root, "task")
        return getattr(root, "isError", None) is True, "task" if is_task else None, None

    def answer(self, answer: dict[str, Any] | tuple[int, str]) -> Any:
        return result_or_error(answer)

    def explain(self, error: BaseException) -> Explanation:
        cause = unwrapped(error, "mcp.server.fastmcp.tools.")
        if type(cause).__module__.startswith("jsonschema.") and stayed_in_sdk(error):
            # For an observed call, it may be the SDK's check of the result.
            return None if cause is error else "crash", cause
        # fastapi-mcp has no other way to pass on what its API found wrong with a call.
        is_client_error = origin(cause) == "fastapi_mcp.server" and _CLIENT_ERROR.match(str(cause))
        if isinstance(cause, ToolError) or is_client_error:
            return "sdk_tool_error", cause
        return "protocol" if isinstance(cause, McpError) else "crash", cause


def _root(result: Any) -> Any:
    if isinstance(result, types.ErrorData):
        raise McpError(result)
    return getattr(result, "root", result)
