"""Guards the high- and low-level servers of `mcp` 2."""

from collections.abc import Awaitable
from dataclasses import replace
from typing import Any

from mcp import MCPError, types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import exceptions
from mcp.server.mcpserver.tools import Tool

from ..._errors import ToolError
from ..admitted import admitted_call, note_exception
from ..mcp_server import McpRequest, ServerHooks
from ..mcp_tools import HighLevelTools
from ..protector import Protector, edited
from ..request import Explanation, Page, ToolEntry
from ..tracebacks import unwrapped
from .rpc import Handlers, Mcp2Rpc, Wrapper, summary, unless_error

_WRAPPERS = "mcp.server.mcpserver."
# In their place, 2.0 raises a plain `ToolError` with the crash's text.
_CRASHES = tuple(
    getattr(exceptions, name)
    for name in ("UnexpectedToolError", "UnexpectedResourceError")
    if hasattr(exceptions, name)
)
_DELIBERATE = (exceptions.ToolError, exceptions.ResourceError)
_FIRST_PAGE = types.PaginatedRequestParams()


def low_level(server: Any) -> Any:
    return server._lowlevel_server if isinstance(server, MCPServer) else server


def attach(server: Any, protector: Protector) -> None:
    if not isinstance(server, MCPServer | Server):
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    high = server if isinstance(server, MCPServer) else None
    Hooks(low_level(server), high, protector)
    if high is not None:
        _note_exceptions(high)


def _note_exceptions(server: MCPServer[Any]) -> None:
    """The high-level handler turns exceptions into results, so they are noted on their way."""
    call_tool = server.call_tool

    async def noting(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = await call_tool(*arguments, **keywords)
        except Exception as error:
            note_exception(error)
            cause, call = unwrapped(error, _WRAPPERS), admitted_call()
            if isinstance(cause, ToolError) and call is not None and not call.permit.is_observed:
                # Or else the SDK would log it as a crash.
                raise exceptions.ToolError(str(cause)) from cause
            raise
        note_exception(None)
        return result

    server.call_tool = noting  # type: ignore[method-assign]


class Hooks(ServerHooks):
    def __init__(self, low: Any, high: MCPServer[Any] | None, protector: Protector) -> None:
        self.low, self.high, self.protector = low, high, protector
        super().__init__(
            HighLevelTools(high._tool_manager, Tool, exceptions.ToolError) if high else None
        )
        wrappers: dict[str, Wrapper] = {
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
        }
        self.handlers = Handlers(low, protector, wrappers)

    def lists_its_manager(self) -> bool:
        handler = self.handlers.unwrapped.get("tools/list")
        return (
            self.high is not None
            and getattr(self.high.list_tools, "__func__", None) is MCPServer.list_tools
            and getattr(handler, "__func__", None) is MCPServer._handle_list_tools
        )

    def entry(self, tool: types.Tool) -> ToolEntry:
        return self.listed_entry(tool.name, tool.description, tool.input_schema, tool.output_schema)

    async def _list_tools(self, handler: Any, context: Any, params: Any) -> Any:
        result = await handler(context, params)
        page, request = _page(result), Mcp2Request(self, handler, context, params)
        is_whole = page.next_cursor is None and getattr(params, "cursor", None) is None
        caller, entries = await self.protector.callers.of(request), self.entries(page.tools)
        snapshot = await self.protector.listed(request, entries, is_whole, caller)
        names = [entry.name for entry in entries]
        seen, is_private = self.protector.describe(request, snapshot, names, caller)
        tools = [edited(t, seen[t.name], "input_schema") for t in page.tools if t.name in seen]
        if tools == page.tools and not is_private:
            return result
        scope = {"cache_scope": "private"} if is_private else {}
        return page.model_copy(update={"tools": tools, **scope})

    def _call_tool(self, handler: Any, context: Any, params: Any) -> Awaitable[Any]:
        request = Mcp2Request(self, handler, context, params)
        return self.protector.call(request, params.name, params.arguments)


class Mcp2Request(McpRequest):
    hooks: Hooks
    rpc: Mcp2Rpc

    def __init__(self, hooks: Hooks, handler: Any, context: Any, params: Any) -> None:
        super().__init__(hooks)
        self.handler, self.context, self.params = handler, context, params
        self.rpc = Mcp2Rpc(hooks.low, context)

    async def page(self, cursor: str | None, only: str | None) -> Page:
        handler = self.hooks.handlers.unwrapped.get("tools/list")
        if handler is None:
            return Page([])
        # This runs for each call, and `replace` would take longer than the rest of it.
        context = object.__new__(type(self.context))
        context.__dict__.update(self.context.__dict__, method="tools/list", params={})
        params = _FIRST_PAGE
        if cursor is not None:
            context.params, params = {"cursor": cursor}, types.PaginatedRequestParams(cursor=cursor)
        page = _page(await handler(context, params))
        return Page(self.hooks.entries(page.tools, only), page.next_cursor, page.ttl_ms)

    def run(self, arguments: dict[str, Any] | None) -> Any:
        context, params = self.context, self.params
        if arguments is not None:
            context = replace(context, params={**(context.params or {}), "arguments": arguments})
            params = params.model_copy(update={"arguments": arguments})
        return self.handler(context, params)

    def replace_round(self, state: str | None, keeps_responses: bool) -> None:
        self.context, self.params = self.rpc.with_round(self.params, state, keeps_responses)

    async def call_unguarded(self, name: str, arguments: dict[str, Any]) -> Any:
        context = replace(self.context, params={"name": name, "arguments": arguments})
        params = types.CallToolRequestParams(name=name, arguments=arguments)
        return unless_error(await self.handler(context, params))

    summary = staticmethod(summary)

    def answer(self, answer: dict[str, Any] | tuple[int, str]) -> Any:
        if isinstance(answer, tuple):
            raise MCPError(*answer)
        return answer

    def explain(self, error: BaseException) -> Explanation:
        cause = unwrapped(error, _WRAPPERS)
        if isinstance(error, MCPError):
            return "protocol", error
        if self.hooks.high is None:
            # A low-level server would hide the text even of these.
            is_deliberate = isinstance(error, _DELIBERATE) and not isinstance(error, _CRASHES)
            return "hidden_crash", ToolError(str(error)) if is_deliberate else cause
        if isinstance(error, _CRASHES):
            return "hidden_crash", cause
        return "sdk_tool_error" if isinstance(cause, _DELIBERATE) else "crash", cause


def _page(result: Any) -> types.ListToolsResult:
    if isinstance(result, types.ListToolsResult):
        return result
    return types.ListToolsResult.model_validate(unless_error(result))
