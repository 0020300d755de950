//! Checks an MCP tool call before the tool runs, and tells the model how to mend it.
