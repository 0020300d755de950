"""Stops a server from starting a task for a tool of a protected one that it mounts.

The parent would run the task, or report its outcome, where the child's guard cannot see it. Each
major version starts a task in its own function, which is wrapped here.
"""

from collections.abc import Awaitable, Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fastmcp.exceptions import ToolError

from ..admitted import admitted_call
from .releases import MAJOR

_REFUSAL = "This tool cannot run as a task: argwall must protect the outermost server for that."


@cache
def hook_mounted_tasks() -> None:
    if MAJOR == 2:
        _refuse_if("fastmcp.server.server", "handle_tool_as_task", _skips_guard_in_2)
    elif MAJOR == 3 and find_spec("docket") is not None:
        _refuse_if("fastmcp.server.tasks.routing", "submit_to_docket", _skips_guard_in_3)
    elif MAJOR >= 4 and find_spec("fastmcp_tasks") is not None:
        _refuse_if("fastmcp_tasks.extension", "create_task", _skips_guard_in_4)


def _refuse_if(module_name: str, name: str, skips_guard: Callable[..., Awaitable[bool]]) -> None:
    module = import_module(module_name)
    start_task = getattr(module, name)

    async def start_guarded_task(*arguments: Any, **options: Any) -> Any:
        if await skips_guard(*arguments):
            raise ToolError(_REFUSAL)
        return await start_task(*arguments, **options)

    setattr(module, name, start_guarded_task)


def _enforces(server: Any) -> bool:
    return hasattr(server, "_argwall") and not server._argwall.observes(None)


async def _skips_guard_in_2(server: Any, name: str, *_: Any) -> bool:
    function, children = (await server.get_tool(name)).fn, [server]
    while children:
        for child in [mounted.server for mounted in children.pop()._mounted_servers]:
            tools = (await child.get_tools()).values() if _enforces(child) else ()
            if any(getattr(tool, "fn", None) is function for tool in tools):
                return True
            children.append(child)
    return False


async def _skips_guard_in_3(*_: Any) -> bool:
    """Here the child has admitted the call, but the parent will answer for the task."""
    call = admitted_call()
    if call is None or call.permit.is_observed:
        return False
    request = import_module("mcp.server.lowlevel.server").request_ctx.get(None)
    return request is not None and not hasattr(request.session.fastmcp, "_argwall")


async def _skips_guard_in_4(tool: Any, *_: Any) -> bool:
    while tool is not None and not _enforces(child := getattr(tool, "_server", None)):
        inner = getattr(tool, "parent_tool", None)
        tool = inner if child is None else await child.get_tool(tool._original_name)
    return tool is not None
