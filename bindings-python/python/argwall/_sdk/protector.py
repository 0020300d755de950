"""Takes a server's `tools/list` and `tools/call` through a gate, whatever its SDK."""

import inspect
import json
from collections import Counter
from collections.abc import Awaitable, Callable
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
from .exchange import Entry, Exchange, Failure, to_json

_INTERNAL_ERROR = -32603


class Protector:
    def __init__(
        self,
        policy: Policy | None,
        lookups: Lookups | None,
        caller: Claims | Callable[..., Any] | None,
    ) -> None:
        self._lookups = _lookups.copied(lookups)
        self._catalog = Catalog(Gate(policy, list(self._lookups)))
        self._caller = caller if callable(caller) else _plain_claims(caller)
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
            claims = await self._claims(exchange)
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
        self,
        exchange: Exchange,
        name: str,
        sent: dict[str, Any] | None,
        continuation: bool,
        run: Callable[[dict[str, Any] | None], Awaitable[Any]],
    ) -> Any:
        """The SDK's result for a call. `run` gets the arguments, or None if they are as sent."""
        sent = sent or {}
        try:
            claims = await self._claims(exchange)
            verdict = await self._admit(exchange, name, sent, claims, continuation)
        except Exception as error:
            log_fault(trace(error))
            verdict = Gate.unavailable()
        permit = verdict._permit
        if permit is None:
            if verdict.error_code is not None:
                raise exchange.protocol_error(verdict.error_code, verdict.message)
            return exchange.result_of(verdict.result or {})

        changed = None if permit.is_unchanged else verdict.arguments
        call = CheckedCall(
            name, sent if changed is None else changed, claims or {}, verdict.records
        )
        token = current.set(call)
        try:
            if permit.may_block:
                await _release_if_cancelled(permit)
            raised = result = None
            try:
                result = await run(changed)
                is_error, result_type = exchange.shape(result)
                if is_error and call._raised is not None:
                    end = partial(_end_with_failure, exchange, permit, call._raised)
                elif permit.needs_result:
                    end = partial(permit.result, to_json(exchange.wire(result)))
                else:
                    end = partial(permit.unread, is_error, result_type)
            except Exception as error:
                raised, end = error, partial(_end_with_failure, exchange, permit, error)
            replacement = await _shielded(end) if permit.may_block else end()
        finally:
            permit.abandon()
            current.reset(token)
        if replacement is not None:
            return exchange.result_of(replacement)
        if raised is not None:
            raise raised
        return result

    async def _admit(
        self,
        exchange: Exchange,
        name: str,
        arguments: dict[str, Any],
        claims: Claims | None,
        continuation: bool,
    ) -> Verdict:
        tool, is_local = await exchange.find(name), exchange.http is None
        tools = [tool] if tool else await exchange.offered()
        gate = self._catalog.current(tools) or await self._catalog.learn(tools, exchange)
        if tool is None:
            offered = {tool["name"] for tool in tools}
            return await to_thread.run_sync(gate.refuse_unknown, name, offered, claims, is_local)
        if gate.may_block(name):
            step = await to_thread.run_sync(
                gate.start, name, arguments, claims, is_local, continuation
            )
        else:
            step = gate.start(name, arguments, claims, is_local, continuation)
        if not isinstance(step, Waiting):
            return step
        run_plain = to_thread.run_sync if exchange.plain_functions_use_threads else _lookups.inline
        return await _lookups.look_up_async(step, self._lookups, to_thread.run_sync, run_plain)

    async def _claims(self, exchange: Exchange) -> Claims | None:
        if callable(self._caller):
            given = self._caller(exchange.context) if self._passes_context else self._caller()
            claims = _plain_claims(await given if inspect.isawaitable(given) else given)
        elif self._caller is not None:
            claims = self._caller
        elif (token := exchange.token()) is not None:
            # Not the client's id in place of a missing subject: an application's users share it.
            claims = dict(getattr(token, "claims", None) or {})
            subject = getattr(token, "subject", None) or claims.get("sub")
            claims.pop("session", None)
            claims = _plain_claims(claims | {"id": subject, "scopes": token.scopes})
        else:
            claims = None
        session = exchange.session() if exchange.http is not None else None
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
    elif failure is Failure.DELIBERATE:
        permit.tool_error(str(error), False, False)
    elif failure is Failure.PROTOCOL:
        permit.server_error(cause.error.code)  # type: ignore[attr-defined]
    else:
        return end_with_exception(permit, cause)
    return None


async def _shielded(end: Callable[[], Any]) -> Any:
    """Stores an outcome even if the client has stopped waiting, so that its retry is answered."""
    with CancelScope(shield=True):
        return await to_thread.run_sync(end)


async def _release_if_cancelled(permit: Permit) -> None:
    """Frees the key of a call that was cancelled while the store was admitting it."""
    try:
        await checkpoint_if_cancelled()
    except BaseException:
        await _shielded(permit.rejected)
        raise
