"""Stops the high-level servers of `mcp` from decoding a string once it has been checked.

They try each string as JSON unless its parameter is plain text, so "null" could reach a handler as
None, and "[1]" as a list that nothing has looked into. Where a schema wants the container, argwall
has decoded the text already.
"""

from typing import Any

from .._current import current


def keep_checked_strings(tool: Any) -> None:
    metadata = tool.fn_metadata
    if "pre_parse_json" in metadata.__dict__:
        return
    decode = metadata.pre_parse_json

    def pre_parse_json(arguments: dict[str, Any]) -> Any:
        # A tool's own call to another is not checked, and audit mode changes nothing.
        call = current.get()
        is_checked = call is not None and call._is_valid and arguments is call.arguments
        return arguments.copy() if is_checked else decode(arguments)

    # The model would refuse an attribute that is not one of its fields.
    metadata.__dict__["pre_parse_json"] = pre_parse_json
