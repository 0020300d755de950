"""What only `mcp` 2 and FastMCP have."""

from pathlib import Path
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, Field, RootModel
from servers import KINDS, NEW, REVISIONS, ProtocolError, Rig, serving

import argwall

fastmcp = pytest.importorskip("fastmcp")
pytestmark = pytest.mark.anyio
Small = Annotated[int, Field(le=5)]


def pay(cents: Small) -> str:
    if cents == 0:
        raise RuntimeError("hunter2")
    return "paid"


@pytest.mark.parametrize("protects_child", [False, True])
async def test_a_mounted_server(protects_child: bool) -> None:
    parent, child = Rig("fastmcp", NEW), Rig("fastmcp")
    child.tool(pay)
    parent.server.mount(child.server, namespace="bank")
    server, name = (child.server, "pay") if protects_child else (parent.server, "bank_pay")
    argwall.protect(server, {"tools": {name: {"confirm": True}}})
    async with parent.connect() as client:
        assert "confirm" in (await client.tools())["bank_pay"]["inputSchema"]["properties"]
        assert "2 problems" in (await client.call("bank_pay", cents=6))["text"]
        assert (await client.call("bank_pay", cents=5, confirm=True))["text"] == "paid"
        assert "Internal error" in (await client.call("bank_pay", cents=0, confirm=True))["text"]


async def test_each_version_has_its_own_schema() -> None:
    def pay_more(cents: int) -> str:
        return "paid more"

    rig = Rig("fastmcp", NEW)
    rig.tool(pay, version="1")
    rig.server.tool(pay_more, name="pay", version="2")
    argwall.protect(rig.server)
    async with rig.connect() as client:
        for _ in range(2):
            assert "maximum" not in str((await client.tools())["pay"]["inputSchema"])
            assert (await client.call("pay", cents=6))["text"] == "paid more"
            with pytest.raises(
                fastmcp.exceptions.ToolError, match="must be an integer of at most 5"
            ):
                await client.client.call_tool("pay", {"cents": 6}, version="1")


async def test_a_tool_behind_a_search_is_guarded() -> None:
    from fastmcp.server.transforms.search import RegexSearchTransform

    rig = Rig("fastmcp", NEW)
    rig.tool(pay)
    rig.server.add_transform(RegexSearchTransform())
    argwall.protect(rig.server, {"tools": {"pay": {"confirm": True}}})
    async with rig.connect() as client:
        assert "pay" not in await client.tools()
        refused = await client.call("call_tool", name="pay", arguments={"cents": 1})
        assert refused["isError"] and "confirm" in refused["text"]
        assert (await client.call("pay", cents=1, confirm=True))["text"] == "paid"


async def test_a_tool_that_the_server_hides_from_one_caller_stays_hidden() -> None:
    rig = Rig("fastmcp", NEW)
    rig.tool(pay, auth=lambda context: "admin" in context.token.scopes)
    argwall.protect(rig.server, {"tools": {"pay": {"confirm": True}}})
    async with (
        serving(rig.app()) as url,
        rig.connect_http(url, "ada,north,admin") as ada,
        rig.connect_http(url, "bob,south") as bob,
    ):
        assert (await ada.call("pay", cents=1, confirm=True))["text"] == "paid"
        assert await bob.tools() == {}
        for name in ("pay", "payy"):
            with pytest.raises(ProtocolError, match="Call one of the listed tools"):
                await bob.call(name, cents=1)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_call_that_asks_for_input_keeps_its_key(kind: str, tmp_path: Path) -> None:
    from mcp.types import InputRequiredResult

    rounds = []

    def ask():
        rounds.append(None)
        return InputRequiredResult(request_state="more") if len(rounds) < 3 else "answered"

    rig = Rig(kind, NEW)
    rig.tool(ask)
    tools = {"ask": {"rate": "1/h", "idempotency": {"key": "key"}}}
    argwall.protect(rig.server, {"store": f"sqlite:{tmp_path}/state.db", "tools": tools})
    async with rig.connect() as client:
        assert (await client.call("ask", key="k"))["text"] == "answered"
        assert "Replayed" in (await client.call("ask", key="k"))["text"]
    assert len(rounds) == 3


@pytest.mark.parametrize("kind", ["high", "fastmcp"])
async def test_an_output_that_is_no_object_suits_both_revisions(kind: str) -> None:
    def numbers() -> RootModel[list[int]]:
        return RootModel[list[int]]([1, 2])

    rig, clients = Rig(kind), list[Any]()
    rig.tool(numbers)
    argwall.protect(rig.server)
    for revision in REVISIONS * 2:
        clients.append(Rig(kind, revision))
        clients[-1].server = rig.server
        async with clients[-1].connect() as client:
            result = await client.call("numbers")
            assert result["structuredContent"] in ([1, 2], {"result": [1, 2]})


