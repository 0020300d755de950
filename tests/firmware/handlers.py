"""Handlers for generated C that send their struct back as text, and the reader of that text.

A struct is sent field by field, in the order of the schema: each number as its two halves, each
string after its length, and each flag and count before what it is about.
"""

import struct
from typing import Any

Described = dict[str, Any]

PRELUDE = """#include <string.h>
#include "tools.h"
void put(argwall_result *result, uint64_t number) {
  argwall_result_number(result, (int64_t)(number >> 32), 0), argwall_result_text(result, " ");
  argwall_result_number(result, (uint32_t)number, 0), argwall_result_text(result, " ");
}
void put_double(argwall_result *result, double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  put(result, bits);
}
"""


def source(tools: list[Described], *, echo: bool) -> str:
    """A handler for each tool in `argwall generate --json`. Without `echo` they are empty."""
    return PRELUDE + "".join(_handler(tool, echo) for tool in tools)


def _handler(tool: Described, echo: bool) -> str:
    parameters = f"const {tool['arguments']['type']} *arguments, argwall_result *result"
    body = _send(tool["arguments"], "(*arguments)", 0) if echo else ""
    return f"void {tool['handler']}({parameters}) {{\n(void)arguments, (void)result;\n{body}}}\n"


def _send_member(member: Described, holder: str, depth: int) -> str:
    value = _send(member, f"{holder}.{member['field']}" if member["field"] else holder, depth)
    flags = [f"{holder}.{flag}" for flag in member["flags"]]
    return "".join(f"put(result, {flag});\n" for flag in flags) + (
        f"if ({flags[0]}) {{\n{value}}}\n" if flags else value
    )


def _send(value: Described, place: str, depth: int) -> str:
    match value["kind"]:
        case "object":
            return "".join(_send_member(member, place, depth) for member in value["members"])
        case "array":
            index, count = f"i{depth}", f"{place}.count"
            item = _send_member(value["item"], f"{place}.items[{index}]", depth + 1)
            loop = f"for (size_t {index} = 0; {index} < {count}; {index}++)"
            return f"put(result, {count});\n{loop} {{\n{item}}}\n"
        case "text":
            return f"put(result, strlen({place})), argwall_result_text(result, {place});\n"
        case "double":
            return f"put_double(result, {place});\n"
        case _:
            return f"put(result, (uint64_t){place});\n"


class Reader:
    """Turns what a handler sent back into JSON values."""

    def __init__(self, text: str) -> None:
        self.rest = text.encode()

    def number(self) -> int:
        high, low, self.rest = self.rest.split(b" ", 2)
        return int(high) << 32 | int(low)

    def value(self, value: Described) -> Any:
        if value["kind"] == "object":
            members = [(member, *self.member(member)) for member in value["members"]]
            return {member["key"]: held for member, is_there, held in members if is_there}
        number = self.number()
        match value["kind"]:
            case "array":
                return [self.member(value["item"])[1] for _ in range(number)]
            case "text":
                text, self.rest = self.rest[:number], self.rest[number:]
                return text.decode()
            case "choice":
                return value["strings"][number]
            case "boolean":
                return [False, True][number]
            case "unsigned":
                return number
            case kind:
                return struct.unpack("d" if kind == "double" else "q", struct.pack("Q", number))[0]

    def member(self, member: Described) -> tuple[bool, Any]:
        """Whether it is there, and its value."""
        flags = [self.number() for _ in member["flags"]]
        if not flags or flags[0]:
            return True, self.value(member)
        return not member["is_optional"] or flags[1:] == [1], None


def holds(decoded: Any, expected: Any, value: Described) -> bool:
    """Whether a struct holds the expected arguments. It has defaults, and no undeclared members."""
    if value["kind"] == "object" and isinstance(decoded, dict) and isinstance(expected, dict):
        return all(
            key in decoded and holds(decoded[key], expected[key], member)
            if key in expected
            else key not in decoded or member["has_default"]
            for member in value["members"]
            for key in [member["key"]]
        )
    if value["kind"] == "array" and isinstance(decoded, list) and isinstance(expected, list):
        pairs = zip(decoded, expected, strict=False)
        return len(decoded) == len(expected) and all(holds(*pair, value["item"]) for pair in pairs)
    if isinstance(decoded, float) and type(expected) is int:
        return decoded == float(expected)
    return isinstance(decoded, bool) == isinstance(expected, bool) and bool(decoded == expected)
