"""Each kind of server behind one face, with its SDK's real client."""

import inspect
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any

import anyio
import mcp
import uvicorn
from mcp import types
from mcp.client import streamable_http
from mcp.server import Server
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.stdio import stdio_server
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.routing import Route
from support import FASTMCP_MAJOR, KINDS, MCP_MAJOR

OLD, NEW = "2025-11-25" if MCP_MAJOR == 2 else types.LATEST_PROTOCOL_VERSION, "2026-07-28"
PAGE_SIZE = 2

if MCP_MAJOR == 2:
    import httpx2 as httpx
    from mcp import MCPError as ProtocolError
    from mcp.server import MCPServer as HighServer
    from mcp.server.mcpserver.exceptions import ToolError as SdkToolError
    from mcp.server.mcpserver.tools import Tool

    REVISIONS = [OLD, NEW]
else:
    import httpx
    from mcp import McpError as ProtocolError
    from mcp.server.fastmcp import FastMCP as HighServer
    from mcp.server.fastmcp.exceptions import ToolError as SdkToolError
    from mcp.server.fastmcp.tools import Tool
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
    from mcp.shared.memory import create_connected_server_and_client_session

    REVISIONS = [OLD]

__all__ = ["KINDS", "ProtocolError"]


class Token(AccessToken):
    """Older SDKs lack these fields."""

    subject: str | None = None
    claims: dict[str, Any] | None = None


class Tokens:
    """Takes a token such as `ada,north,invoice:write`: a subject, a tenant and scopes."""

    async def verify_token(self, token: str) -> AccessToken:
        subject, tenant, *scopes = token.split(",")
        claims = {"tenant": tenant}
        return Token(token=token, client_id="app", scopes=scopes, subject=subject, claims=claims)


