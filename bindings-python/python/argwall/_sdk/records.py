"""Fetches the records of a protected server's lookups, from functions or from its own tools."""

import json
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from anyio import to_thread

from .. import _lookups
from .._current import CheckedCall, current
from .._errors import ToolError
from .._lookups import Lookups
from .._native import TOOL_LOOKUP_SECONDS, Caller, record_of_result
from .request import Failure, Request, to_json
from .threads import within

_is_in_tool: ContextVar[bool] = ContextVar("argwall.is_in_lookup_tool", default=False)


async def fetch_records(
    lookups: Lookups, request: Request, caller: Caller, wanted: list[Any]
) -> list[Any]:
    if _is_in_tool.get():
        raise RuntimeError("a tool that answers a lookup made a call that needs another")
    run_plain = to_thread.run_sync if request.plain_functions_use_threads else _lookups.inline

    async def fetch_all() -> list[Any]:
        return [
            await _ask_tool(request, caller, *each["tool"])
            if each["tool"]
            else await _lookups.call(lookups[each["name"]], each["key"], run_plain)
            for each in wanted
        ]

    has_tools = any(each["tool"] for each in wanted)
    return await (within(TOOL_LOOKUP_SECONDS, fetch_all()) if has_tools else fetch_all())


async def _ask_tool(request: Request, caller: Caller, name: str, arguments: dict[str, Any]) -> Any:
    call = CheckedCall(name, arguments, caller, {})
    tokens = current.set(call), _is_in_tool.set(True)
    try:
        result = await request.call_unguarded(name, arguments)
        if call._raised is not None:
            raise call._raised
    except Exception as error:
        failure, cause = request.explain(error)
        if failure is Failure.DELIBERATE or isinstance(cause, ToolError):
            return None
        raise
    else:
        record = record_of_result(to_json(result))
        return _unwrapped(record) if await request.wraps_result(name) else record
    finally:
        current.reset(tokens[0])
        _is_in_tool.reset(tokens[1])


def _unwrapped(record: Any) -> Any:
    """What the tool returned. A wrapped None must not count as found, nor a wrapper hide fields."""
    if not isinstance(record, dict) or list(record) != ["result"]:
        return record
    if isinstance(record["result"], str):
        with suppress(ValueError):
            return json.loads(record["result"])
    return record["result"]
