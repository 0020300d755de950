"""A call's round trip in memory, through a bare server and the same one guarded.

The handlers do nothing, so the guard's share is as large as it can be. The policy only raises the
overall rate, which is still counted. The argument is the number of rounds.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from datetime import datetime
from importlib.metadata import version
from operator import truediv
from statistics import median
from time import perf_counter_ns
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field
from report import DATA, table

import argwall

CALLS_IN_A_ROUND = 10


class LineItem(BaseModel):
    description: Annotated[str, Field(min_length=1, max_length=200)]
    quantity: Annotated[int, Field(ge=1)]
    unitPriceCents: Annotated[int, Field(ge=0)]


async def invoice(
    customerId: UUID,
    amountCents: Annotated[int, Field(ge=1, le=10_000_000)],
    currency: Literal["USD", "INR", "EUR"],
    dueDate: datetime,
    lineItems: Annotated[list[LineItem], Field(min_length=1, max_length=50)],
) -> str:
    return "done"


async def tiny(
    query: Annotated[str, Field(min_length=1, max_length=200)],
    limit: Annotated[int, Field(ge=1, le=100)],
) -> str:
    return "done"


def kinds() -> dict[str, tuple[Any, Any]]:
    """The class of each kind of server, and what connects a client to one."""
    if version("mcp").startswith("1."):
        from mcp.server.fastmcp import FastMCP
        from mcp.shared.memory import create_connected_server_and_client_session

        return {"mcp 1": (FastMCP, create_connected_server_and_client_session)}
    import fastmcp
    import mcp

    return {
        "mcp 2, 2025-11-25": (mcp.server.MCPServer, lambda s: mcp.Client(s, mode="legacy")),
        "mcp 2, 2026-07-28": (mcp.server.MCPServer, mcp.Client),
        "FastMCP 4": (fastmcp.FastMCP, fastmcp.Client),
    }


async def measure(tool: Any, inputs: list[Any], rounds: int) -> dict[str, dict[str, float]]:
    """Nanoseconds for each call, and ratios. The median one is steadier on a busy machine."""
    columns = {}
    for kind, (make, connect) in kinds().items():
        async with AsyncExitStack() as stack:
            clients = {}
            for name in ("bare", "guarded"):
                server = make("bench", **({"log_level": "WARNING"} if kind == "mcp 1" else {}))
                server.tool()(tool)
                if name == "guarded":
                    argwall.protect(server, {"rate": "1000000/s"})
                clients[name] = await stack.enter_async_context(connect(server))
            times: dict[str, list[float]] = {name: [] for name in clients}
            for round_number in range(rounds):
                first = round_number * CALLS_IN_A_ROUND % len(inputs)
                for name, client in clients.items():
                    start = perf_counter_ns()
                    for arguments in inputs[first : first + CALLS_IN_A_ROUND]:
                        result = await client.call_tool(tool.__name__, arguments)
                        assert result.content[0].text == "done"
                    times[name].append((perf_counter_ns() - start) / CALLS_IN_A_ROUND)
        bare, guarded = times.values()
        columns[kind] = {
            "bare": min(bare),
            "guarded": min(guarded),
            "ratio": min(guarded) / min(bare),
            "median ratio of a round": median(map(truediv, guarded, bare)),
        }
    return columns


def main(rounds: int) -> None:
    for tool in (invoice, tiny):
        lines = (DATA / f"workloads/{tool.__name__}.jsonl").read_bytes().splitlines()
        columns = asyncio.run(measure(tool, [json.loads(line) for line in lines], rounds))
        table({f"{tool.__name__}: {kind}": column for kind, column in columns.items()})


if __name__ == "__main__":
    main(int(sys.argv[1]))
