"""Tells clients that the list of tools has changed when the policy's file has."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from .._native import PolicyWatch, Server
from .request import Rpc

Send = Callable[[], Awaitable[None]]
Poll = Callable[[], list[Send] | None]
"""Gives what must be sent now, or None once the server is gone."""

_sending: set[asyncio.Task[None]] = set()


class ListChanges:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.publish: Send | None = None
        """Tells the clients that listen without a session."""
        self._listeners = weakref.WeakKeyDictionary[Any, weakref.WeakSet[Any]]()
        """By the event loop that serves them."""

    def add(self, rpc: Rpc) -> None:
        """Notes a client that has been given the list."""
        if not self._server.has_policy_file:
            return
        loop, keep_polling = _running_loop()
        if loop not in self._listeners:
            self._listeners[loop] = weakref.WeakSet()
            keep_polling(self._poller(self._listeners[loop]))
        if (listener := rpc.listener()) is not None:
            self._listeners[loop].add(listener)

    def _poller(self, listeners: weakref.WeakSet[Any]) -> Poll:
        # It outlives the request, and must not keep the server alive.
        reference, watch = weakref.ref(self), PolicyWatch(self._server)

        def poll() -> list[Send] | None:
            if (changes := reference()) is None:
                return None
            if not watch.poll():
                return []
            senders = [listener.send_tool_list_changed for listener in listeners]
            return [*filter(None, [*senders, changes.publish])]

        return poll

    def advertise(self, low: Any, member: str) -> None:
        """Sets the capability `member` of `tools`, or else clients ignore the notification."""
        if not self._server.has_policy_file:
            return
        get_capabilities = low.get_capabilities

        def with_list_changed(*arguments: Any, **keywords: Any) -> Any:
            capabilities = get_capabilities(*arguments, **keywords)
            is_sessionless = (keywords.get("protocol_version") or "") >= "2026"
            if (
                capabilities.tools is not None
                and self._server.may_change_lists()
                and not is_sessionless
            ):
                setattr(capabilities.tools, member, True)
            return capabilities

        low.get_capabilities = with_list_changed


def _running_loop() -> tuple[object, Callable[[Poll], None]]:
    """anyio has no way to start work that outlives its request, so each library's own is used."""
    try:
        return asyncio.get_running_loop(), _poll_on_asyncio
    except RuntimeError:
        import trio

        return trio.lowlevel.current_trio_token(), _poll_on_trio


def _poll_on_asyncio(poll: Poll) -> None:
    """A timer, since a task that is still pending when its loop closes would be complained of."""

    def tick() -> None:
        if (senders := poll()) is None:
            return
        for send in senders:
            _sending.add(task := asyncio.create_task(_unless_gone(send)))
            task.add_done_callback(_sending.discard)
        _poll_on_asyncio(poll)

    asyncio.get_running_loop().call_later(PolicyWatch.POLL_SECONDS, tick, context=Context())


def _poll_on_trio(poll: Poll) -> None:
    import trio

    async def keep_polling() -> None:
        while (senders := poll()) is not None:
            for send in senders:
                trio.lowlevel.spawn_system_task(_unless_gone, send)
            await trio.sleep(PolicyWatch.POLL_SECONDS)

    trio.lowlevel.spawn_system_task(keep_polling)


async def _unless_gone(send: Send) -> None:
    with suppress(Exception):
        await send()
