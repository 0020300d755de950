"""Checks an MCP tool call before the tool runs, and tells the model how to mend it.

`protect(server, "argwall.toml")` guards every tool of a server. `Guard` checks calls without an
SDK, and `Schema` is plain JSON Schema.
"""

from ._current import CheckedCall, current_call
from ._errors import CompileError, ToolError, Undecided
from ._guard import Guard
from ._native import Schema, Verdict, __version__
from ._protect import counters, metrics, protect

__all__ = [
    "CheckedCall",
    "CompileError",
    "Guard",
    "Schema",
    "ToolError",
    "Undecided",
    "Verdict",
    "__version__",
    "counters",
    "current_call",
    "metrics",
    "protect",
]
