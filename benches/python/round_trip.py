"""An invoice's round trip in memory, through a bare server and the same one guarded.

The handler does nothing, so the guard's share is as large as it can be. The policy only raises the
overall rate, which is still counted.
"""

from contextlib import AsyncExitStack
from datetime import datetime
from importlib.metadata import version
from time import perf_counter_ns
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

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
    return "billed"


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


async def measure(inputs: list[Any], rounds: int) -> dict[str, dict[str, float]]:
    columns = {}
    for kind, (make, connect) in kinds().items():
        async with AsyncExitStack() as stack:
            clients = {}
            for name in ("bare", "guarded"):
                server = make("bench", **({"log_level": "WARNING"} if kind == "mcp 1" else {}))
                server.tool()(invoice)
                if name == "guarded":
                    argwall.protect(server, {"rate": "1000000/s"})
                clients[name] = await stack.enter_async_context(connect(server))
            best = dict.fromkeys(clients, float("inf"))
            for round_number in range(rounds):
                first = round_number * CALLS_IN_A_ROUND % len(inputs)
                for name, client in clients.items():
                    start = perf_counter_ns()
                    for arguments in inputs[first : first + CALLS_IN_A_ROUND]:
                        result = await client.call_tool("invoice", arguments)
                        assert result.content[0].text == "billed"
                    best[name] = min(best[name], (perf_counter_ns() - start) / CALLS_IN_A_ROUND)
        columns[kind] = best | {"ratio": best["guarded"] / best["bare"]}
    return columns
