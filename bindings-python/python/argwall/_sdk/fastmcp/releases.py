"""What differs between FastMCP's major versions in finding a tool."""

from collections.abc import Sequence
from contextvars import ContextVar
from importlib import import_module
from typing import Any

import fastmcp
from fastmcp.server.middleware import middleware
from fastmcp.tools import FunctionTool

MAJOR = int(fastmcp.__version__.partition(".")[0])
IS_ON_MCP_1 = MAJOR < 4
# Older releases give the function of a task its arguments as they were sent.
CONVERTS_TASKS = MAJOR >= 4 or hasattr(FunctionTool, "coerce_task_arguments")
RUN_MIDDLEWARE = "_apply_middleware" if MAJOR == 2 else "_run_middleware"

function_tools: Any = import_module(FunctionTool.__module__)
dispatch_phase: ContextVar[str] | None = getattr(middleware, "_dispatch_phase", None)
_version_in: Any = MAJOR > 2 and getattr(
    import_module("fastmcp.server.middleware.authorization"), "_requested_version", None
)
_version: ContextVar[Any] = ContextVar("argwall.version", default=None)


def note_versions(server: Any) -> None:
    """Early releases of 3 do not show middleware which version of a tool is called."""
    if MAJOR == 2 or _version_in:
        return
    call_tool = server.call_tool

    async def noting(*arguments: Any, version: Any = None, **options: Any) -> Any:
        token = _version.set(version)
        try:
            return await call_tool(*arguments, version=version, **options)
        finally:
            _version.reset(token)

    server.call_tool = noting


def requested_version(message: Any) -> Any:
    return _version_in(message.meta) if _version_in else _version.get()


def listed_name(tool: Any) -> str:
    name: str = tool.key if MAJOR == 2 else tool.name
    return name


async def get_tool(server: Any, name: str, version: Any) -> Any:
    """The tool that this request would run by that name, or None."""
    if MAJOR > 2:
        return await server.get_tool(name, version)
    tool = (await server.get_tools()).get(name)
    return tool if tool is not None and server._should_enable_component(tool) else None


async def list_tools(server: Any) -> Sequence[Any]:
    """The list for this request, through all middleware."""
    tools: Sequence[Any] = await (
        server._list_tools_middleware() if MAJOR == 2 else server.list_tools()
    )
    return tools


def call_without_middleware(server: Any, step: Any) -> Any:
    if MAJOR == 2:
        return server._call_tool(step)
    return server.call_tool(step.message.name, step.message.arguments, run_middleware=False)


async def registered_tools(server: Any) -> dict[str, Any]:
    """Also the tools that are disabled, closed to this caller, or found only by a search."""
    if MAJOR == 2:
        return dict(await server.get_tools())
    tools = {tool.name: tool for tool in await super(fastmcp.FastMCP, server).list_tools()}
    for name in [tool.name for tool in await server._list_tools()]:
        if name not in tools and (tool := await server.get_tool(name)) is not None:
            tools[name] = tool
    return tools
