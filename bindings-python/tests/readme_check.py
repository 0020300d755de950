"""Runs the README's example. As a script it takes the README from the installed package."""

import asyncio
import json
import re
from importlib.metadata import files, metadata
from typing import Any

import mcp


def check(readme: str) -> None:
    code, reply = re.findall(r"```(?:python|text)\n(.*?)\n```", readme, re.DOTALL)
    arguments = json.loads(re.findall(r"`(\{.*\})`", readme)[0])
    example: dict[str, Any] = {"__name__": "example"}
    exec(code, example)

    async def call(arguments: Any) -> str:
        async with mcp.Client(example["server"]) as client:
            return str((await client.call_tool("refund", arguments)).content[0].text)

    assert (received := asyncio.run(call(arguments))) == reply, received
    assert asyncio.run(call({"invoice_id": "inv_1", "amount_cents": 20})).startswith("Refunded")


if __name__ == "__main__":
    package = metadata("argwall")
    check(package.json["description"])
    assert package["Requires-Dist"] is None
    names = {file.name for file in files("argwall") or []}
    assert {"py.typed", "_native.pyi", "LICENSE-MIT", "LICENSE-APACHE", "LICENSE-UNICODE"} <= names
