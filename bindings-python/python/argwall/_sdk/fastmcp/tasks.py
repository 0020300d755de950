"""FastMCP's background tasks, which run in a worker, out of the guard's sight.

A crash is masked when its outcome is read for a client, so it does not matter where the worker is.
"""

import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import mcp
from fastmcp import exceptions
from fastmcp.tools import FunctionTool

from ..._native import Thrown
from .. import tasks
from .models import converted_early
from .releases import CONVERTS_TASKS, MAJOR

_TOOL_IN_KEY = re.compile(r":tool:(?:tool%3A)?([^:]*?)(?:%40[^:]*)?(?::|$)")
# How version 4's worker words a crash.
_CRASH = re.compile(r"Error calling tool ['\"].*?['\"]: ")
_DELIBERATE = (exceptions.FastMCPError, getattr(mcp, "MCPError", None) or mcp.McpError)  # type: ignore[attr-defined,unused-ignore]


@cache
def hook_tasks() -> None:
    """Hooks the task packages once, if they are installed. Other servers stay as they were."""
    if find_spec("docket") is not None:
        _mask_outcomes(import_module("docket.execution").Execution)
    if MAJOR >= 4 and find_spec("fastmcp_tasks") is not None:
        _use_checked_values(import_module("fastmcp_tasks.creation"))
    elif MAJOR == 3 and CONVERTS_TASKS:
        _use_checked_values(FunctionTool)


def _mask_outcomes(execution_class: Any) -> None:
    get_result = execution_class.get_result

    async def get_masked_result(execution: Any, *arguments: Any, **options: Any) -> Any:
        protector, found = tasks.serving.get(), _TOOL_IN_KEY.search(execution.key)
        if protector is None or found is None:
            return await get_result(execution, *arguments, **options)
        try:
            result = await get_result(execution, *arguments, **options)
        except _DELIBERATE:
            raise
        except Exception as error:
            raise tasks.masked(protector, unquote(found[1]), error) or error from None
        for block in result.content if getattr(result, "is_error", False) is True else ():
            if _CRASH.match(getattr(block, "text", "")):
                crash = Thrown("crash", 0, block.text, block.text)
                block.text = protector.server.mask(unquote(found[1]), crash) or block.text
        return result

    execution_class.get_result = get_masked_result


def _use_checked_values(owner: Any) -> None:
    coerce = owner.coerce_task_arguments

    def coerce_once(tool: Any, arguments: dict[str, Any], **options: Any) -> Any:
        early = converted_early.get()
        if early is not None and early.function is getattr(tool, "fn", None):
            return early.values
        return coerce(tool, arguments, **options)

    owner.coerce_task_arguments = coerce_once
