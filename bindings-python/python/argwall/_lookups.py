"""Calls the server's lookup functions for a call that is waiting for records."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from . import _plain
from ._events import trace
from ._native import Waiting, setup_mistake

Lookups = Mapping[str, Callable[[Any], Any]]
Records = dict[str, Any]
Fetch = Callable[[list[Any]], Awaitable[list[Any]]]
"""Gives the record, or None, for each request of a round."""
Offload = Callable[..., Awaitable[Any]]
"""Runs a function with its arguments, like `asyncio.to_thread`."""


def copied(lookups: Lookups | None) -> Lookups:
    for name, function in (lookups or {}).items():
        if not callable(function):
            raise TypeError(setup_mistake("lookup_not_a_function", str(name)))
    return dict(lookups or {})


def look_up(step: Any, lookups: Lookups) -> Any:
    """Answers `step` for as long as it is a `Waiting`, and gives what it comes to."""
    records: Records = {}
    while isinstance(step, Waiting):
        try:
            found = []
            for request in step.requests:
                found.append(record := lookups[request["name"]](request["key"]))
                if inspect.iscoroutine(record):
                    record.close()
                    raise TypeError("a lookup is async: use check_async or admit_async")
            step = _answer(step, found, records)
        except Exception as error:
            step = step.fail(trace(error))
    return step


async def look_up_async(step: Any, fetch: Fetch, records: Records, offload: Offload) -> Any:
    """`offload` is for waits on the store."""
    while isinstance(step, Waiting):
        try:
            found = await fetch(step.requests)
            step = await (offload if step.may_block else inline)(_answer, step, found, records)
        except Exception as error:
            step = step.fail(trace(error))
    return step


async def call(function: Callable[[Any], Any], argument: Any, run_plain: Offload) -> Any:
    """Calls a function of the application's. `run_plain` is for one that is not async."""
    is_async = inspect.iscoroutinefunction(function)
    result = function(argument) if is_async else await run_plain(function, argument)
    return await result if inspect.isawaitable(result) else result


async def inline(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _answer(waiting: Waiting, found: list[Any], records: Records) -> Any:
    texts = [None if record is None else _plain.dumps(record) for record in found]
    for request, record in zip(waiting.requests, found, strict=True):
        if request["is_item"]:
            records[request["name"]] = [*(records.get(request["name"]) or ()), record]
        else:
            records[request["name"]] = record
    return waiting.answer(texts, records)
