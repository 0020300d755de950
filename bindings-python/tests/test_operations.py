"""What an operator uses: errors that are shown, events, counters, a changed policy, and load."""

import gc
import sqlite3
import weakref
from contextlib import AsyncExitStack

import anyio
import mcp
import pytest
from servers import KINDS, NEW, Rig, serving
from support import MCP_MAJOR, guard_of

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]


def ping():
    return "pong"


def fail(kind: str):
    raise {"lookup": KeyError, "other": OSError}[kind]("hunter2")


async def test_exceptions_that_may_be_shown(rig):
    rig.tool(fail)
    argwall.protect(rig.server, shown_errors=[LookupError])
    async with rig.connect() as client:
        assert "hunter2" in (await client.call("fail", kind="lookup"))["text"]
        assert "hunter2" not in str(await client.call("fail", kind="other"))
    with pytest.raises(TypeError, match="classes of exception"):
        argwall.protect(Rig(rig.kind).server, shown_errors=["KeyError"])


async def test_errors_shown_by_the_policy(rig):
    rig.tool(fail)
    argwall.protect(rig.server, {"tools": {"fail": {"errors": "shown"}}})
    async with rig.connect() as client:
        result = await client.call("fail", kind="other")
    assert result["isError"] and "hunter2" in result["text"] and "Traceback" not in result["text"]


def test_a_guard_shows_an_exceptions_text_but_not_its_trace():
    guard = guard_of({}, {"errors": "shown"})
    assert guard.finish(guard.admit("t"), OSError("no disk"))["content"][0]["text"] == "no disk"
    guard = guard_of({}, {"mode": "observe"})
    with pytest.raises(OSError, match="no disk"):
        guard.finish(guard.admit("t", 5), OSError("no disk"))


async def test_counters_and_metrics(rig):
    rig.tool(ping)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        await client.call("ping")
        await client.call("ping")
    (counter,) = argwall.counters(rig.server)
    assert counter == {
        "tool": "ping",
        "kind": "ok",
        "audited": False,
        "observed": False,
        "count": 2,
    }
    assert any(
        'tool="ping"' in line and line.endswith(" 2")
        for line in argwall.metrics(rig.server).splitlines()
    )
    guard = guard_of({"n": {"type": "integer"}})
    guard.admit("t", {"n": "x"})
    assert guard.counters()[0]["kind"] == "invalid" and 'kind="invalid"' in guard.metrics()


@pytest.mark.skipif(
    MCP_MAJOR == 1 and not hasattr(mcp.types, "CreateTaskResult"),
    reason="its client cannot send `_meta`",
)
async def test_an_event_has_the_request_and_trace_ids(rig, caplog):
    trace = "4bf92f3577b34da6a3ce929d0e0e4736"
    rig.tool(fail)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        session = getattr(client.client, "session", client.client)
        await session.call_tool("fail", {}, meta={"traceparent": f"00-{trace}-00f067aa0ba902b7-01"})
    (event,) = [record.argwall for record in caplog.records if record.name == "argwall"]
    assert event["traceId"] == trace and str(event["requestId"]).isdigit()


async def test_clients_are_told_of_a_changed_policy(tmp_path):
    policy, told, clients = tmp_path / "argwall.toml", [], []
    policy.write_text("tools.ping.rate = '9/h'")

    async def note(message):
        told.append(getattr(getattr(message, "root", message), "method", None))

    async def listen(client, task_status):
        async with client.listen(tools_list_changed=True) as events:
            task_status.started()
            async for _ in events:
                told.append("notifications/tools/list_changed")

    async with AsyncExitStack() as stack:
        for kind in KINDS:
            rig = Rig(kind)
            rig.tool(ping)
            argwall.protect(rig.server, policy)
            client = await stack.enter_async_context(rig.connect(message_handler=note))
            clients.append(client)
            assert "ping" in await client.tools()
        listeners = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(listeners.cancel_scope.cancel)
        if MCP_MAJOR == 2 and "high" in KINDS:
            rig = Rig("high", NEW)
            rig.tool(ping)
            argwall.protect(rig.server, policy)
            await listeners.start(serve_one, rig, clients, listen)
        policy.write_text("tools.ping.allow = false")
        with anyio.fail_after(30):
            while told.count("notifications/tools/list_changed") < len(clients):
                await anyio.sleep(0.05)
        assert [await client.tools() for client in clients] == [{}] * len(clients)


@pytest.mark.skipif("low" not in KINDS, reason="FastMCP runs only on asyncio")
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_clients_on_trio_are_told_of_a_changed_policy(tmp_path, anyio_backend):
    policy, told, rig = tmp_path / "argwall.toml", anyio.Event(), Rig("high")
    policy.write_text("tools.ping.rate = '9/h'")

    async def note(message):
        if getattr(message, "root", message).method == "notifications/tools/list_changed":
            told.set()

    rig.tool(ping)
    argwall.protect(rig.server, policy)
    async with rig.connect(message_handler=note) as client:
        assert "ping" in await client.tools()
        policy.write_text("tools.ping.allow = false")
        with anyio.fail_after(30):
            await told.wait()
        assert await client.tools() == {}


