"""A file of calls as requests to a device, and its replies judged by each call's `expect`."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import handlers

# How a refusal of each kind starts. A reply does not name its kind.
KINDS = [
    ("invalid", r"Invalid arguments "),
    ("unknown_tool", r"Unknown tool "),
    ("denied", r"(Calls|This call) to .* (are|is) denied"),
    ("malformed", r"The (arguments for .* are|message is) not valid JSON"),
    ("limit", r"The arguments for .* are (too|nested too) "),
    ("rate_limited", r"Rate limit "),
]


@dataclass
class Call:
    label: str
    name: str
    arguments: str
    caller: str
    expect: dict[str, Any] | None

    def records(self, number: int) -> bytes:
        """The caller, the name, the arguments and the whole request, each after its length."""
        arguments = f',"arguments":{self.arguments}' if self.arguments else ""
        params = f'{{"name":{json.dumps(self.name)}{arguments}}}'
        request = f'{{"jsonrpc":"2.0","id":{number},"method":"tools/call","params":{params}}}'
        texts = [self.caller, self.name, self.arguments or "{}", request.replace("\n", "\r") + "\n"]
        parts = [text.encode(errors="surrogatepass") for text in texts]
        return b"".join(len(part).to_bytes(4, "little") + part for part in parts)


def records(calls: list[Call]) -> bytes:
    """What server.c reads. An empty request ends it."""
    return b"".join(call.records(number) for number, call in enumerate(calls, 1)) + bytes(16)


def _spellings(line: str) -> dict[str, str]:
    """The members of an object, each as it is written."""
    decoder, members = json.JSONDecoder(), {}
    rest = line.strip()[1:].lstrip()
    while not rest.startswith("}"):
        key, end = decoder.raw_decode(rest)
        rest = rest[end:].lstrip()[1:].lstrip()
        end = decoder.raw_decode(rest)[1]
        members[key], rest = rest[:end], rest[end:].lstrip().removeprefix(",").lstrip()
    return members


def read(path: Path) -> list[Call]:
    calls = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            call, spelt = json.loads(line), _spellings(line)
            arguments = call.get("arguments_text", spelt.get("arguments", ""))
            label, caller = str(call.get("id", number)), spelt.get("caller", "")
            calls.append(Call(label, call["name"], arguments, caller, call.get("expect")))
        except (ValueError, KeyError, AttributeError) as error:
            sys.exit(f"error: {path}:{number} is not a call with a `name`: {error}")
    return calls


def outcome(reply: dict[str, Any]) -> tuple[str, str]:
    """The kind of a reply, and its text."""
    result = reply.get(
        "result",
        {"isError": True, "content": [{"text": reply.get("error", {}).get("message", "")}]},
    )
    text = "".join(block["text"] for block in result["content"])
    if not result.get("isError"):
        return "ok", text
    return next((kind for kind, start in KINDS if re.match(start, text)), "unavailable"), text


def differences(call: Call, reply: dict[str, Any], tools: list[handlers.Described]) -> list[str]:
    """How the reply of handlers that echo misses the call's `expect`."""
    kind, text = outcome(reply)
    if call.expect is None:
        return []
    if kind != call.expect["kind"]:
        return [f"expected {call.expect['kind']}, but got {kind}: {text!r}"]
    found = []
    for key, is_wanted in [("says", True), ("never_says", False)]:
        phrases = call.expect.get(key, [])
        for phrase in [phrases] if isinstance(phrases, str) else phrases:
            if (phrase.lower() in text.lower()) != is_wanted:
                found.append(f"`{key}` has {phrase!r}, but the message is {text!r}")
    if "arguments" in call.expect:
        described = next(tool["arguments"] for tool in tools if tool["name"] == call.name)
        decoded = handlers.Reader(text).value(described)
        if not handlers.holds(decoded, call.expect["arguments"], described):
            found.append(f"expected {call.expect['arguments']}, but the struct holds {decoded}")
    return found
