"""Fetches the records of a protected server's lookups, from functions or from its own tools."""

from contextvars import ContextVar
from typing import Any

from anyio import to_thread

from .. import _lookups
from .._current import CheckedCall, current
from .._lookups import Lookups
from .._native import TOOL_LOOKUP_SECONDS, Caller, record_of_result
from .._thrown import ShownErrors, thrown_of
from .request import Request, to_json
from .threads import within

_is_in_tool: ContextVar[bool] = ContextVar("argwall.is_in_lookup_tool", default=False)


async def fetch_records(
    lookups: Lookups, shown: ShownErrors, request: Request, caller: Caller, wanted: list[Any]
) -> list[Any]:
    if _is_in_tool.get():
        raise RuntimeError("a tool that answers a lookup made a call that needs another")
    run_plain = to_thread.run_sync if request.plain_functions_use_threads else _lookups.inline

    async def fetch_all() -> list[Any]:
        return [
            await _ask_tool(request, caller, shown, each["tool"])
            if each["tool"]
            else await _lookups.call(lookups[each["name"]], each["key"], run_plain)
            for each in wanted
        ]

    has_tools = any(each["tool"] for each in wanted)
    return await (within(TOOL_LOOKUP_SECONDS, fetch_all()) if has_tools else fetch_all())


async def _ask_tool(
    request: Request, caller: Caller, shown: ShownErrors, tool: tuple[str, dict[str, Any], int]
) -> Any:
    name, arguments, record_use = tool
    call = CheckedCall(name, arguments, caller, {})
    tokens = current.set(call), _is_in_tool.set(True)
    try:
        result = await request.call_unguarded(name, arguments)
        if call._raised is not None:
            raise call._raised
    except Exception as error:
        by_sdk, cause = request.explain(error)
        if thrown_of(cause, by_sdk or "crash", shown).is_meant_for_model:
            return None
        raise
    else:
        return record_of_result(to_json(result), record_use)
    finally:
        current.reset(tokens[0])
        _is_in_tool.reset(tokens[1])
