"""Calls the server's lookup functions for a call that is waiting for records."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from . import _plain
from ._events import trace
from ._native import Verdict, Waiting

Lookups = Mapping[str, Callable[[Any], Any]]
Offload = Callable[..., Awaitable[Any]]
"""Runs a function with its arguments, like `asyncio.to_thread`."""


def copied(lookups: Lookups | None) -> Lookups:
    for name, function in (lookups or {}).items():
        if not callable(function):
            raise TypeError(f"the lookup {name!r} is not a function")
    return dict(lookups or {})


def look_up(waiting: Waiting, lookups: Lookups) -> Verdict:
    try:
        records = {}
        for name, value in waiting.wanted().items():
            record = records[name] = lookups[name](value)
            if inspect.iscoroutine(record):
                record.close()
                raise TypeError(f"the lookup {name!r} is async: use check_async or admit_async")
        return _resume(waiting, records)
    except Exception as error:
        return waiting.fail(trace(error))


async def look_up_async(
    waiting: Waiting, lookups: Lookups, offload: Offload, run_plain: Offload
) -> Verdict:
    """`offload` is for waits on the store, and `run_plain` for lookups that are not async."""
    try:
        records = {}
        for name, value in waiting.wanted().items():
            function = lookups[name]
            is_async = inspect.iscoroutinefunction(function)
            record = function(value) if is_async else await run_plain(function, value)
            records[name] = await record if inspect.isawaitable(record) else record
        verdict: Verdict = await (offload if waiting.may_block else inline)(
            _resume, waiting, records
        )
        return verdict
    except Exception as error:
        return waiting.fail(trace(error))


async def inline(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _resume(waiting: Waiting, records: dict[str, Any]) -> Verdict:
    texts = {name: _plain.dumps(record) for name, record in records.items() if record is not None}
    return waiting.resume(records, texts)
