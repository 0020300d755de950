"""`Guard`: a compiled set of tools, for servers that have no SDK to hook."""

from __future__ import annotations

import os
from datetime import datetime
from functools import cache
from typing import Any

from . import _lookups, _plain
from ._lookups import Lookups
from ._native import Gate, GuardBase, Permit, Verdict, Waiting
from ._thrown import thrown_of

Policy = str | os.PathLike[str] | dict[str, Any]
Claims = dict[str, Any]


class Guard(GuardBase):
    """Checks calls to a set of tools. Any thread may use it.

    `tools` is a `tools/list` result, its JSON-RPC envelope or a list of tools, as data or as JSON
    text. `policy` is the path of a TOML or JSON file, or a dict. `lookups` maps each of the
    policy's lookups to a function from a field's value to a record or None. Raises `CompileError`.
    """

    __module__ = "argwall"
    _lookups: Lookups
    _opened: dict[None, Gate]

    def __new__(
        cls, tools: Any, policy: Policy | None = None, *, lookups: Lookups | None = None
    ) -> Guard:
        lookups = _lookups.copied(lookups)
        guard = super().__new__(cls, tools, policy, list(lookups))
        guard._lookups, guard._opened = lookups, {}
        return guard

    async def check_async(
        self,
        name: str,
        arguments: Any = None,
        caller: Claims | None = None,
        *,
        now: datetime | None = None,
    ) -> Verdict:
        """`check` for asyncio: async lookups are awaited, and plain ones run in a thread."""
        return await self._settle_async(self._start(name, arguments, caller, now))

    def admit(
        self,
        name: str,
        arguments: Any = None,
        caller: Claims | None = None,
        *,
        continuation: bool = False,
    ) -> Verdict:
        """`check`, with rates, idempotency and events. Give an accepted verdict to `finish`.

        `continuation` says that the request carries `inputResponses` or `requestState`. A verdict
        that is dropped unfinished leaves its call's outcome unknown.
        """
        return self._settle(self._gate().start(name, arguments, caller, continuation))

    def admit_json(
        self,
        name: str,
        text: bytes | bytearray | memoryview | str,
        caller: Claims | None = None,
        *,
        continuation: bool = False,
    ) -> Verdict:
        """`admit`, for arguments that are JSON text."""
        return self._settle(self._gate().start_json(name, text, caller, continuation))

    async def admit_async(
        self,
        name: str,
        arguments: Any = None,
        caller: Claims | None = None,
        *,
        continuation: bool = False,
    ) -> Verdict:
        """`admit` for asyncio. It never blocks the loop on a store or a lookup."""
        gate = self._gate()
        run = _wait_for_store if gate.may_block(name) else _lookups.inline
        step = await run(gate.start, name, arguments, caller, continuation)
        return await self._settle_async(step)

    def finish(self, verdict: Verdict, outcome: dict[str, Any] | BaseException) -> dict[str, Any]:
        """Ends an admitted call, and returns the tool result to send.

        `outcome` is the handler's `tools/call` result, or the exception that it raised. A result is
        checked against the tool's `outputSchema` and stored for replay; an exception is masked,
        unless it is a `ToolError`. For a call that is only observed, it is raised again.
        """
        permit = _permit_of(verdict)
        if not isinstance(outcome, BaseException):
            try:
                text = _plain.dumps(outcome)
            except Exception as error:
                outcome = error
            else:
                return permit.result(text) or outcome
        result = permit.fail(thrown_of(outcome, "hidden_crash"), verdict.arguments)
        if result is None:
            raise outcome
        return result

    async def finish_async(
        self, verdict: Verdict, outcome: dict[str, Any] | BaseException
    ) -> dict[str, Any]:
        """`finish` for asyncio. It never blocks the loop on a store."""
        run = _wait_for_store if _permit_of(verdict).may_block else _lookups.inline
        result: dict[str, Any] = await run(self.finish, verdict, outcome)
        return result

    def counters(self) -> list[dict[str, Any]]:
        """How many calls that were given to `admit` have come to each end, for each tool."""
        return self._gate().counters()

    def metrics(self) -> str:
        """The counters and latencies, as Prometheus text."""
        return self._gate().metrics()

    def _gate(self) -> Gate:
        # Made on first use, since `check` needs no store. `setdefault` settles a race.
        return self._opened.get(None) or self._opened.setdefault(None, self._new_gate())

    def _settle(self, step: Verdict | Waiting) -> Verdict:
        verdict: Verdict = _lookups.look_up(step, self._lookups)
        return verdict

    async def _settle_async(self, step: Verdict | Waiting) -> Verdict:
        async def fetch(requests: list[Any]) -> list[Any]:
            asked = [(self._lookups[each["name"]], each["key"]) for each in requests]
            return [await _lookups.call(function, key, _to_thread) for function, key in asked]

        verdict: Verdict = await _lookups.look_up_async(step, fetch, {}, _wait_for_store)
        return verdict


def _permit_of(verdict: Verdict) -> Permit:
    if verdict._permit is None:
        raise ValueError("only a verdict that `admit` accepted can be finished")
    return verdict._permit


async def _to_thread(function: Any, *arguments: Any) -> Any:
    # Importing asyncio takes longer than importing all of this package.
    import asyncio

    return await asyncio.to_thread(function, *arguments)


async def _wait_for_store(function: Any, *arguments: Any) -> Any:
    import asyncio

    return await asyncio.get_running_loop().run_in_executor(_store_threads(), function, *arguments)


@cache
def _store_threads() -> Any:
    """A slow store must not use up the default executor, which the application needs."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(64, "argwall-store")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_store_threads.cache_clear)
