"""Runs a FastMCP server's middleware for tools, with the guard among it.

The guard stands where `protect` was called, so earlier middleware can still rewrite a call or say
who is calling. But whatever the order, nothing is answered unchecked, and a keyed call runs once.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from typing import Any

from fastmcp import exceptions
from fastmcp.server.middleware import Middleware
from fastmcp.server.middleware.error_handling import RetryMiddleware

from ..._native import Caller
from ..admitted import admitted_call
from ..entries import ToolEntries
from ..protector import Protector, edited
from ..request import Rpc
from . import releases
from .models import convert_early
from .releases import MAJOR, dispatch_phase
from .request import FastMcpRequest, Next, linked, reading

_CALL_HOOKS = ("__call__", "_dispatch_handler", "on_call_tool", "on_message", "on_request")

_running: ContextVar[FastMcpRequest | None] = ContextVar("argwall.running", default=None)


class Chain:
    def __init__(self, server: Any, protector: Protector, rpc_of: Callable[[Any], Rpc]) -> None:
        self.server, self.protector, self.rpc_of = server, protector, rpc_of
        self.entries = ToolEntries()
        self._earlier = list(server.middleware)
        self._split: tuple[Any, list[Any], list[Any]] = (None, [], [])
        self._run_unguarded = getattr(server, releases.RUN_MIDDLEWARE)
        setattr(server, releases.RUN_MIDDLEWARE, self._run)
        if MAJOR > 2:
            self._get_tool, server.get_tool = server.get_tool, self._get_checked_tool
        _stop_retries_of_keyed_calls()

    def _run(self, context: Any, call_next: Next, **options: Any) -> Awaitable[Any]:
        phase = options.get("phase", "all")
        if phase != "outer" and context.method == "tools/call":
            return _in_phase(phase, self._call, context, call_next)
        if phase != "outer" and context.method == "tools/list" and reading.get() is not self.server:
            return _in_phase(phase, self._list, context, call_next)
        return self._run_unguarded(context, call_next, **options)  # type: ignore[no-any-return]

    def _sides(self) -> tuple[list[Any], list[Any]]:
        """The middleware ahead of the guard, and that behind it."""
        chain = self.server.middleware
        is_earlier = [any(each is other for other in self._earlier) for each in chain]
        end = max((index + 1 for index, earlier in enumerate(is_earlier) if earlier), default=0)
        ahead, caches = chain[:end], list[Any]()
        if not self.protector.server.observes(None):
            caches = [each for each in ahead if _is_cache(each)]
        return [each for each in ahead if each not in caches], caches + chain[end:]

    def _sides_for_calls(self) -> tuple[list[Any], list[Any]]:
        if self._split[0] != self.server.middleware:
            ahead, behind = ([*filter(_sees_calls, side)] for side in self._sides())
            self._split = (list(self.server.middleware), ahead, behind)
        return self._split[1:]

    def _request(self, step: Any, call_next: Next) -> FastMcpRequest:
        rpc = self.rpc_of(step.fastmcp_context)
        return FastMcpRequest(self.server, self.entries, rpc, step, call_next)

    def _call(self, step: Any, call_next: Next) -> Awaitable[Any]:
        ahead, behind = self._sides_for_calls()
        if ahead:
            return self._call_through(ahead, behind, step, call_next)
        return self._guard(behind, call_next, step)

    def _guard(self, behind: list[Any], call_next: Next, step: Any) -> Awaitable[Any]:
        request = self._request(step, call_next)
        request.call_next = partial(self._run_admitted, request, call_next)
        request.behind = behind
        return self.protector.call(request, step.message.name, step.message.arguments)

    async def _call_through(
        self, ahead: list[Any], behind: list[Any], step: Any, call_next: Next
    ) -> Any:
        name, latest, is_guarded = step.message.name, step, False
        is_served_ahead = await self._is_served_by_middleware(ahead, step)

        def noting(call_next: Next, context: Any) -> Awaitable[Any]:
            nonlocal latest
            latest = context
            return call_next(context)

        def at_guard(step: Any) -> Awaitable[Any]:
            nonlocal is_guarded
            is_guarded = True
            if is_served_ahead and step.message.name == name:
                return linked(behind, call_next)(step)
            return self._guard(behind, call_next, step)

        start: Next = at_guard
        for middleware in reversed(ahead):
            start = partial(middleware, call_next=partial(noting, start))
        if is_served_ahead:
            return await self._guard([], start, step)
        result = await start(step)
        if is_guarded or getattr(result, "is_error", False) is True:
            return result

        async def answered(step: Any) -> Any:
            return result

        # Middleware has answered by itself, as a cache does. The caller gets that only if the call
        # would have been admitted.
        request = self._request(latest, answered)
        return await self.protector.call(request, latest.message.name, latest.message.arguments)

    async def _is_served_by_middleware(self, ahead: list[Any], step: Any) -> bool:
        """Whether only middleware lists the tool, which may then run ahead of the guard."""
        if not any(_overrides(each, "on_list_tools") for each in ahead):
            return False
        name, version = step.message.name, releases.requested_version(step.message)
        if await releases.get_tool(self.server, name, version) is not None:
            return False
        request = self._request(step, self._run_unguarded)
        caller = await self.protector.callers.of(request)
        return (await self.protector.lists.offered(request, caller, name)).has_tool(name)

    async def _run_admitted(self, request: FastMcpRequest, call_next: Next, step: Any) -> Any:
        call, behind = admitted_call(), request.behind
        assert call is not None
        model = call.model if call.permit.reads_arguments else None
        if model is not None and (model.may_be_skipped or request.is_task()):
            call_next = partial(convert_early, call, call_next)
        if behind and call.permit.runs_once:
            # A cache sees neither key nor caller, and would give one call another's result.
            return await _once([each for each in behind if not _is_cache(each)], call_next, step)
        # Middleware further in may change which tools the caller can reach.
        token = _running.set(None if behind else request)
        try:
            return await linked(behind, call_next)(step)
        finally:
            _running.reset(token)

    async def _get_checked_tool(self, name: str, version: Any = None) -> Any:
        """The server finds a call's tool once more to run it. That is slow, and may find
        another."""
        request = _running.get()
        if request is not None and request.server is self.server:
            tool, request.tool = request.tool, None
            if tool is not None and (name, version) == (request.step.message.name, request.version):
                return tool
        return await self._get_tool(name, version)

    async def _list(self, step: Any, call_next: Next) -> Sequence[Any]:
        """The list is filtered last of all, so that no cache holds one caller's for another."""
        (ahead, behind), protector = self._sides(), self.protector
        request, callers = self._request(step, call_next), list[Caller]()

        async def at_guard(step: Any) -> Any:
            callers.append(await protector.callers.of(request))
            return await linked(behind, call_next)(step)

        tools = await linked(ahead, at_guard)(step)
        caller = callers[-1] if callers else await protector.callers.of(request)
        entries = [await request.entry(releases.listed_name(tool), tool) for tool in tools]
        latest = {entry.name: entry for entry in entries}
        snapshot = await protector.listed(request, list(latest.values()), True, caller)
        seen, is_private = protector.describe(request, snapshot, list(latest), caller)
        hints = getattr(self.server._mcp_server, "cache_hints", {})
        if is_private and "tools/list" in hints:
            hints["tools/list"] = replace(hints["tools/list"], scope="private")
        shown = []
        for tool, (name, json, _) in zip(tools, entries, strict=True):
            view = seen
            if json != latest[name].json:  # Another version of the tool.
                view, _ = protector.describe(
                    request, snapshot.with_tool(name, json), [name], caller
                )
            shown += [edited(tool, view[name], "parameters")] if name in view else []
        return shown