class Client:
    """Gives results in the protocol's own names, whatever the SDK."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.headers: Any = None
        self._call = getattr(client, "call_tool_mcp", client.call_tool)
        self._list = getattr(client, "list_tools_mcp", client.list_tools)

    async def call(self, name: str, /, **arguments: Any) -> dict[str, Any]:
        result = await self._call(name, arguments)
        wire: dict[str, Any] = result.model_dump(by_alias=True, exclude_none=True, mode="json")
        return wire | {"text": "\n".join(block["text"] for block in wire["content"])}

    async def tools(self) -> dict[str, dict[str, Any]]:
        tools, cursor = {}, None
        while True:
            page = await (self._list(cursor=cursor) if cursor else self._list())
            wire = page.model_dump(by_alias=True, exclude_none=True)
            tools |= {tool["name"]: tool for tool in wire["tools"]}
            if not (cursor := wire.get("nextCursor")):
                return tools


class Rig:
    """A server of one kind, whose clients speak one revision."""

    def __init__(self, kind: str, revision: str = OLD) -> None:
        self.kind, self.revision = kind, revision
        self.mode = "legacy" if revision == OLD else NEW
        self.tool_error: type[Exception] = SdkToolError
        self.listed: dict[str, types.Tool] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self.server: Any
        if kind == "fastmcp":
            import fastmcp

            paging = {"list_page_size": PAGE_SIZE} if FASTMCP_MAJOR > 2 else {}
            self.server = fastmcp.FastMCP("test", **paging)
            self.tool_error = fastmcp.exceptions.ToolError
            # Its own handler draws tracebacks, slowly.
            logging.getLogger("fastmcp").handlers[:] = [logging.NullHandler()]
        elif kind == "high":
            self.server = HighServer("test", log_level="WARNING")
        elif MCP_MAJOR == 2:
            self.server = Server("test", on_list_tools=self._list2, on_call_tool=self._call2)
        else:
            self.server = Server("test")
            self.server.request_handlers[types.ListToolsRequest] = self._list1
            self.server.call_tool()(self._call)

    def tool(self, function: Callable[..., Any], **schemas: Any) -> None:
        """Adds or replaces a tool. `parameters` or `output_schema` replaces the function's own."""
        name = function.__name__
        if name in self.functions:
            self.remove(name)
        self.functions[name] = function
        if self.kind == "fastmcp":
            from fastmcp.tools import FunctionTool

            self.server.add_tool(FunctionTool.from_function(function).model_copy(update=schemas))
        elif self.kind == "high":
            self.server.add_tool(function)
            vars(self.server._tool_manager.get_tool(name)).update(schemas)
        else:
            schema = schemas.get("parameters") or Tool.from_function(function).parameters
            wire = {
                "name": name,
                "inputSchema": schema,
                "outputSchema": schemas.get("output_schema"),
            }
            self.listed[name] = types.Tool.model_validate(wire)

    def remove(self, name: str) -> None:
        del self.functions[name]
        if self.kind == "low":
            del self.listed[name]
        elif self.kind == "high":
            del self.server._tool_manager._tools[name]
        else:
            getattr(self.server, "local_provider", self.server).remove_tool(name)

    def _page(self, cursor: str | None) -> types.ListToolsResult:
        start, tools = int(cursor or 0), list(self.listed.values())
        end = start + PAGE_SIZE
        wire = {"tools": tools[start:end], "nextCursor": str(end) if end < len(tools) else None}
        return types.ListToolsResult.model_validate(wire)

    async def _list1(self, request: types.ListToolsRequest | None) -> types.ServerResult:
        self.server._tool_cache = dict(self.listed)
        cursor = request.params.cursor if request and request.params else None
        return types.ServerResult(self._page(cursor))

    async def _list2(self, context: Any, params: Any) -> types.ListToolsResult:
        return self._page(params.cursor)

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        value = self.functions[name](**arguments)
        value = await value if inspect.isawaitable(value) else value
        if not isinstance(value, str | dict):
            return value
        structured = value if isinstance(value, dict) else None
        wire = {"content": [{"type": "text", "text": str(value)}], "structuredContent": structured}
        if MCP_MAJOR == 1 and structured is None:
            return [types.TextContent(type="text", text=value)]
        if not hasattr(types, "CreateTaskResult"):  # Nor can such an old SDK take a whole result.
            return structured
        return types.CallToolResult.model_validate(wire)

    async def _call2(self, context: Any, params: Any) -> Any:
        return await self._call(params.name, params.arguments or {})

    @asynccontextmanager
    async def _client(self, transport: Any, **options: Any) -> AsyncIterator[Client]:
        if MCP_MAJOR == 1:
            async with transport as streams, mcp.ClientSession(*streams[:2]) as session:
                assert (await session.initialize()).protocolVersion == self.revision
                yield Client(session)
            return
        async with mcp.Client(transport, mode=self.mode, cache=None, **options) as client:
            assert client.protocol_version == self.revision
            yield Client(client)

    @asynccontextmanager
    async def connect(self, **options: Any) -> AsyncIterator[Client]:
        """A client in memory."""
        if self.kind == "fastmcp":
            import fastmcp

            mode = {"mode": self.mode} if MCP_MAJOR == 2 else {}
            if elicit := options.pop("elicitation_callback", None):

                async def handler(message: str, kind: Any, params: Any, context: Any) -> Any:
                    action = (await elicit(context, params)).action
                    return fastmcp.client.elicitation.ElicitResult(action=action)

                options["elicitation_handler"] = handler
            async with fastmcp.Client(self.server, **mode, **options) as client:
                assert MCP_MAJOR == 1 or client.protocol_version == self.revision
                yield Client(client)
        elif MCP_MAJOR == 2:
            async with self._client(self.server, **options) as client:
                yield client
        else:
            low = getattr(self.server, "_mcp_server", self.server)
            async with create_connected_server_and_client_session(low, **options) as session:
                yield Client(session)

    def connect_stdio(self, *arguments: object, **environment: str) -> Any:
        """A client of a script that it starts."""
        environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        command = mcp.StdioServerParameters(
            command=sys.executable, args=list(map(str, arguments)), env=environment
        )
        return self._client(mcp.stdio_client(command, errlog=sys.__stderr__))

    def run_stdio(self) -> None:
        async def serve() -> None:
            async with stdio_server() as streams:
                await self.server.run(*streams, self.server.create_initialization_options())

        if self.kind == "fastmcp":
            # The banner would look for updates.
            self.server.run(show_banner=False)
        elif self.kind == "high":
            self.server.run()
        else:
            anyio.run(serve)

    def app(self, stateless: bool = False, verifier: Any = None) -> Any:
        if self.kind == "fastmcp":
            app = self.server.http_app(stateless_http=stateless)
        elif MCP_MAJOR == 2:
            app = self.server.streamable_http_app(stateless_http=stateless)
        elif self.kind == "high":
            self.server.settings.stateless_http = stateless
            app = self.server.streamable_http_app()
        else:
            manager = StreamableHTTPSessionManager(self.server, stateless=stateless)
            routes = [Route("/mcp", AuthContextMiddleware(manager.handle_request))]
            app = Starlette(routes=routes, lifespan=lambda _: manager.run())
        backend = BearerAuthBackend(verifier or Tokens())
        return AuthenticationMiddleware(AuthContextMiddleware(app), backend)

    @asynccontextmanager
    async def connect_http(
        self, url: str, token: str | None = None, **headers: str
    ) -> AsyncIterator[Client]:
        headers |= {"authorization": f"Bearer {token}"} if token else {}
        async with (
            httpx.AsyncClient(
                headers=headers, timeout=100, trust_env=False, follow_redirects=True
            ) as http,
            self._client(_http_transport(url, http)) as client,
        ):
            client.headers = http.headers
            yield client


def _http_transport(url: str, http: Any) -> Any:
    if hasattr(streamable_http, "streamable_http_client"):
        return streamable_http.streamable_http_client(url, http_client=http)
    return streamable_http.streamablehttp_client(
        url, httpx_client_factory=lambda **_: nullcontext(http)
    )


@asynccontextmanager
async def serving(app: Any) -> AsyncIterator[str]:
    """Serves an app on a free loopback port, and gives its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=5))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            while not server.started:
                await anyio.sleep(0.01)
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
            finally:
                server.should_exit = True
    # sse-starlette copies `should_exit` into a global, which would end the next server's streams.
    sys.modules["sse_starlette.sse"].AppStatus.should_exit = False
