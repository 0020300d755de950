"""Gathers what a request shows of its sender. The native `Caller` decides who that is."""

import inspect
from collections.abc import Callable
from typing import Any

from .. import _plain
from .._events import trace
from .._guard import Claims
from .._native import Caller, Server
from .request import Request, Rpc


class Callers:
    def __init__(self, server: Server, given: Claims | Callable[..., Any] | None) -> None:
        self._server = server
        self._ask = given if callable(given) else None
        self._passes_context = callable(given) and _takes_argument(given)
        self._given = None if given is None or callable(given) else _claims_json(given)
        self._local = Caller(False, self._given, None, None)

    def at_hand(self, rpc: Rpc) -> Caller | None:
        """None if the application's function must be asked."""
        if self._ask is not None:
            return None
        if rpc.http is None and (self._given is not None or rpc.token() is None):
            return self._local
        try:
            return _caller(rpc, self._given)
        except Exception as error:
            return self._unreadable(error)

    async def of(self, request: Request) -> Caller:
        if self._ask is None:
            return self.at_hand(request.rpc) or self._local
        try:
            claims = self._ask(request.context) if self._passes_context else self._ask()
            claims = await claims if inspect.isawaitable(claims) else claims
            return _caller(request.rpc, b"null" if claims is None else _claims_json(claims))
        except Exception as error:
            return self._unreadable(error)

    def _unreadable(self, error: Exception) -> Caller:
        self._server.log_fault(trace(error))
        return Caller.unreadable()


def _caller(rpc: Rpc, given: bytes | None) -> Caller:
    is_remote = rpc.http is not None
    token = rpc.token() if is_remote or given is None else None
    if token is not None:
        subject, claims = getattr(token, "subject", None), getattr(token, "claims", None)
        token = (
            token.token,
            None if subject is None else str(subject),
            token.client_id,
            _plain.dumps(token.scopes),
            _plain.dumps(claims) if claims and given is None else None,
        )
    return Caller(is_remote, given, token, rpc.session_id() if is_remote else None)


def _claims_json(claims: Any) -> bytes:
    json = _plain.dumps(claims)
    if not json.startswith(b"{"):
        raise TypeError(f"a caller must be a dict, not {type(claims).__name__}")
    return json


def _takes_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        # `ValueError` is for a built-in with no signature.
        return False
    return True
