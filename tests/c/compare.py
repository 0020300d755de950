#!/usr/bin/env python3
"""compare.py CLI C: fails unless cases.c printed the verdicts that `argwall check --json` did."""

import json
import sys
from pathlib import Path
from typing import Any


def verdicts(path: str) -> list[dict[str, Any]]:
    """Numbers are compared by their spelling."""
    lines = Path(path).read_text(encoding="utf-8").split("\n")[:-1]
    number = lambda spelling: ("number", spelling)  # noqa: E731
    return [json.loads(line, parse_int=number, parse_float=number) for line in lines]


def with_reply(verdict: dict[str, Any]) -> dict[str, Any]:
    if verdict["ok"]:
        return {"ok": True, "arguments": verdict["arguments"]}
    message = verdict["message"]
    reply = {
        "content": [{"type": "text", "text": message}],
        "isError": True,
        "resultType": "complete",
    }
    if verdict["kind"] == "unknown_tool":
        reply = {"code": ("number", "-32602"), "message": message}
    problems = [
        {key: each[key] for key in ("path", "code", "message")} for each in verdict["problems"]
    ]
    return {
        "ok": False,
        "kind": verdict["kind"],
        "message": message,
        "problems": problems,
        "reply": reply,
    }


def main(expected_path: str, actual_path: str) -> None:
    expected, actual = verdicts(expected_path), verdicts(actual_path)
    if not expected or len(expected) != len(actual):
        sys.exit(f"{actual_path} has {len(actual)} verdicts, and the CLI gave {len(expected)}")
    for number, (wanted, got) in enumerate(zip(map(with_reply, expected), actual, strict=True), 1):
        if wanted != {key: got.get(key) for key in wanted}:
            sys.exit(f"{actual_path}:{number} differs from the CLI:\n  CLI {wanted}\n  C   {got}")
    print(f"{Path(actual_path).stem}: {len(actual)} verdicts are the CLI's")


if __name__ == "__main__":
    main(*sys.argv[1:])
