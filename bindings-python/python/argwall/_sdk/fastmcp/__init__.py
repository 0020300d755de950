"""The adapter for FastMCP 2.14, 3 and 4: it takes a place in the chain of middleware.

Unlike the low-level handlers, that chain also sees calls that come through a parent server, or
through a tool that calls others by name.
"""