async def serve_one(rig, clients, listen, task_status):
    async with rig.connect() as client:
        await client.tools()
        clients.append(client)
        await listen(client.client, task_status)


async def test_tokens_with_no_subject_are_told_apart(rig):
    class Opaque:
        async def verify_token(self, token):
            return mcp.server.auth.provider.AccessToken(token=token, client_id="app", scopes=[])

    rig.tool(ping)
    argwall.protect(rig.server, {"tools": {"ping": {"rate": "1/h"}}})
    async with serving(rig.app(verifier=Opaque())) as url:
        for token, is_refused in [("one", False), ("two", False), ("one", True)]:
            async with rig.connect_http(url, token) as client:
                assert (await client.call("ping"))["isError"] == is_refused


@pytest.mark.skipif("low" not in KINDS, reason="only for mcp")
async def test_a_long_list_is_read_once_for_a_crowd_and_for_unknown_names():
    rig, readings = Rig("low"), []
    tools = [{"name": f"t{n}", "inputSchema": {"type": "object"}} for n in range(100)]
    page = mcp.types.ListToolsResult.model_validate({"tools": tools, "ttlMs": 600_000})
    rig._page = lambda cursor: readings.append(cursor) or page
    rig.listed, rig.functions = (
        {tool.name: tool for tool in page.tools},
        {"t1": lambda: rig.tool_error()},
    )
    argwall.protect(rig.server, {"unknown_tool": "result", "tools": {"t*": {"confirm": True}}})
    async with rig.connect() as client:
        async with anyio.create_task_group() as crowd:
            for _ in range(20):
                crowd.start_soon(client.call, "t1")
        assert len(readings) == 1
        for number in range(20):
            assert "Unknown tool" in (await client.call(f"u{number}"))["text"]
    assert len(readings) <= 3


@pytest.mark.skipif("low" not in KINDS, reason="only for mcp")
async def test_a_short_list_is_followed_as_its_tools_move_change_and_go():
    rig = Rig("low")

    def count(n: int):
        return "counted"

    def limit_count(most):
        n = {"type": "integer", "maximum": most}
        rig.tool(count, parameters={"type": "object", "properties": {"n": n}})

    limit_count(0)
    rig.tool(ping)
    rig.tool(fail)
    argwall.protect(rig.server, {"unknown_tool": "result"})
    async with rig.connect() as client:
        # Each change moves the tool to the end, and each removal moves it to an earlier place.
        for most, removed in [(1, None), (2, "ping"), (3, "fail"), (4, None)]:
            for _ in range(2):
                assert "Invalid arguments" in (await client.call("count", n=most))["text"]
            if removed:
                rig.remove(removed)
            limit_count(most)
            assert (await client.call("count", n=most))["text"] == "counted"
        rig.remove("count")
        assert "Unknown tool" in (await client.call("count", n=0))["text"]


async def test_store_waits_leave_the_applications_threads_free(rig, tmp_path):
    def pay():
        return "paid"

    rig.tool(pay)
    rig.tool(ping)
    policy = {
        "store": f"sqlite:{tmp_path}/state.db",
        "tools": {"pay": {"idempotency": {"key": "key"}}},
    }
    argwall.protect(rig.server, policy)
    anyio.to_thread.current_default_thread_limiter().total_tokens = 2
    results = []

    async def call(key):
        results.append((await client.call("pay", key=key))["text"])

    async with rig.connect() as client, anyio.create_task_group() as waiting:
        await call("first")
        holder = sqlite3.connect(tmp_path / "state.db", isolation_level=None, timeout=60)
        holder.execute("begin immediate")
        for key in "abc":
            waiting.start_soon(call, key)
        await anyio.sleep(0.1)
        # Were these threads waiting for the store, this would end only after the store gave up.
        assert (await client.call("ping"))["text"] == "pong"
        holder.close()
    assert results == ["paid"] * 4


async def test_a_server_that_is_dropped_frees_its_policy(rig, tmp_path):
    policy = tmp_path / "argwall.toml"
    policy.write_text("tools.ping.idempotency = true")

    async def use():
        each = Rig(rig.kind, rig.revision)
        each.tool(ping)
        argwall.protect(each.server, policy)
        async with each.connect() as client:
            await client.tools()
            await client.call("ping")
        return weakref.ref(each.server)

    servers = [await use() for _ in range(4)]
    await anyio.sleep(0.05)
    gc.collect()
    # An SDK may hold on to the latest.
    assert [server() for server in servers[:2]] == [None, None]
