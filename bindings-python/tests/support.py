"""Paths, outside data and a guard for one tool."""

import os
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import argwall

ROOT = Path(__file__).resolve().parents[2]
MCP_MAJOR = int(version("mcp").partition(".")[0])
FASTMCP_MAJOR = int(version("fastmcp").partition(".")[0]) if find_spec("fastmcp") else 0
# An environment for a release of FastMCP tests only that.
KINDS = [] if Path(sys.prefix).name.startswith("fastmcp") else ["high", "low"]
KINDS += ["fastmcp"] if FASTMCP_MAJOR else []
MODEL_KINDS = [kind for kind in KINDS if kind != "low"]


def outside_data(folder: str) -> Path:
    """A folder under `$ARGWALL_DATA`. Without it the test is skipped, or fails in CI."""
    path = ROOT / os.environ.get("ARGWALL_DATA", "../shared") / folder
    if not path.is_dir():
        import pytest

        (pytest.fail if "CI" in os.environ else pytest.skip)(f"no {folder} under ARGWALL_DATA")
    return path


def guard_of(properties: dict[str, Any], policy: Any = None, **keywords: Any) -> argwall.Guard:
    """A guard for one tool, `t`."""
    schema = {"type": "object", "properties": properties}
    return argwall.Guard([{"name": "t", "inputSchema": schema}], policy, **keywords)
