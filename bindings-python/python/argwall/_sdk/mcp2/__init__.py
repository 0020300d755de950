"""The adapter for `mcp` 2: it wraps the low-level server's handlers.

That is inside all middleware, so nothing rewrites a call once it is checked, and the SDK shapes a
refusal or a replay for the client's revision as it would a handler's result.
"""
