"""`protect`: finds out which SDK a server is from, and hooks it."""

import re
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any, TypeVar

from . import _native
from ._errors import CompileError
from ._guard import Claims, Policy
from ._lookups import Lookups

AnyServer = TypeVar("AnyServer")

# The adapter for each package and major version, and the oldest release that works. A later major
# version may route calls past the hooks without any sign, so it is refused until it has been
# tested.
_ADAPTERS = {"fastmcp": dict.fromkeys((2, 3, 4), "fastmcp"), "mcp": {1: "mcp1", 2: "mcp2"}}
_OLDEST = {"fastmcp": (2, 14), "mcp": (1, 10)}


def protect(
    server: AnyServer,
    policy: Policy | None = None,
    *,
    lookups: Lookups | None = None,
    caller: Claims | Callable[..., Any] | None = None,
    approve: Callable[[dict[str, Any]], Any] | None = None,
    shown_errors: Iterable[type[Exception]] = (),
) -> AnyServer:
    """Guards every tool of `server`, those added later too, and returns the server.

    `server` is a high- or low-level server of `mcp`, or a FastMCP server. `policy` is the path of a
    TOML or JSON file, which may change while the server runs, or a dict. `lookups` maps each of the
    policy's lookups to a function, plain or async, from a field's value to a record or None.

    The caller comes from the SDK's verified token, unless `caller` is given: a dict of `id`,
    `scopes` and other claims, or a function, plain or async, that returns one for each request. A
    function that takes a parameter gets the SDK's request context.

    A call that needs approval is put to the client's user, or else to `approve`: a function, plain
    or async, that gets the `caller`, `tool`, `arguments` and a `message`, and returns True for yes.

    The model may read the text of an exception whose class is among `shown_errors`.

    Raises `CompileError` for a mistake in the policy, or an SDK that cannot be hooked. A table that
    fits no tool is logged at the first request, and the tools that it may have meant are refused.
    """
    shown = tuple(shown_errors)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in shown):
        raise TypeError(_native.setup_mistake("not_error_classes", "shown_errors"))
    package, release = _sdk_of(server)
    cannot_hook = f"cannot protect a server of {package} {release}"
    numbers, oldest = tuple(map(int, re.findall(r"\d+", release)[:2])), _OLDEST[package]
    if numbers < oldest:
        raise CompileError(f"{cannot_hook}: the oldest that works is {oldest[0]}.{oldest[1]}")
    if numbers[0] not in _ADAPTERS[package]:
        raise CompileError(f"{cannot_hook}: the newest that works is {max(_ADAPTERS[package])}")
    try:
        from ._sdk.protector import Protector

        adapter = import_module(f"._sdk.{_ADAPTERS[package][numbers[0]]}.adapter", __package__)
        low = adapter.low_level(server)
        if hasattr(low, "_argwall"):
            raise CompileError(_native.setup_mistake("already_protected"))
        protector = Protector(policy, lookups, caller, approve, shown)
        adapter.attach(server, protector)
        low._argwall = server._argwall = protector.server  # type: ignore[attr-defined]
    except (AttributeError, ImportError) as error:
        raise CompileError(f"{cannot_hook}: {error}") from error
    return server


def counters(server: Any) -> list[dict[str, Any]]:
    """How many calls to each tool of a protected server have come to each end."""
    return _native_server(server).counters()


def metrics(server: Any) -> str:
    """A protected server's counters and latencies, as Prometheus text."""
    return _native_server(server).metrics()


def _native_server(server: Any) -> _native.Server:
    native = getattr(server, "_argwall", None)
    if not isinstance(native, _native.Server):
        raise TypeError(f"this {type(server).__name__} has not been given to protect()")
    return native


def _sdk_of(server: Any) -> tuple[str, str]:
    from importlib.metadata import version

    packages = {kind.__module__.partition(".")[0] for kind in type(server).__mro__}
    package = next((package for package in _ADAPTERS if package in packages), None)
    if package is None:
        raise TypeError(f"protect() needs a server of mcp or fastmcp, not {type(server).__name__}")
    return package, getattr(import_module(package), "__version__", None) or version(package)
