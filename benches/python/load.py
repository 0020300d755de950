"""Figures that must stay flat under load, each at a small and a large size. Times are CPU time."""

import gc
import logging
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
from statistics import median
from time import perf_counter, process_time
from typing import Any

import anyio
from mcp import Client, types
from mcp.server import MCPServer, Server

import argwall


def server_of(count: int, policy: Any = None) -> Any:
    schemas = [{"type": "object", "properties": {f"n{n}": {"maximum": n}}} for n in range(count)]
    tools = [types.Tool(name=f"t{n}", input_schema=schema) for n, schema in enumerate(schemas)]

    async def list_tools(context: Any, params: Any) -> Any:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: Any) -> Any:
        return types.CallToolResult(content=[])

    server = Server("load", on_list_tools=list_tools, on_call_tool=call_tool)
    return argwall.protect(server, policy or {"rate": "off", "unknown_tool": "result"})


def call(client: Client, name: str, **arguments: Any) -> Any:
    """Not `call_tool`, which would have the client list the tools."""
    params = types.CallToolRequestParams(name=name, arguments=arguments)
    return client.session.send_request(types.CallToolRequest(params=params), types.CallToolResult)


def peak_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


async def first_calls(count: int) -> str:
    """That many first calls at once, on 5,000 tools"""
    async with Client(server_of(5000)) as client:
        start = process_time()
        async with anyio.create_task_group() as calls:
            for _ in range(count):
                calls.start_soon(call, client, "t1")
        return f"{process_time() - start:.2f} s, {peak_mib():.0f} MiB"


async def later_calls(count: int) -> str:
    """A later call, and one to an unknown name, on that many tools"""
    async with Client(server_of(count)) as client:
        times = []
        for names in (["t1"] * 200, [f"unknown_{n}" for n in range(200)]):
            await call(client, names[0])
            start = process_time()
            for name in names:
                await call(client, name)
            times.append(f"{(process_time() - start) / len(names) * 1000:.2f} ms")
    return ", ".join(times)


async def policies(count: int) -> str:
    """That many policies on one store, each used once and dropped"""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            table = {"idempotency": True, "rate": f"{number + 1}/s"}
            policy = {"store": f"sqlite:{folder}/state.db", "tools": {"t0": table}}
            async with Client(server_of(1, policy)) as client:
                await call(client, "t0", n0=-number)
            if number % 20 == 0:
                gc.collect()
        return f"{peak_mib():.0f} MiB, {len(os.listdir('/dev/fd'))} descriptors"


async def store_waits(count: int) -> str:
    """A plain tool's wall time, while that many calls wait for a locked store"""
    server = MCPServer("load", log_level="ERROR")
    server.tool("pay")(lambda: "paid")
    server.tool("ping")(lambda: "pong")
    with tempfile.TemporaryDirectory() as folder:
        tools = {"pay": {"idempotency": {"key": "key"}}}
        argwall.protect(server, {"store": f"sqlite:{folder}/state.db", "tools": tools})
        async with Client(server) as client, anyio.create_task_group() as calls:
            await call(client, "pay", key="first")
            holder = sqlite3.connect(f"{folder}/state.db", isolation_level=None)
            holder.execute("begin immediate")
            for number in range(count):
                calls.start_soon(lambda key: call(client, "pay", key=key), str(number))
            await anyio.sleep(0.5)
            times = []
            for _ in range(20):
                start = perf_counter()
                await call(client, "ping")
                times.append(perf_counter() - start)
            holder.close()
    return f"{median(times) * 1000:.1f} ms"


SIZES = {
    first_calls: (1, 100),
    later_calls: (50, 5000),
    policies: (50, 1000),
    store_waits: (0, 200),
}

if __name__ == "__main__":
    logging.disable(logging.ERROR)
    if len(sys.argv) == 3:
        print(anyio.run(globals()[sys.argv[1]], int(sys.argv[2])))
    else:
        print("| | small | large |\n|---|---|---|")
        for figure, sizes in SIZES.items():
            commands = {
                size: [sys.executable, __file__, figure.__name__, str(size)] for size in sizes
            }
            cells = [
                f"{size:,}: {subprocess.check_output(command, text=True).strip()}"
                for size, command in commands.items()
            ]
            print(f"| {figure.__doc__}", *cells, sep=" | ", end=" |\n")
