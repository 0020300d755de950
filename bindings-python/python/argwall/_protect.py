"""`protect`: finds out which SDK a server is from, and hooks it."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from ._errors import CompileError
from ._guard import Claims, Policy
from ._lookups import Lookups

Server = TypeVar("Server")

# The adapter for each package and major version. A later major version may route calls past the
# hooks without any sign, so it is refused until it has been tested.
_ADAPTERS = {("mcp", "1"): "mcp1", ("mcp", "2"): "mcp2", ("fastmcp", "4"): "fastmcp4"}


def protect(
    server: Server,
    policy: Policy | None = None,
    *,
    lookups: Lookups | None = None,
    caller: Claims | Callable[..., Any] | None = None,
) -> Server:
    """Guards every tool of `server`, those added later too, and returns the server.

    `server` is a high- or low-level server of `mcp` 1 or 2, or a FastMCP 4 server. `policy` is the
    path of a TOML or JSON file, or a dict. `lookups` maps each of the policy's lookups to a
    function, plain or async, from a field's value to a record or None.

    The caller comes from the SDK's verified token, unless `caller` is given: a dict of `id`,
    `scopes` and other claims, or a function, plain or async, that returns one for each request. A
    function that takes a parameter gets the SDK's request context.

    Raises `CompileError` for a mistake in the policy, or an SDK that cannot be hooked. A policy
    that does not fit the tools is logged at the first request, and every call is refused.
    """
    from importlib.metadata import version

    packages = {kind.__module__.partition(".")[0] for kind in type(server).__mro__}
    package = next((package for package, _ in _ADAPTERS if package in packages), None)
    if package is None:
        raise TypeError(f"protect() needs a server of mcp or fastmcp, not {type(server).__name__}")
    release = getattr(import_module(package), "__version__", None) or version(package)
    cannot_hook = f"cannot protect a server of {package} {release}"
    name = _ADAPTERS.get((package, release.partition(".")[0]))
    if name is None:
        supported = ", ".join(f"{package} {major}" for package, major in _ADAPTERS)
        raise CompileError(f"{cannot_hook}: argwall supports {supported}")
    try:
        from ._sdk.protector import Protector

        adapter = import_module(f"._sdk.{name}", __package__)
        adapter.attach(server, Protector(policy, lookups, caller))
    except (AttributeError, ImportError) as error:
        raise CompileError(f"{cannot_hook}: {error}") from error
    return server
