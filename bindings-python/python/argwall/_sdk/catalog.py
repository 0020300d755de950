"""Keeps a gate that matches the server's tools, and compiles only when they change.

A server may show each caller its own tools, so those of earlier lists stay known: the policy still
fits, and callers do not make one another recompile. Whether a tool is offered to a caller is asked
of the server on every call. A gate's tools never change, so a call is always checked against the
very tool that was found for it.
"""

from anyio import to_thread

from .._native import Gate
from .exchange import Entry, Exchange, data_json

# Gates kept for tools that alternate, such as two versions of one.
_KEPT_GATES = 8
# Tools kept that the latest list lacks, besides those of the first.
_KEPT_ABSENT_TOOLS = 1024


class Catalog:
    def __init__(self, empty: Gate) -> None:
        self._empty = empty
        self._gates: dict[bytes, tuple[Gate, bool]] = {}
        self._first: dict[str, bytes] = {}
        self._known: dict[str, bytes] = {}
        self._gate: Gate | None = None
        """The gate of `_known`; None until the policy fits, and whenever it has stopped fitting."""

    def current(self, tools: list[Entry]) -> Gate | None:
        """The gate, if it has exactly these tools already."""
        for tool in tools:
            if self._known.get(tool["name"]) != data_json(tool):
                return None
        return self._gate

    async def learn(self, tools: list[Entry], exchange: Exchange) -> Gate:
        """A gate with exactly these tools, and the server's others."""
        seen = {tool["name"]: data_json(tool) for tool in [*await exchange.registered(), *tools]}
        is_crowded = len(self._known) > len(self._first) + len(seen) + _KEPT_ABSENT_TOOLS
        known = (self._first if is_crowded else self._known) | seen
        text = b"[" + b",".join(known.values()) + b"]"
        compiled = self._gates.pop(text, None)
        gate, fits = self._gates[text] = compiled or await to_thread.run_sync(
            self._empty.with_tools, text
        )
        while len(self._gates) > _KEPT_GATES:
            del self._gates[next(iter(self._gates))]
        if fits:
            self._first, self._known = self._first or known, known
        self._gate = gate if fits else None
        return gate
