"""FastMCP's middleware, added before `protect` and after it; and the tools that it makes."""

from typing import Annotated

import pytest
from pydantic import AfterValidator
from servers import Rig
from support import FASTMCP_MAJOR

import argwall

fastmcp = pytest.importorskip("fastmcp")
from fastmcp.server.middleware import Middleware  # noqa: E402
from fastmcp.server.middleware.caching import ResponseCachingMiddleware  # noqa: E402
from fastmcp.server.middleware.error_handling import RetryMiddleware  # noqa: E402
from fastmcp.server.middleware.tool_injection import ToolInjectionMiddleware  # noqa: E402
from fastmcp.tools import FunctionTool, Tool  # noqa: E402
from fastmcp.tools.tool_transform import ArgTransform  # noqa: E402

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
both_orders = pytest.mark.parametrize("is_first", [True, False], ids=["before", "after"])
KEYED = {"store": "memory", "tools": {"pay": {"idempotency": {"key": "key"}}}}
NO_ADMIN = {"rules": [{"check": "args.role != 'admin' || caller.id == 'ada'", "deny": True}]}


@pytest.fixture
def rig():
    return Rig("fastmcp")


def protect(rig, middleware, is_first, policy, **options):
    if is_first:
        rig.server.add_middleware(middleware)
    argwall.protect(rig.server, policy, **options)
    if not is_first:
        rig.server.add_middleware(middleware)


def grant(role: Annotated[str, AfterValidator(str.lower)]):
    return f"granted {role}"


class OwnCache(Middleware):
    def __init__(self):
        self.results, self.tools = {}, None

    async def on_call_tool(self, context, call_next):
        key = repr((context.message.name, context.message.arguments))
        if key not in self.results:
            self.results[key] = await call_next(context)
        return self.results[key]

    async def on_list_tools(self, context, call_next):
        self.tools = self.tools or await call_next(context)
        return self.tools


class OwnRetry(Middleware):
    async def on_call_tool(self, context, call_next):
        try:
            return await call_next(context)
        except Exception:
            return await call_next(context=context)


@both_orders
@pytest.mark.parametrize("cache", [ResponseCachingMiddleware, OwnCache])
async def test_a_cache_answers_only_what_the_guard_admits(rig, cache, is_first):
    runs, ada, bob = [], {"id": "ada", "scopes": ["hr"]}, {"id": "bob"}

    def salaries():
        runs.append(None)
        return "many"

    rig.tool(salaries)
    rig.tool(grant)
    policy = {"tools": {"salaries": {"scopes": ["hr"]}, "grant": NO_ADMIN}}
    protect(rig, cache(), is_first, policy, caller=lambda: caller)
    async with rig.connect() as client:
        for caller in [ada, bob, ada]:
            is_ada = caller is ada
            assert ("salaries" in await client.tools()) == is_ada
            assert ((await client.call("salaries"))["text"] == "many") == is_ada
            assert ((await client.call("grant", role="Admin"))["text"] == "granted admin") == is_ada
    assert len(runs) == 1


@both_orders
async def test_a_cache_does_not_answer_a_call_with_a_new_key(rig, is_first):
    runs = []

    def pay(cents: int):
        runs.append(cents)
        return f"receipt {len(runs)}"

    rig.tool(pay)
    protect(rig, ResponseCachingMiddleware(), is_first, KEYED)
    async with rig.connect() as client:
        texts = [(await client.call("pay", cents=1, key=key))["text"] for key in "aab"]
    assert [text[:9] for text in texts] == ["receipt 1", "receipt 1", "receipt 2"]


@both_orders
@pytest.mark.parametrize("retry", [lambda: RetryMiddleware(base_delay=0), OwnRetry])
async def test_a_keyed_call_is_not_retried(rig, retry, is_first):
    runs = []

    def pay():
        runs.append("pay")
        raise ConnectionError("hunter2")

    def read():
        runs.append("read")
        if runs.count("read") == 1:
            raise ConnectionError
        return "read"

    rig.tool(pay)
    rig.tool(read)
    protect(rig, retry(), is_first, KEYED)
    async with rig.connect() as client:
        result = await client.call("pay", key="k")
        assert result["isError"] and "hunter2" not in str(result)
        assert "outcome is unknown" in (await client.call("pay", key="k"))["text"]
        if not is_first and (FASTMCP_MAJOR > 2 or retry is OwnRetry):
            assert (await client.call("read"))["text"] == "read"
    assert runs.count("pay") == 1


async def test_a_mounted_server_does_not_retry_a_keyed_call(rig):
    child, runs = Rig("fastmcp"), []

    def pay():
        runs.append(None)
        raise ConnectionError

    child.tool(pay)
    child.server.add_middleware(RetryMiddleware(base_delay=0, retry_exceptions=(Exception,)))
    rig.server.mount(child.server)
    argwall.protect(rig.server, KEYED)
    async with rig.connect() as client:
        assert "Internal error" in (await client.call("pay", key="k"))["text"]
    assert len(runs) == 1