def _in_phase(phase: str, work: Callable[..., Awaitable[Any]], *arguments: Any) -> Awaitable[Any]:
    if dispatch_phase is None or dispatch_phase.get() == phase:
        return work(*arguments)

    async def run() -> Any:
        token = dispatch_phase.set(phase)
        try:
            return await work(*arguments)
        finally:
            dispatch_phase.reset(token)

    return run()


def _overrides(middleware: Any, hook: str) -> bool:
    method = getattr(getattr(middleware, hook, None), "__func__", None)
    return method is not getattr(Middleware, hook)


def _sees_calls(middleware: Any) -> bool:
    return any(_overrides(middleware, hook) for hook in _CALL_HOOKS)


def _is_cache(middleware: Any) -> bool:
    return any(kind.__name__ == "ResponseCachingMiddleware" for kind in type(middleware).__mro__)


async def _once(behind: list[Any], call_next: Next, step: Any) -> Any:
    """Middleware that tries a keyed call again gets the first try's outcome."""
    outcomes: list[Any] = []

    async def first_try(step: Any) -> Any:
        if not outcomes:
            outcomes.append(exceptions.ToolError("This call is already running."))
            try:
                outcomes[0] = await call_next(step)
            except Exception as error:
                outcomes[0] = error
        if isinstance(outcomes[0], Exception):
            raise outcomes[0]
        return outcomes[0]

    return await linked(behind, first_try)(step)


@cache
def _stop_retries_of_keyed_calls() -> None:
    """This also reaches the middleware of a mounted server, and spares the waits between tries."""
    should_retry = RetryMiddleware._should_retry

    def should_retry_unless_keyed(middleware: Any, error: Exception) -> bool:
        call = admitted_call()
        return (call is None or not call.permit.runs_once) and should_retry(middleware, error)

    RetryMiddleware._should_retry = should_retry_unless_keyed  # type: ignore[method-assign,assignment]