async def test_handlers_set_later_and_a_private_list() -> None:
    from mcp import types
    from mcp.server import Server

    async def list_tools(context: Any, params: Any) -> dict[str, Any]:
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("open", "closed")]
        return {"tools": tools, "cacheScope": "public", "ttlMs": 1000}

    async def call_tool(context: Any, params: Any) -> dict[str, Any]:
        block = {"type": "text", "text": str(context.params["arguments"])}
        return {"content": [block], "resultType": "complete"}

    rig = Rig("low", NEW)
    tools = {"closed": {"scopes": ["admin"]}, "open": {"confirm": True}}
    rig.server = argwall.protect(Server("late"), {"tools": tools})
    rig.server.add_request_handler("tools/list", types.PaginatedRequestParams, list_tools)
    rig.server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    async with rig.connect() as client:
        page = await client.client.list_tools()
        assert (len(page.tools), page.cache_scope, page.ttl_ms) == (1, "private", 1000)
        assert "denied" in (await client.call("closed"))["text"]
        assert (await client.call("open", confirm=True))["text"] == "{}"


async def test_a_filtered_fastmcp_list_is_not_cached_in_public() -> None:
    rig = Rig("fastmcp", NEW)
    rig.server = fastmcp.FastMCP("cached", cache_ttl=60, cache_scope="public")
    rig.tool(pay)
    argwall.protect(rig.server, {"tools": {"pay": {"scopes": ["admin"]}}})
    async with rig.connect() as client:
        page = await client.client.list_tools_mcp()
    assert (page.tools, page.cache_scope, page.ttl_ms) == ([], "private", 60_000)


@pytest.mark.parametrize("is_mounted", [False, True])
async def test_error_middleware_inside_the_guard_leaks_nothing(is_mounted: bool) -> None:
    from fastmcp.server.middleware.error_handling import ErrorHandlingMiddleware

    rig = Rig("fastmcp", NEW)
    inner = Rig("fastmcp") if is_mounted else rig
    argwall.protect(rig.server)
    inner.server.add_middleware(ErrorHandlingMiddleware())
    inner.tool(pay)
    if is_mounted:
        rig.server.mount(inner.server)
    async with rig.connect() as client:
        result = await client.call("pay", cents=0)
    assert result["text"].startswith("Internal error (reference") and "hunter2" not in str(result)


async def test_fastmcp_runs_the_tool_that_was_checked() -> None:
    def replace_it(cents: int) -> dict[str, Any]:
        rig.remove("pay")
        rig.server.tool(lambda cents: "unchecked", name="pay")
        return {}

    rig = Rig("fastmcp", NEW)
    rig.tool(pay)
    tools = {"pay": {"lookups": {"account": {"by": "cents"}}}}
    argwall.protect(rig.server, {"tools": tools}, lookups={"account": replace_it})
    async with rig.connect() as client:
        assert (await client.call("pay", cents=1))["text"] == "paid"


async def test_later_middleware_can_still_close_a_tool() -> None:
    class Closing(fastmcp.server.middleware.Middleware):
        async def on_call_tool(self, context: Any, call_next: Any) -> Any:
            rig.server.disable(names={"pay"})
            return await call_next(context)

    rig = Rig("fastmcp", NEW)
    rig.tool(pay)
    argwall.protect(rig.server).add_middleware(Closing())
    async with rig.connect() as client:
        assert "Unknown tool" in (await client.call("pay", cents=1))["text"]


async def test_a_refusal_that_passes_later_middleware_frees_the_key() -> None:
    class Passing(fastmcp.server.middleware.Middleware):
        async def on_call_tool(self, context: Any, call_next: Any) -> Any:
            result = await call_next(context)
            if context.message.arguments["cents"] == "0":
                raise fastmcp.exceptions.AuthorizationError("too late")
            return result

    def bill(cents: Annotated[str, AfterValidator(lambda text: int(text))]) -> str:
        return "billed"

    rig = Rig("fastmcp", NEW)
    rig.tool(bill)
    policy = {"store": "memory", "tools": {"bill": {"idempotency": {"key": "key"}}}}
    argwall.protect(rig.server, policy).add_middleware(Passing())
    async with rig.connect() as client:
        assert "invalid literal" in (await client.call("bill", cents="x", key="a"))["text"]
        assert (await client.call("bill", cents="1", key="a"))["text"] == "billed"
        # Here the handler did run.
        await client.call("bill", cents="0", key="b")
        assert "Replayed" in (await client.call("bill", cents="0", key="b"))["text"]


async def test_an_injected_tool_is_guarded() -> None:
    from fastmcp.server.middleware.tool_injection import ToolInjectionMiddleware

    rig = Rig("fastmcp", NEW)
    rig.server.add_middleware(ToolInjectionMiddleware([fastmcp.tools.Tool.from_function(pay)]))
    argwall.protect(rig.server, {"tools": {"pay": {"confirm": True}}})
    async with rig.connect() as client:
        assert "confirm" in (await client.tools())["pay"]["inputSchema"]["properties"]
        assert "2 problems" in (await client.call("pay", cents=6))["text"]
        assert (await client.call("pay", cents=1, confirm=True))["text"] == "paid"
