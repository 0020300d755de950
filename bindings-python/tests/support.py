"""Paths, outside data and a guard for one tool."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pytest

import argwall

ROOT = Path(__file__).resolve().parents[2]
MCP_MAJOR = int(version("mcp").partition(".")[0])


def outside_data(folder: str) -> Path:
    """A folder under `$ARGWALL_DATA`. Without it the test is skipped, or fails in CI."""
    path = ROOT / os.environ.get("ARGWALL_DATA", "../shared") / folder
    if not path.is_dir():
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"no {folder} under ARGWALL_DATA")
    return path


def guard_of(properties: dict[str, Any], policy: Any = None, **keywords: Any) -> argwall.Guard:
    """A guard for one tool, `t`."""
    schema = {"type": "object", "properties": properties}
    return argwall.Guard([{"name": "t", "inputSchema": schema}], policy, **keywords)
