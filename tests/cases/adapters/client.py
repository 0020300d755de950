"""The official Python client, for clients.mjs: requests and answers, one on each line."""

import json
import sys
from contextlib import AsyncExitStack

import anyio
import httpx2
import mcp
from mcp import types
from mcp.client.streamable_http import streamable_http_client


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def answer(client, request):
    if "name" not in request:
        tools, cursor = [], None
        while True:
            params = types.PaginatedRequestParams(cursor=cursor)
            page = await client.session.list_tools(params=params)
            tools += map(plain, page.tools)
            if (cursor := page.next_cursor) is None:
                return {"tools": tools}
    with anyio.move_on_after(request.get("cancelAfterMs", 60_000) / 1000):
        return plain(await client.call_tool(request["name"], request["args"]))
    return {"cancelled": True}


async def serve(client, request):
    try:
        reply = await answer(client, request)
    except mcp.MCPError as error:
        reply = {"error": plain(error.error)}
    print(json.dumps({"id": request["id"], "answer": reply}), flush=True)


async def main(target):
    async with AsyncExitStack() as stack:
        if "url" in target:
            headers = {"authorization": f"Bearer {target['token']}"}
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=60))
            transport = streamable_http_client(target["url"], http_client=http)
        else:
            command = {name: target[name] for name in ("command", "args", "env")}
            transport = mcp.stdio_client(mcp.StdioServerParameters(**command))
        mode = target["revision"] if target["revision"] >= "2026" else "legacy"
        client = await stack.enter_async_context(mcp.Client(transport, mode=mode))
        async with anyio.create_task_group() as tasks:
            async for line in anyio.wrap_file(sys.stdin):
                tasks.start_soon(serve, client, json.loads(line))


anyio.run(main, json.loads(sys.argv[1]))
