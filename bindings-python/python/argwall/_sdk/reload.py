"""Tells clients that the list of tools has changed when the policy's file has."""

import asyncio
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context
from typing import Any

from .._native import Server
from .request import Rpc


class PolicyWatch:
    def __init__(self, server: Server) -> None:
        self._server = server
        self.publish: Callable[[], Awaitable[None]] | None = None
        """Tells the clients that listen without a session."""
        self._listeners = weakref.WeakKeyDictionary[
            asyncio.AbstractEventLoop, weakref.WeakSet[Any]
        ]()
        self._sending: set[asyncio.Task[None]] = set()

    def add(self, rpc: Rpc) -> None:
        """Notes a client that has been given the list."""
        if not self._server.has_policy_file:
            return
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # Under trio, a change still takes effect with the next request.
            return
        if loop not in self._listeners:
            self._listeners[loop] = weakref.WeakSet()
            self._schedule(self._server.policy_version(), self._server.may_change_lists())
        if (listener := rpc.listener()) is not None:
            self._listeners[loop].add(listener)

    def _schedule(self, version: int, was_announcing: bool) -> None:
        # The timer keeps neither the server nor a request's context alive.
        reference = weakref.WeakMethod(self._poll)

        def poll() -> None:
            if (method := reference()) is not None:
                method(version, was_announcing)

        asyncio.get_running_loop().call_later(Server.POLL_SECONDS, poll, context=Context())

    def _poll(self, last_version: int, was_announcing: bool) -> None:
        version, is_announcing = self._server.policy_version(), self._server.may_change_lists()
        if version != last_version and (was_announcing or is_announcing):
            listeners = self._listeners[asyncio.get_running_loop()]
            senders = [listener.send_tool_list_changed for listener in listeners]
            for send in filter(None, [*senders, self.publish]):
                task = asyncio.create_task(_unless_gone(send))
                self._sending.add(task)
                task.add_done_callback(self._sending.discard)
        self._schedule(version, is_announcing)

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


async def _unless_gone(send: Callable[[], Awaitable[None]]) -> None:
    with suppress(Exception):
        await send()
