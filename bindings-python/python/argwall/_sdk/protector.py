"""Takes a server's `tools/list` and `tools/call` through a gate, whatever its SDK."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from anyio import CancelScope, to_thread
from anyio.lowlevel import checkpoint_if_cancelled

from .. import _lookups, _plain
from .._current import CheckedCall, current
from .._events import log_fault, trace
from .._guard import Claims, Policy, end_with_exception
from .._lookups import Lookups
from .._native import Gate, Permit, Verdict, Waiting
from .catalog import Catalog
from .exchange import Entry, Exchange, Failure, data_json, to_json

_INTERNAL_ERROR = -32603
# How pydantic quotes what it refused, which may be a secret or hold one.
_ECHO = re.compile(r", input_value=.*(?=\]$)", re.MULTILINE)


class Protector:
    def __init__(
        self,
        policy: Policy | None,
        lookups: Lookups | None,
        caller: Claims | Callable[..., Any] | None,
    ) -> None:
        self._lookups = _lookups.copied(lookups)
        self._catalog = Catalog(Gate(policy, list(self._lookups)))
        self._ask_caller = caller if callable(caller) else None
        self._given_claims = None if callable(caller) else _plain_claims(caller)
        self._passes_context = callable(caller) and _takes_argument(caller)

    async def describe(
        self, exchange: Exchange, tools: list[Entry]
    ) -> tuple[list[Entry | None], bool]:
        """Each tool as the caller is to see it, or None; and whether others may see other tools."""
        # A name may come several times, once for each version, but a gate has it only once.
        counts, rounds = Counter[str](), [dict[str, int]()]
        for index, tool in enumerate(tools):
            if counts[tool["name"]] == len(rounds):
                rounds.append({})
            rounds[counts[tool["name"]]][tool["name"]] = index
            counts[tool["name"]] += 1
        described: list[Entry | None] = [None] * len(tools)
        try:
            claims = (
                await self._asked_claims(exchange) if self._ask_caller else self._claims(exchange)
            )
            for places in reversed(rounds):
                some = [tools[index] for index in places.values()]
                gate = self._catalog.current(some) or await self._catalog.learn(some, exchange)
                names = to_json({"tools": [{"name": name} for name in places], "cacheScope": ""})
                page = json.loads(gate.list_page(names, claims, exchange.http is None))
                for tool in page["tools"]:
                    described[places[tool["name"]]] = tool
        except Exception as error:
            log_fault(trace(error))
            raise exchange.protocol_error(_INTERNAL_ERROR, Gate.unavailable().message) from None
        return described, page["cacheScope"] == "private"

    async def call(
        self, exchange: Exchange, name: str, sent: dict[str, Any] | None, continuation: bool
    ) -> Any:
        """The SDK's result for a call."""
        sent = sent or {}
        try:
            # Coroutines are most of what a guard costs, so the usual call gets by without any.
            claims = (
                await self._asked_claims(exchange) if self._ask_caller else self._claims(exchange)
            )
            tool = exchange.at_hand(name) or await exchange.find(name)
            gate = self._catalog.current([tool]) if tool else None
            if gate is None or gate.may_block(name):
                step = await self._start(exchange, tool, name, sent, claims, continuation)
            else:
                step = gate.start(name, sent, claims, exchange.http is None, continuation)
            verdict = step if isinstance(step, Verdict) else await self._look_up(exchange, step)
        except Exception as error:
            log_fault(trace(error))
            verdict = Gate.unavailable()
        permit = verdict._permit
        if permit is None:
            if verdict.error_code is not None:
                raise exchange.protocol_error(verdict.error_code, verdict.message)
            return exchange.result_of(verdict.result or {})

        changed = None if permit.is_unchanged else verdict.arguments
        arguments = sent if changed is None else changed
        call = CheckedCall(name, arguments, claims or {}, verdict.records, permit.is_valid)
        token, may_block = current.set(call), permit.may_block
        end: Callable[..., dict[str, Any] | None]
        ending: tuple[Any, ...]
        try:
            if may_block:
                await _release_if_cancelled(permit)
            raised = result = None
            try:
                result = await exchange.run(changed)
                is_error, result_type, data = exchange.shape(result)
                if is_error and call._raised is not None:
                    end, ending = _end_with_failure, (exchange, permit, call._raised)
                elif not permit.needs_result:
                    end, ending = permit.unread, (is_error, result_type)
                elif is_error or data is None or permit.stores_result:
                    end, ending = permit.result, (to_json(exchange.wire(result)),)
                else:
                    end, ending = permit.result, (data_json({"structuredContent": data}),)
            except Exception as error:
                raised, end, ending = error, _end_with_failure, (exchange, permit, error)
            replacement = await _shielded(end, *ending) if may_block else end(*ending)
        finally:
            permit.abandon()
            current.reset(token)
        if replacement is not None:
            return exchange.result_of(replacement)
        if raised is not None:
            raise raised
        return result

    async def _start(
        self,
        exchange: Exchange,
        tool: Entry | None,
        name: str,
        arguments: dict[str, Any],
        claims: Claims | None,
        continuation: bool,
    ) -> Verdict | Waiting:
        """`Gate.start`, for a tool that is new or unknown, or whose admission may block."""
        tools, is_local = [tool] if tool else await exchange.offered(), exchange.http is None
        gate = self._catalog.current(tools) or await self._catalog.learn(tools, exchange)
        if tool is None:
            offered = {tool["name"] for tool in tools}
            return await to_thread.run_sync(gate.refuse_unknown, name, offered, claims, is_local)
        start = partial(gate.start, name, arguments, claims, is_local, continuation)
        return await to_thread.run_sync(start) if gate.may_block(name) else start()

    async def _look_up(self, exchange: Exchange, waiting: Waiting) -> Verdict:
        run_plain = to_thread.run_sync if exchange.plain_functions_use_threads else _lookups.inline
        return await _lookups.look_up_async(waiting, self._lookups, to_thread.run_sync, run_plain)

    async def _asked_claims(self, exchange: Exchange) -> Claims | None:
        assert self._ask_caller is not None
        given = self._ask_caller(exchange.context) if self._passes_context else self._ask_caller()
        claims = _plain_claims(await given if inspect.isawaitable(given) else given)
        return _with_session(exchange, claims)

    def _claims(self, exchange: Exchange) -> Claims | None:
        claims = self._given_claims
        if claims is None and (token := exchange.token()) is not None:
            # Not the client's id in place of a missing subject: an application's users share it.
            claims = dict(getattr(token, "claims", None) or {})
            subject = getattr(token, "subject", None) or claims.get("sub")
            claims.pop("session", None)
            claims = _plain_claims(claims | {"id": subject, "scopes": token.scopes})
        return claims if exchange.http is None else _with_session(exchange, claims)


