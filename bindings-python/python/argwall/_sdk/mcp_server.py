"""What the adapters for both major versions of `mcp` know of a server's tools."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from .._models.model import Model
from .entries import ToolEntries
from .mcp_tools import HighLevelTools
from .request import Request, ToolEntry


class ServerHooks(ABC):
    def __init__(self, tools: HighLevelTools | None) -> None:
        """`tools` is None for a low-level server."""
        self.tools = tools
        self._entries = tools.entries if tools else ToolEntries()
        self._places: dict[str, int] = {}
        """Where in its page each tool was last found."""

    @abstractmethod
    def lists_its_manager(self) -> bool:
        """Whether the server's list is the SDK's own, of the tools that are registered."""

    def model(self, name: str) -> Model | None:
        return self.tools.model(self.tools.get(name)) if self.tools else None

    @abstractmethod
    def entry(self, tool: Any) -> ToolEntry:
        """The entry of a tool as it is listed."""

    def entries(self, page: Sequence[Any], only: str | None = None) -> list[ToolEntry]:
        """The entries of a page of tools. With `only`, at most one of that name."""
        if only is None:
            return [*map(self.entry, page)]
        # This runs for each call, and a search would touch every tool.
        place = self._places.get(only)
        if place is None or place >= len(page) or page[place].name != only:
            # Of two with one name the last counts, as in a snapshot.
            self._places = places = {tool.name: at for at, tool in enumerate(page)}
            place = places.get(only)
        return [] if place is None else [self.entry(page[place])]

    def listed_entry(self, name: str, description: Any, inputs: Any, outputs: Any) -> ToolEntry:
        if self.tools and self.lists_its_manager() and (entry := self.tools.entry(name)):
            return entry
        return self._entries.entry(name, description, inputs, outputs, self.model(name))


class McpRequest(Request):
    def __init__(self, hooks: ServerHooks) -> None:
        self.hooks, self._tools = hooks, hooks.tools
        if hooks.tools and hooks.lists_its_manager():
            self.registry = hooks.tools.by_name

    def entry_at_hand(self, name: str) -> ToolEntry | None:
        return self._tools.entry(name) if self._tools and self.registry is not None else None

    def model(self, name: str) -> Model | None:
        return self.hooks.model(name) if self._tools else None

    async def registered(self) -> list[ToolEntry]:
        return self._tools.all_entries() if self._tools else []
