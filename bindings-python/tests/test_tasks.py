"""Calls that are answered with a task: each way in which an SDK runs one."""

import logging
from importlib.util import find_spec
from typing import Annotated, Any

import anyio
import pytest
from mcp import types
from pydantic import AfterValidator, BaseModel, ConfigDict
from servers import NEW, ProtocolError, Rig
from support import FASTMCP_MAJOR, KINDS, MCP_MAJOR

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
EXTENSION = "io.modelcontextprotocol/tasks"
OUTPUT = {"type": "object", "properties": {"cents": {"type": "integer"}}}
RUNNERS = (
    ["low"] if "low" in KINDS and MCP_MAJOR == 1 and hasattr(types, "CreateTaskResult") else []
)
RUNNERS += ["fastmcp"] if FASTMCP_MAJOR and find_spec("docket") else []


class Wire(BaseModel):
    model_config = ConfigDict(extra="allow")


class Message(Wire):
    method: str
    params: dict[str, Any]


class Tasks:
    """A server with the task `work`, and a client that reads whatever comes."""

    def __init__(self, kind):
        self.rig, self.runs, self.seen = Rig(kind, *([NEW] if MCP_MAJOR == 2 else [])), [], []

        async def work(role: Annotated[str, AfterValidator(self.convert)]) -> dict:
            self.runs.append(role)
            if role == "crash":
                raise RuntimeError("hunter2")
            if role == "decline":
                raise self.rig.tool_error("not today")
            return {"cents": "hunter2" if role == "bad" else 5}

        server = self.rig.server
        if kind == "fastmcp":
            server.tool(work, task=True, output_schema=OUTPUT)
            if FASTMCP_MAJOR == 4:
                from fastmcp_tasks import TasksExtension

                server.add_extension(TasksExtension())
            return
        self.rig.tool(work, output_schema=OUTPUT)
        server.experimental.enable_tasks()

        @server.call_tool()
        async def call(name, arguments):
            async def run(task=None):
                return types.CallToolResult(content=[], structuredContent=await work(**arguments))

            experimental = server.request_context.experimental
            return await (experimental.run_task(run) if experimental.is_task else run())

    def convert(self, role):
        self.seen.append(role)
        return role.lower()

    async def send(self, client, method, **params):
        session = getattr(client.client, "session", client.client)
        if MCP_MAJOR == 1:
            return (
                await session.send_request(Message(method=method, params=params), Wire)
            ).model_dump()
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": NEW,
            "io.modelcontextprotocol/clientCapabilities": {"extensions": {EXTENSION: {}}},
        }
        return await session._dispatcher.send_raw_request(method, params, {})

    async def run(self, client, **arguments):
        """All that the client is told of a task, as text."""
        try:
            handle = await self.send(
                client, "tools/call", name="work", arguments=arguments, task={"ttl": 9000}
            )
        except ProtocolError as error:
            return str(error)
        task = (
            handle.get("task")
            or handle.get("_meta", {}).get("modelcontextprotocol.io/task")
            or handle
        )
        if "taskId" not in task:
            return str(handle)
        while (state := await self.send(client, "tasks/get", taskId=task["taskId"]))[
            "status"
        ] == "working":
            await anyio.sleep(0.02)
        try:
            result = MCP_MAJOR == 1 and await self.send(
                client, "tasks/result", taskId=task["taskId"]
            )
        except ProtocolError as error:
            result = error
        return f"{state} {result}"


@pytest.fixture(params=RUNNERS)
def tasks(request):
    return Tasks(request.param)


async def test_a_task_is_checked_before_and_after(tasks, caplog):
    policy = {"tools": {"work": {"rules": [{"check": "args.role != 'admin'", "deny": True}]}}}
    argwall.protect(tasks.rig.server, policy)
    async with tasks.rig.connect() as client:
        assert "'cents': 5" in await tasks.run(client, role="editor")
        assert len(tasks.seen) <= 1
        assert "must be a string" in await tasks.run(client, role=5)
        assert "denied" in await tasks.run(client, role="admin")
        await tasks.run(client, role="Admin")
        assert "not today" in await tasks.run(client, role="decline")
        crashed = await tasks.run(client, role="crash")
        assert "Internal error (reference" in crashed and "hunter2" not in crashed
        assert "did run" in await tasks.run(client, role="bad")
    assert "admin" not in tasks.runs
    assert any(
        "hunter2" in r.getMessage()
        for r in caplog.records
        if r.name == "argwall" and r.levelno == logging.ERROR
    )


@pytest.mark.parametrize("policy", [{"mode": "observe"}, {"errors": "shown"}])
async def test_a_tasks_exception_can_be_shown(tasks, policy):
    argwall.protect(tasks.rig.server, policy)
    async with tasks.rig.connect() as client:
        assert "hunter2" in await tasks.run(client, role="crash")


async def test_a_retry_is_answered_in_the_form_that_it_asks_for(tasks):
    argwall.protect(
        tasks.rig.server, {"store": "memory", "tools": {"work": {"idempotency": {"key": "key"}}}}
    )
    async with tasks.rig.connect() as client:
        for _ in range(2):
            assert "'cents': 5" in await tasks.run(client, role="a", key="task first")
        assert (await client.call("work", role="b", key="plain first"))["structuredContent"] == {
            "cents": 5
        }
        assert "'cents': 5" in await tasks.run(client, role="b", key="plain first")
        if MCP_MAJOR == 1:
            plain = await client.call("work", role="a", key="task first")
            assert plain["structuredContent"] == {"cents": 5}
    assert tasks.runs == ["a", "b"]


@pytest.mark.skipif("fastmcp" not in RUNNERS, reason="only for FastMCP with tasks")
@pytest.mark.parametrize("protects_child", [False, True])
async def test_a_task_of_a_mounted_server(protects_child):
    tasks, parent = Tasks("fastmcp"), Tasks("fastmcp").rig
    parent.functions["work"] = None
    parent.remove("work")
    parent.server.mount(tasks.rig.server)
    policy = {"tools": {"work": {"rules": [{"check": "args.role != 'admin'", "deny": True}]}}}
    argwall.protect(tasks.rig.server if protects_child else parent.server, policy)
    async with parent.connect() as client:
        await tasks.run(client, role="admin")
        assert "hunter2" not in await tasks.run(client, role="crash")
        told = await tasks.run(client, role="editor")
        assert ("outermost server" if protects_child else "'cents': 5") in told
    assert tasks.runs == ([] if protects_child else ["crash", "editor"])
