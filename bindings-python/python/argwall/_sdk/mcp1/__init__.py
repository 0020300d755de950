"""The adapter for `mcp` 1, which has no middleware: it wraps the low-level server's handlers."""