async def test_earlier_middleware_can_rewrite_a_call(rig):
    class Stripping(Middleware):
        async def on_call_tool(self, context, call_next):
            context.message.arguments.pop("trace", None)
            return await call_next(context)

    rig.tool(grant)
    protect(rig, Stripping(), True, None)
    async with rig.connect() as client:
        assert (await client.call("grant", role="a", trace=1))["text"] == "granted a"
        assert "unknown field" in (await client.call("grant", role="a", other=1))["text"]


@both_orders
async def test_a_tool_of_the_middlewares_own(rig, is_first):
    injection = ToolInjectionMiddleware([FunctionTool.from_function(grant)])
    protect(rig, injection, is_first, {"tools": {"grant": NO_ADMIN}})
    async with rig.connect() as client:
        assert "denied" in (await client.call("grant", role="Admin"))["text"]
        assert (await client.call("grant", role="Editor"))["text"] == "granted editor"


@pytest.mark.parametrize("protected", [["parent"], ["child"], ["parent", "child"]])
async def test_converted_values_in_a_mounted_server(rig, protected):
    child, runs = Rig("fastmcp"), []

    def grant(role: Annotated[str, AfterValidator(str.lower)]):
        runs.append(role)
        return role

    child.tool(grant)
    rig.server.mount(child.server, "hr")
    if "parent" in protected:
        argwall.protect(rig.server, {"tools": {"hr_grant": NO_ADMIN}})
    if "child" in protected:
        argwall.protect(child.server, {"tools": {"grant": {} if len(protected) > 1 else NO_ADMIN}})
    async with rig.connect() as client:
        assert "denied" in (await client.call("hr_grant", role="Admin"))["text"]
        assert (await client.call("hr_grant", role="Editor"))["text"] == "editor"
    assert runs == ["editor"]


async def test_converted_values_of_a_transformed_tool(rig):
    def give(r: Annotated[str, AfterValidator(str.lower)], role: str):
        return f"{r} {role}"

    changes = {"r": ArgTransform(name="role"), "role": ArgTransform(hide=True, default="x")}
    rig.server.add_tool(Tool.from_tool(FunctionTool.from_function(give), transform_args=changes))
    argwall.protect(rig.server, {"tools": {"give": NO_ADMIN}})
    async with rig.connect() as client:
        assert "denied" in (await client.call("give", role="Admin"))["text"]
        assert (await client.call("give", role="Editor"))["text"] == "editor x"


@pytest.mark.parametrize("calls_its_base", [True, False])
async def test_converted_values_of_a_tool_with_its_own_run(rig, calls_its_base):
    seen = []

    class Own(FunctionTool):
        async def run(self, arguments):
            tool = super() if calls_its_base else FunctionTool.from_function(grant)
            return await tool.run(arguments)

    def counted(
        role: Annotated[str, AfterValidator(lambda role: seen.append(role) or role.lower())],
    ):
        return f"granted {role}"

    rig.server.add_tool(Own.from_function(counted, name="grant"))
    argwall.protect(rig.server, {"tools": {"grant": NO_ADMIN}})
    async with rig.connect() as client:
        assert "denied" in (await client.call("grant", role="Admin"))["text"]
        assert (await client.call("grant", role="Editor"))["text"] == "granted editor"
    assert seen == ["Admin", "Editor"]


async def test_converted_values_beside_injected_ones(rig):
    def grant(role: Annotated[str, AfterValidator(str.lower)], context: fastmcp.Context):
        return f"{role} in {context.fastmcp.name}"

    rig.tool(grant)
    argwall.protect(rig.server, {"tools": {"grant": NO_ADMIN}})
    async with rig.connect() as client:
        assert "denied" in (await client.call("grant", role="Admin"))["text"]
        assert (await client.call("grant", role="Editor"))["text"] == "editor in test"


async def test_a_generated_tool_passes_on_a_4xx_answer(rig):
    from servers import httpx

    def api(request):
        status = int(request.url.path.rpartition("/")[2])
        return httpx.Response(status, json={"detail": f"about {status}"})

    parameter = {"name": "status", "in": "path", "required": True, "schema": {"type": "integer"}}
    get = {"operationId": "get", "parameters": [parameter], "responses": {}}
    spec = {
        "openapi": "3.1.0",
        "info": {"title": "", "version": "1"},
        "paths": {"/{status}": {"get": get}},
    }
    http = httpx.AsyncClient(transport=httpx.MockTransport(api), base_url="http://api.test")
    rig.server = argwall.protect(fastmcp.FastMCP.from_openapi(spec, http))

    @rig.server.tool
    async def by_hand():
        (await http.get("/404")).raise_for_status()

    async with rig.connect() as client:
        assert "about 404" in (await client.call("get", status=404))["text"]
        assert "about 422" in (await client.call("get", status=422))["text"]
        for masked in [await client.call("get", status=500), await client.call("by_hand")]:
            assert masked["text"].startswith("Internal error")
