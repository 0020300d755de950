"""Reads a server's tools when the native `Server` asks for them."""

from collections.abc import Awaitable, Callable
from functools import partial
from threading import get_ident

from anyio import Event

from .._events import trace
from .._native import Caller, Pager, Server, Snapshot
from .request import Page, Request, ToolEntry
from .threads import offload

# Python servers change their tools unannounced. So a list is asked for on every call if it is this
# short, and otherwise once it is this old, unless the server says how long it holds.
_SHORT_LIST = 64
_TTL_MS = 5000


class ToolLists:
    """A `Caller` stands for the list that it is offered, and None for all that are registered."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._readings: dict[tuple[int, int | None], Event] = {}

    async def registered(self, request: Request, name: str | None) -> Snapshot:
        """With `name`, a snapshot that lacks that tool is out of date."""

        async def read() -> Snapshot:
            return await self.learn(request, None, await request.registered())

        return await self._shared(None, name, read)

    async def offered(self, request: Request, caller: Caller, name: str) -> Snapshot:
        snapshot = self._server.snapshot(caller, name)
        if snapshot is None:
            return await self._shared(caller, name, partial(self.read, request, caller))
        if snapshot.has_tool(name) and snapshot.size <= _SHORT_LIST:
            for entry in await _read_pages(request, None, name):
                if snapshot.has_entry(name, entry.json):
                    return snapshot
            return await self.read(request, caller)
        return snapshot

    async def read(self, request: Request, caller: Caller) -> Snapshot:
        pager = self._server.pager()
        await _read_pages(request, pager, None)
        return await self._compile(request, caller, pager)

    async def learn(
        self, request: Request, caller: Caller | None, whole: list[ToolEntry]
    ) -> Snapshot:
        pager = self._server.pager()
        _feed(pager, Page(whole, None, caller and _TTL_MS))
        return await self._compile(request, caller, pager)

    async def _compile(self, request: Request, caller: Caller | None, pager: Pager) -> Snapshot:
        registered = [] if caller is None else [each.name for each in await request.registered()]
        snapshot: Snapshot = await offload("", self._server.learn, caller, pager, registered)
        return snapshot

    async def _shared(
        self, caller: Caller | None, name: str | None, read: Callable[[], Awaitable[Snapshot]]
    ) -> Snapshot:
        """Requests that come during a reading wait for it, if they are on its event loop."""
        key = (get_ident(), caller and caller.audience)
        while (snapshot := self._server.snapshot(caller, name)) is None:
            if key in self._readings:
                await self._readings[key].wait()
                continue
            self._readings[key] = Event()
            try:
                return await read()
            finally:
                self._readings.pop(key).set()
        return snapshot


async def _read_pages(request: Request, pager: Pager | None, only: str | None) -> list[ToolEntry]:
    """Feeds the pager to the end, or until the tool called `only`, whose entries it gives."""
    cursor = None
    while True:
        try:
            page = await request.page(cursor, only)
        except Exception as error:
            if pager is not None:
                pager.fail(trace(error))
            return []
        if only is not None and page.entries:
            return page.entries
        pager = pager or Pager()
        if (cursor := _feed(pager, page._replace(ttl_ms=page.ttl_ms or _TTL_MS))) is None:
            return []


def _feed(pager: Pager, page: Page) -> str | None:
    return pager.feed([entry.json for entry in page.entries], page.next_cursor, page.ttl_ms)