def _with_session(exchange: Exchange, claims: Claims | None) -> Claims | None:
    session = None if exchange.http is None else exchange.session()
    return {"session": session, **(claims or {})} if session else claims


def _plain_claims(claims: Any) -> Claims | None:
    if claims is None:
        return None
    plain = json.loads(_plain.dumps(claims))
    if not isinstance(plain, dict):
        raise TypeError(f"a caller must be a dict, not {type(claims).__name__}")
    return plain


def _takes_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        # `ValueError` is for a built-in with no signature.
        return False
    return True


def _end_with_failure(
    exchange: Exchange, permit: Permit, error: BaseException
) -> dict[str, Any] | None:
    """Returns what replaces the SDK's own answer to an exception, if anything does."""
    failure, cause = exchange.explain(error)
    if failure is Failure.REJECTED:
        permit.rejected()
        text, echoes = _ECHO.subn("", str(error))
        if echoes:
            return {"content": [{"type": "text", "text": text}], "isError": True}
    elif failure is Failure.DELIBERATE:
        permit.tool_error(str(error), False, False)
    elif failure is Failure.PROTOCOL:
        permit.server_error(cause.error.code)  # type: ignore[attr-defined]
    else:
        return end_with_exception(permit, cause)
    return None


async def _shielded(end: Callable[..., Any], *arguments: Any) -> Any:
    """Stores an outcome even if the client has stopped waiting, so that its retry is answered."""
    with CancelScope(shield=True):
        return await to_thread.run_sync(end, *arguments)


async def _release_if_cancelled(permit: Permit) -> None:
    """Frees the key of a call that was cancelled while the store was admitting it."""
    try:
        await checkpoint_if_cancelled()
    except BaseException:
        await _shielded(permit.rejected)
        raise
