"""A call's round trip over real pipes, through a bare server and the same one guarded.

The handlers do nothing and the client only writes and reads lines, so the guard's share is as large
as it can be. The policy only raises the overall rate, which is still counted.
"""

import json
import subprocess
import sys
from datetime import datetime
from importlib.metadata import version
from operator import truediv
from statistics import geometric_mean, median
from time import perf_counter_ns
from typing import Annotated, Any, Literal
from uuid import UUID

import anyio
from pydantic import BaseModel, Field
from report import DATA, shapes, table

import argwall

CALLS_IN_A_ROUND = 5
# Which core a server wakes on changes its time, and stays so for a whole pass of one tool.
PASSES = 7
LOW_LEVEL = ("low", "results")
IS_MCP_1 = version("mcp").startswith("1.")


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


async def write_file(path: str, content: str) -> str:
    return "done"


async def embed(vector: list[float]) -> str:
    return "done"


def calls_for(kind: str) -> dict[str, list[str]]:
    """The JSON of the arguments of some calls to each tool."""
    if kind in LOW_LEVEL:
        return {shape["name"]: shape["calls"] for shape in shapes("call")}
    names = ("tiny", "invoice", "write_file")
    calls = {name: (DATA / f"workloads/{name}.jsonl").read_text().splitlines() for name in names}
    files = [json.loads(text) for text in calls["write_file"]]
    calls["write_file"] = [json.dumps({"path": f["path"], "content": f["content"]}) for f in files]
    return calls | {"embed": [json.dumps({"vector": [(n - 384) / 997 for n in range(768)]})]}


def low_level_server(has_results: bool) -> Any:
    """It checks nothing by itself. With results, it echoes each call under an output schema."""
    from mcp import types
    from mcp.server import Server

    tools = [types.Tool(name=each["name"], input_schema=each["schema"]) for each in shapes("call")]
    for tool in tools if has_results else []:
        tool.output_schema = tool.input_schema

    async def list_tools(context: Any, params: Any) -> Any:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: Any) -> Any:
        done = types.TextContent(text="done")
        if not has_results:
            return types.CallToolResult(content=[done])
        text = types.TextContent(text=json.dumps(params.arguments))
        return types.CallToolResult(content=[done, text], structured_content=params.arguments)

    return Server("bench", on_list_tools=list_tools, on_call_tool=call_tool)


def serve(kind: str, is_guarded: bool) -> None:
    from mcp.server.stdio import stdio_server

    if kind in LOW_LEVEL:
        server = low_level_server(kind == "results")
    else:
        if kind == "FastMCP":
            from fastmcp import FastMCP as Server
        elif IS_MCP_1:
            from mcp.server.fastmcp import FastMCP as Server
        else:
            from mcp.server import MCPServer as Server
        server = Server("bench", **({} if kind == "FastMCP" else {"log_level": "WARNING"}))
        for tool in (tiny, invoice, write_file, embed):
            server.tool()(tool)
    if is_guarded:
        argwall.protect(server, {"rate": "1000000/s"})

    async def serve_low_level() -> None:
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    if kind in LOW_LEVEL:
        anyio.run(serve_low_level)
    else:
        server.run(**({"show_banner": False, "log_level": "ERROR"} if kind == "FastMCP" else {}))


class Client:
    def __init__(self, kind: str, mode: str) -> None:
        command, pipe = [sys.executable, __file__, mode, kind], subprocess.PIPE
        self.server: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        self.ask("initialize", json.dumps(hello | {"clientInfo": {"name": "", "version": ""}}))
        self.server.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')

    def ask(self, method: str, params: str) -> bytes:
        line = f'{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}\n'
        self.server.stdin.write(line.encode())
        self.server.stdin.flush()
        return self.server.stdout.readline()

    def time(self, calls: list[str]) -> float:
        start = perf_counter_ns()
        for params in calls:
            assert b'"done"' in (answer := self.ask("tools/call", params)), answer
        return (perf_counter_ns() - start) / len(calls) / 1000


def one_pass(kind: str, rounds: int) -> dict[str, tuple[float, float, float]]:
    """For each tool, the median times of a new pair of servers, and their median ratio."""
    clients, medians = [Client(kind, mode) for mode in ("bare", "guarded")], {}
    for name, texts in calls_for(kind).items():
        # A line break in JSON is only white space.
        calls = [f'{{"name":"{name}","arguments":{text}}}'.replace("\n", " ") for text in texts]
        times: list[list[float]] = [[], []]
        for number in range(rounds):
            some = [calls[(number + at) % len(calls)] for at in range(CALLS_IN_A_ROUND)]
            for which in (number % 2, 1 - number % 2):
                times[which].append(clients[which].time(some))
        bare, guarded = times
        medians[name] = (median(bare), median(guarded), median(map(truediv, guarded, bare)))
    for client in clients:
        client.server.communicate()
    return medians


def measure(kind: str, rounds: int) -> None:
    passes, rows = [one_pass(kind, rounds) for _ in range(PASSES)], {}
    for name in passes[0]:
        bare, guarded, ratio = (median(each[name][at] for each in passes) for at in range(3))
        rows[name] = {"bare, µs": bare, "guarded, µs": guarded, "ratio": ratio}
    ratios = [row["ratio"] for row in rows.values()]
    print(
        f"{kind}, mcp {version('mcp')}: mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}"
    )
    table(rows)


if __name__ == "__main__":
    if sys.argv[1] in ("bare", "guarded"):
        serve(sys.argv[2], sys.argv[1] == "guarded")
    else:
        for each in ["high"] if IS_MCP_1 else ["high", "FastMCP", *LOW_LEVEL]:
            measure(each, int(sys.argv[1]))
