"""Takes a client's requests about a task through the native `Server`."""

import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from .._thrown import thrown_of
from .protector import Protector
from .request import Rpc, to_json

serving: ContextVar[Protector | None] = ContextVar("argwall.tasks", default=None)
"""The protector of the server that is answering such a request."""


async def serve(
    protector: Protector,
    rpc: Rpc,
    method: str,
    params: Any,
    ask_server: Callable[[], Awaitable[Any]],
    caller_context: Any,
) -> Any:
    """The server's own result, or a dict in its place."""
    server, params = protector.server, to_json(params)
    request: Any = SimpleNamespace(rpc=rpc, context=caller_context)
    caller = await protector.callers.of(request)
    own = server.serve_task(method, params, caller)
    if isinstance(own, tuple):
        raise rpc.protocol_error(*own)
    if own is not None:
        return own
    token = serving.set(protector)
    try:
        result = await ask_server()
    except Exception as error:
        data = getattr(error, "error", None) or {"message": str(error)}
        replacement = server.check_task(method, params, to_json(data), True, caller)
        if replacement is None:
            raise
    else:
        replacement = server.check_task(method, params, to_json(result), False, caller)
    finally:
        serving.reset(token)
    return result if replacement is None else json.loads(replacement)


def masked(protector: Protector, tool: str, error: Exception) -> Exception | None:
    """The exception to put in the place of one that a task's handler has crashed with."""
    text = protector.server.mask(tool, thrown_of(error, "crash", protector.shown_errors))
    return None if text is None else RuntimeError(text)
