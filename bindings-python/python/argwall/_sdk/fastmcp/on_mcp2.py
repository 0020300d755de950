"""FastMCP 4, which is built on `mcp` 2."""

from typing import Any

from fastmcp import Context
from fastmcp.server.dependencies import get_access_token

from ..mcp2.rpc import Handlers, Mcp2Rpc
from ..protector import Protector
from .chain import Chain


class _Rpc(Mcp2Rpc):
    __slots__ = ()

    def token(self) -> Any:
        # In a background task, FastMCP has the token of the call that started it.
        return get_access_token() if self.context is None else super().token()


def attach(server: Any, protector: Protector) -> None:
    low = server._mcp_server

    def rpc_of(context: Any) -> Mcp2Rpc:
        request = context and context.request_context
        return _Rpc(low, request and request._srctx)

    Chain(server, protector, rpc_of)
    Handlers(low, protector, {}, lambda _: Context(server))
