"""Fetches the records of a protected server's lookups, from functions or from its own tools."""

from typing import Any

from anyio import to_thread

from .. import _lookups
from .._lookups import Lookups
from .._native import Caller
from .request import Request


async def fetch_records(
    lookups: Lookups, request: Request, caller: Caller, wanted: list[Any]
) -> list[Any]:
    run_plain = to_thread.run_sync if request.plain_functions_use_threads else _lookups.inline
    return [await _lookups.call(lookups[each["name"]], each["key"], run_plain) for each in wanted]
