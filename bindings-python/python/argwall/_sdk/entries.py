"""Writes a server's tools for the compiler, with what their models mean."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._models import schemas
from .._models.model import Model
from .._native import Likeness
from .request import ToolEntry, data_json

# Past this many names, what is remembered is dropped and made again.
_MOST_TOOLS = 50_000


class ToolEntries:
    """Remembers each tool's entry and model until the tool changes, which it may do in place."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[bytes, ToolEntry, Likeness | None]] = {}
        self._models: dict[str, tuple[tuple[Any, ...], Model]] = {}

    def model(self, name: str, make: Callable[..., Model], *parts: Any) -> Model:
        """`make(*parts)`, for the tool called `name`."""
        known = self._models.get(name)
        if known is None or known[0] != parts:
            known = self._models[name] = (parts, make(*parts))
        return known[1]

    def latest_model(self, name: str) -> Model | None:
        return self._entries[name][1].model if name in self._entries else None

    def entry(
        self, name: str, description: str | None, inputs: Any, outputs: Any, model: Model | None
    ) -> ToolEntry:
        known = self._entries.get(name)
        if known is not None and known[1].model is not model:
            known = None
        if known is not None and known[2] and known[2].matches(description, inputs, outputs):
            return known[1]
        listed = data_json((description, inputs, outputs))
        if known is not None and known[0] == listed:
            # Only a tool that is asked for again is worth the memory.
            self._entries[name] = (listed, known[1], Likeness(description, inputs, outputs))
            return known[1]
        # Only these members are written, so a server behind this one cannot supply `x-argwall`.
        tool = {"name": name, "description": description, "inputSchema": inputs}
        tool |= {"outputSchema": outputs, "x-argwall": model and _meaning(inputs, outputs, model)}
        json = data_json({key: value for key, value in tool.items() if value is not None})
        if len(self._entries) >= _MOST_TOOLS:
            self._entries.clear()
            self._models.clear()
        self._entries[name] = known = (listed, ToolEntry(name, json, model), None)
        return known[1]


def _meaning(inputs: Any, outputs: Any, model: Model) -> dict[str, Any]:
    meaning: dict[str, Any] = {"model": True, "plain": model.is_plain}
    # A schema too odd to rewrite is checked as it is listed, and costs no other tool.
    with suppress(Exception):
        if (checked := schemas.for_arguments(inputs, model.root)) != inputs:
            meaning["inputSchema"] = checked
        if (checked := schemas.for_results(outputs)) != outputs:
            meaning["outputSchema"] = checked
    return meaning
