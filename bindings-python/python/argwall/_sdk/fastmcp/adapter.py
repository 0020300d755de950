"""Guards a FastMCP server."""

from importlib import import_module
from typing import Any

from fastmcp import FastMCP

from ..protector import Protector
from . import releases
from .models import hook_run
from .mounted_tasks import hook_mounted_tasks
from .tasks import hook_tasks


def low_level(server: Any) -> Any:
    return server._mcp_server


def attach(server: Any, protector: Protector) -> None:
    if not isinstance(server, FastMCP):
        raise TypeError(f"protect() needs a server, not {type(server).__name__}")
    hook_run()
    hook_tasks()
    hook_mounted_tasks()
    releases.note_versions(server)
    base = import_module(".on_mcp1" if releases.IS_ON_MCP_1 else ".on_mcp2", __package__)
    base.attach(server, protector)
