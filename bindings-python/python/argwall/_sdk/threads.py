"""Waits in threads that take nothing from the pool that the application's own tools run in."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from anyio import CapacityLimiter, fail_after, to_thread
from anyio.lowlevel import RunVar

_THREADS_FOR_EACH_TOOL = 32
_limiters = RunVar[defaultdict[str, CapacityLimiter]]("argwall.limiters")


def offload(tool: str, function: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
    """Each tool has its own threads, so a slow store holds up no tool that only looks at a path."""
    limiters = _limiters.get(None)
    if limiters is None:
        limiters = defaultdict(lambda: CapacityLimiter(_THREADS_FOR_EACH_TOOL))
        _limiters.set(limiters)
    return to_thread.run_sync(function, *arguments, limiter=limiters[tool])


async def within(seconds: float, work: Awaitable[Any]) -> Any:
    """Raises a timeout error once the time is up, even if `work` is waiting for a thread."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        with fail_after(seconds):
            return await work
    return await asyncio.wait_for(work, seconds)
