"""`protect`, on every kind of server and in every revision, through the SDKs' own clients."""

import logging
import re
import sqlite3
import threading
from pathlib import Path
from typing import Annotated, Any

import anyio
import pytest
from pydantic import AfterValidator, BaseModel, Field
from servers import KINDS, Client, ProtocolError, Rig
from support import MCP_MAJOR

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
Cents = Annotated[int, Field(ge=1, le=1000)]


class Line(BaseModel):
    cents: Cents


def keyed(folder: Path, tool: str = "bill") -> dict[str, Any]:
    return {"store": f"sqlite:{folder}/state.db", "tools": {tool: {"idempotency": {"key": "key"}}}}


def ping() -> str:
    return "pong"


def events(caplog: pytest.LogCaptureFixture) -> list[dict[str, Any]]:
    return [vars(record)["argwall"] for record in caplog.records if record.name == "argwall"]


async def once_settled(client: Client, name: str, **arguments: Any) -> dict[str, Any]:
    while "still running" in (result := await client.call(name, **arguments))["text"]:
        await anyio.sleep(0.1)
    return result


async def test_a_refused_call_never_reaches_the_handler(rig: Rig) -> None:
    seen = []

    def bill(cents: Cents, lines: list[Line]) -> str:
        seen.append((cents, len(lines)))
        return "billed"

    rig.tool(bill)
    assert argwall.protect(rig.server) is rig.server
    async with rig.connect() as client:
        result = await client.call(
            "bill", cents="20", lines=[{"cents": 1, "cent": 2}], dry_run=True
        )
        assert result["isError"] and "structuredContent" not in result
        assert result["text"].startswith("Invalid arguments for bill. Fix these 3 problems")
        assert (await client.call("bill", cents=True, lines=[]))["isError"]
        assert seen == []
        assert (await client.call("bill", cents=8.0, lines='[{"cents": 1}]'))["text"] == "billed"
    assert seen == [(8, 1)] and type(seen[0][0]) is int


async def test_a_long_text_that_is_not_ascii_is_held_to_its_schema(rig: Rig) -> None:
    def save(
        text: Annotated[str, Field(min_length=2500, max_length=3001)],
        word: Annotated[str, Field(pattern="^é*$")] = "",
    ) -> str:
        return f"saved {len(text)}"

    rig.tool(save)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        for letter in "é晚\U0001f680":
            assert (await client.call("save", text=letter * 3001))["text"] == "saved 3001"
            for count in (2499, 3002):
                refusal = (await client.call("save", text=letter * count))["text"]
                assert f"received {count} characters" in refusal
        assert not (await client.call("save", text="é" * 3000, word="é" * 3000))["isError"]
        refusal = (await client.call("save", text="é" * 3000, word="ü" * 3000))["text"]
        assert "- word: must be" in refusal


@pytest.mark.parametrize("place", [0, 1500, 3000])
def test_a_lone_surrogate_in_a_long_text_is_malformed(place: int) -> None:
    server = argwall._native.Server(None, [])
    pager = server.pager()
    tool = b'{"name": "t", "inputSchema": {"properties": {"v": {"type": "string"}}}}'
    pager.feed([tool], None, None)
    snapshot = server.learn(None, pager, [])
    caller = argwall._native.Caller(False, None, None, None)

    def start(text: str) -> Any:
        return snapshot.start("t", {"v": text}, caller, 1, None, False, None)

    assert "lone surrogate" in start("é" * place + "\udc00" + "é" * (3000 - place)).message
    assert isinstance(start("é" * 2999), argwall._native.Permit)


async def test_the_list_is_filtered_and_described(rig: Rig) -> None:
    def wipe(table: str) -> str:
        return f"wiped {argwall.current_call().arguments}"

    def drop() -> str:
        raise AssertionError

    def audit() -> str:
        raise AssertionError

    for tool in (ping, drop, audit, wipe):
        rig.tool(tool)
    rule = {"check": "args.table != 'users'", "field": "table", "message": "must not be users"}
    tools = {
        "drop": {"allow": False},
        "audit": {"scopes": ["admin"]},
        "wipe": {"confirm": True, "rules": [rule]},
    }
    argwall.protect(rig.server, {"tools": tools})
    async with rig.connect() as client:
        listed = await client.tools()
        assert list(listed) == ["ping", "wipe"]
        assert "confirm" in listed["wipe"]["inputSchema"]["properties"]
        assert "must not be users" in listed["wipe"]["description"]
        assert await client.tools() == listed
        assert "denied" in (await client.call("drop"))["text"]
        assert "denied" in (await client.call("audit"))["text"]
        assert "confirm" in (await client.call("wipe", table="logs"))["text"]
        result = await client.call("wipe", table="logs", confirm=True)
        assert result["text"] == "wiped {'table': 'logs'}"
        with pytest.raises(ProtocolError, match='Did you mean "wipe"') as raised:
            await client.call("wip")
        assert raised.value.error.code == -32602
        with pytest.raises(ProtocolError, match="listed tools"):
            await client.call("audi")
        for _ in range(3):
            with pytest.raises(ProtocolError) as raised:
                await client.call("wip")
        assert "again" in str(raised.value)


async def test_late_changed_and_removed_tools(rig: Rig) -> None:
    def late(cents: Cents) -> str:
        return "first"

    rig.tool(ping)
    tools = {"ping": {"rate": "2/h"}, "late": {"optional": True, "confirm": True}}
    argwall.protect(rig.server, {"unknown_tool": "result", "tools": tools})
    async with rig.connect() as client:
        assert (await client.call("ping"))["text"] == "pong"
        rig.tool(late)
        assert "2 problems" in (await client.call("late", cents=0))["text"]
        assert (await client.call("late", cents=9, confirm=True))["text"] == "first"

        def late(cents: Annotated[int, Field(le=5)]) -> str:
            return "second"

        rig.tool(late)
        assert "at most 5" in (await client.call("late", cents=9, confirm=True))["text"]
        rig.remove("late")
        result = await client.call("late", cents=1, confirm=True)
        assert result["text"] == 'Unknown tool "late". Call one of the listed tools.'
        # The rate outlives each recompilation.
        assert [(await client.call("ping"))["isError"] for _ in range(2)] == [False, True]


async def test_a_bad_schema_is_refused_alone_and_compiled_once(
    rig: Rig, caplog: pytest.LogCaptureFixture
) -> None:
    def broken(code: str) -> str:
        raise AssertionError

    rig.tool(broken, parameters={"type": "object", "allOf": [{"$ref": "#/gone"}]})
    rig.tool(ping)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        for _ in range(3):
            assert "unavailable" in (await client.call("broken", code="x"))["text"]
            assert (await client.call("ping"))["text"] == "pong"
            await client.tools()
    # Each compilation logs the fault.
    assert [event["tool"] for event in events(caplog) if event["kind"] == "fault"] == ["broken"]


async def test_a_table_that_fits_no_tool_stops_only_its_suspects(
    rig: Rig, caplog: pytest.LogCaptureFixture
) -> None:
    def bill() -> str:
        return "billed"

    rig.tool(ping)
    rig.tool(bill)
    argwall.protect(rig.server, {"tools": {"pin": {"confirm": True}}})
    async with rig.connect() as client:
        assert "unavailable" in (await client.call("ping"))["text"]
        assert (await client.call("bill"))["text"] == "billed"
        assert "bill" in await client.tools()
    assert "did you mean `ping`" in caplog.text


async def test_a_retry_after_a_timeout_makes_one_invoice(rig: Rig, tmp_path: Path) -> None:
    invoices, made, answer = [], anyio.Event(), anyio.Event()

    async def bill(cents: Cents) -> str:
        invoices.append(cents)
        made.set()
        await answer.wait()
        return "billed"

    async def call() -> None:
        await client.call("bill", cents=5, key="k")

    rig.tool(bill)
    argwall.protect(rig.server, keyed(tmp_path))
    async with rig.connect() as client:
        async with anyio.create_task_group() as impatient:
            impatient.start_soon(call)
            await made.wait()
            assert "still running" in (await client.call("bill", cents=5, key="k"))["text"]
            impatient.cancel_scope.cancel()
        answer.set()
        # Whether the server hears of the timeout in time is up to the SDK.
        retry = await once_settled(client, "bill", cents=5, key="k")
        assert re.search("outcome is unknown|Replayed", retry["text"])
    assert invoices == [5]


async def test_a_cancelled_call_is_unknown_after_a_restart(
    rig: Rig, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    invoices = []

    async def bill(cents: Cents) -> str:
        invoices.append(cents)
        impatient.cancel()
        await anyio.sleep_forever()
        return "billed"

    restarted = Rig(rig.kind, rig.revision)
    for each in (rig, restarted):
        each.tool(bill)
        argwall.protect(each.server, keyed(tmp_path))
    async with rig.connect() as client:
        with anyio.CancelScope() as impatient:
            await client.call("bill", cents=5, key="k")
    async with restarted.connect() as client:
        assert (
            "outcome is unknown" in (await once_settled(client, "bill", cents=5, key="k"))["text"]
        )
    assert invoices == [5]
    assert "cancelled" in [event["kind"] for event in events(caplog)]


@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if kind != "low"] if MCP_MAJOR == 2 else []
)
async def test_a_result_that_comes_after_a_cancellation_is_stored(kind: str) -> None:
    rig, started, may_end = Rig(kind), threading.Event(), threading.Event()

    def bill() -> str:
        started.set()
        may_end.wait()
        return "billed"

    rig.tool(bill)
    argwall.protect(
        rig.server, {"store": "memory", "tools": {"bill": {"idempotency": {"key": "key"}}}}
    )
    async with rig.connect() as client:
        async with anyio.create_task_group() as impatient:
            impatient.start_soon(lambda: client.call("bill", key="k"))
            await anyio.to_thread.run_sync(started.wait)
            impatient.cancel_scope.cancel()
        await anyio.sleep(0.05)
        may_end.set()
        assert (await once_settled(client, "bill", key="k"))["text"].startswith("billed\nReplayed")


async def test_a_result_is_replayed(rig: Rig, tmp_path: Path) -> None:
    invoices = []

    def bill(cents: Cents) -> dict[str, Any]:
        invoices.append(cents)
        return {"number": len(invoices), "paid": None}

    rig.tool(bill)
    argwall.protect(rig.server, keyed(tmp_path))
    async with rig.connect() as client:
        first = await client.call("bill", cents=5, key="k")
        again = await client.call("bill", key="k", cents=5)
        assert (
            again["structuredContent"] == first["structuredContent"] == {"number": 1, "paid": None}
        )
        assert again["_meta"]["argwall/replayed"] and not again["isError"]
        assert "other arguments" in (await client.call("bill", cents=6, key="k"))["text"]
    assert invoices == [5]


@pytest.mark.parametrize("is_async", [False, True])
async def test_another_tenants_record_reads_as_missing(rig: Rig, is_async: bool) -> None:
    customers = {"c1": {"tenant": "north", "name": "Acme"}, "c2": {"tenant": "south"}}

    def find(key: str) -> Any:
        if key == "down":
            raise ConnectionError("db.internal refused")
        return customers.get(key)

    async def find_later(key: str) -> Any:
        return find(key)

    def show(customer: str) -> str:
        call = argwall.current_call()
        assert call.records["customer"] is customers["c1"]
        return f"{call.records['customer']['name']} for {call.caller['id']}"

    rig.tool(show)
    lookup = {"by": "customer", "visible": "customer.tenant == caller.tenant"}
    argwall.protect(
        rig.server,
        {"tools": {"show": {"lookups": {"customer": lookup}}}},
        lookups={"customer": find_later if is_async else find},
        caller={"id": "ada", "tenant": "north"},
    )
    async with rig.connect() as client:
        assert (await client.call("show", customer="c1"))["text"] == "Acme for ada"
        hidden = await client.call("show", customer="c2")
        del customers["c2"]
        assert hidden == await client.call("show", customer="c2")
        assert hidden["text"].startswith("Not found")
        failed = await client.call("show", customer="down")
        assert "could not look up" in failed["text"] and "db.internal" not in str(failed)


async def test_an_exception_is_logged_without_the_calls_secrets(
    rig: Rig, caplog: pytest.LogCaptureFixture
) -> None:
    def log_in(user: str, password: str) -> str:
        raise RuntimeError(f"{user} cannot use {password}")

    rig.tool(log_in)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        for password in ("hunter2", "hunter2" * 2000):
            await client.call("log_in", user="ada", password=password)
    lines = [record.getMessage() for record in caplog.records if record.name == "argwall"]
    assert ["ada cannot use ***" in line for line in lines] == [True, True]


async def test_exceptions_are_masked_and_deliberate_errors_pass(
    rig: Rig, tmp_path: Path, caplog: pytest.LogCaptureFixture
) -> None:
    runs = []

    def bill(how: str) -> str:
        runs.append(how)
        if how == "pydantic":
            Line.model_validate({"cents": "hunter2"})
        raise {
            "crash": RuntimeError("password=hunter2"),
            "ours": argwall.ToolError("The card was declined."),
            "sdk": rig.tool_error("The card was declined."),
            "nothing": argwall.ToolError("The card was declined.", nothing_happened=True),
        }[how] from OSError("hunter2")

    rig.tool(bill)
    argwall.protect(rig.server, keyed(tmp_path))
    async with rig.connect() as client:
        for how in ("crash", "pydantic"):
            result = await client.call("bill", how=how, key=how)
            assert result["isError"] and "hunter2" not in str(result)
            logged = events(caplog)[-1]
            assert result["text"].startswith(f"Internal error (reference {logged['reference']})")
            assert "hunter2" in logged["detail"] and "in bill" in logged["detail"]
            assert "unknown" in (await client.call("bill", how=how, key=how))["text"]
        for how in ("ours", "sdk", "nothing") * 2:
            result = await client.call("bill", how=how, key=how)
            assert result["isError"] and "hunter2" not in str(result)
            assert "The card was declined." in result["text"]
    assert runs == ["crash", "pydantic", "ours", "sdk", "nothing", "nothing"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "low"])
async def test_the_sdks_own_refusal_frees_the_key(kind: str, tmp_path: Path) -> None:
    def even(cents: int) -> int:
        assert cents % 2 == 0, "must be even"
        return cents

    def bill(cents: Annotated[int, AfterValidator(even)]) -> str:
        return "billed"

    rig = Rig(kind)
    rig.tool(bill)
    argwall.protect(rig.server, keyed(tmp_path))
    async with rig.connect() as client:
        assert "must be even" in (await client.call("bill", cents=1, key="k"))["text"]
        assert (await client.call("bill", cents=2, key="k"))["text"] == "billed"


async def test_a_bad_result_says_that_the_tool_ran(rig: Rig) -> None:
    def total() -> dict[str, Any]:
        return {"cents": "many"}

    rig.tool(total, output_schema={"type": "object", "properties": {"cents": {"type": "integer"}}})
    argwall.protect(rig.server)
    async with rig.connect() as client:
        result = await client.call("total")
    assert result["isError"] and "did run" in result["text"]


async def test_a_locked_store_does_not_block_the_loop(rig: Rig, tmp_path: Path) -> None:
    arrivals, results = [], []

    async def call() -> None:
        results.append(await client.call("ping", key="b"))

    rig.tool(ping)
    argwall.protect(rig.server, keyed(tmp_path, "ping"), caller=lambda: arrivals.append(None))
    async with rig.connect() as client:
        await client.call("ping", key="a")
        arrivals.clear()
        holder = sqlite3.connect(tmp_path / "state.db", isolation_level=None, timeout=60)
        holder.execute("begin immediate")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call)
            while not arrivals:
                await anyio.sleep(0.01)
            # Were the loop waiting for the store, this would end only after the store gave up.
            await anyio.sleep(0.05)
            holder.close()
    assert results[0]["text"] == "pong"


async def test_a_caller_function_is_asked_each_time(rig: Rig) -> None:
    answers: list[Any] = [{"scopes": {"read"}}, {"scopes": []}, "not a dict"]

    async def caller(context: Any) -> Any:
        assert context.session is not None
        return answer

    rig.tool(ping)
    argwall.protect(rig.server, {"tools": {"ping": {"scopes": ["read"]}}}, caller=caller)
    async with rig.connect() as client:
        for answer, text in zip(answers, ["pong", "denied", "unavailable"], strict=True):
            assert text in (await client.call("ping"))["text"], answer


async def test_audit_mode_logs_and_lets_through(rig: Rig, caplog: pytest.LogCaptureFixture) -> None:
    def greet(name: str) -> str:
        return f"hello {name}"

    rig.tool(greet)
    fields = {"name": {"schema": {"maxLength": 3}}}
    argwall.protect(rig.server, {"mode": "audit", "tools": {"greet": {"fields": fields}}})
    with caplog.at_level(logging.DEBUG, "argwall"):
        async with rig.connect() as client:
            assert (await client.call("greet", name="Grace"))["text"] == "hello Grace"
    audited, finished = events(caplog)
    assert audited["audited"] and audited["problems"] == [{"path": "/name", "code": "maxLength"}]
    assert finished["kind"] == "ok" and "Grace" not in str(events(caplog))


async def test_set_up_mistakes_are_errors(rig: Rig, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(TypeError, match="needs a server"):
        argwall.protect(object())
    with pytest.raises(argwall.CompileError, match="did you mean `rate`"):
        argwall.protect(rig.server, {"rat": "1/s"})
    with pytest.raises(argwall.CompileError, match="customer"):
        argwall.protect(rig.server, {"tools": {"t": {"lookups": {"customer": {"by": "id"}}}}})
    with monkeypatch.context() as patch:
        package = "fastmcp" if rig.kind == "fastmcp" else "mcp"
        patch.setattr(f"{package}.__version__", "9.0.0", raising=False)
        with pytest.raises(argwall.CompileError, match=f"cannot protect a server of {package} 9"):
            argwall.protect(rig.server)
        patch.setattr(f"{package}.__version__", "1.9.4")
        oldest = "2.14" if rig.kind == "fastmcp" else "1.10"
        with pytest.raises(argwall.CompileError, match=f"the oldest that works is {oldest}"):
            argwall.protect(rig.server)
    with pytest.raises(argwall.CompileError, match="cannot protect"):
        argwall.protect(object.__new__(type(rig.server)))
    argwall.protect(rig.server)
    with pytest.raises(argwall.CompileError, match="already protected"):
        argwall.protect(rig.server)
    with pytest.raises(LookupError):
        argwall.current_call()


async def test_a_checked_string_reaches_the_handler_as_it_is(rig: Rig) -> None:
    def note(owner: str | None, anything: Any, tags: list[str] | str, ids: list[int]) -> str:
        return repr((owner, anything, tags, ids))

    rig.tool(note)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        for ids in ([1], "[1]"):
            result = await client.call("note", owner="null", anything="{}", tags='["a"]', ids=ids)
            assert result["text"] == repr(("null", "{}", '["a"]', [1]))


@pytest.mark.skipif("high" not in KINDS, reason="only for mcp")
async def test_the_sdk_still_decodes_what_was_not_accepted() -> None:
    def total(ids: list[int]) -> str:
        return repr(ids)

    async def relay() -> str:
        return str(await rig.server.call_tool("total", {"ids": "[2]"}))

    rig = Rig("high")
    rig.tool(total)
    rig.tool(relay)
    argwall.protect(rig.server, {"mode": "audit", "repair": []})
    async with rig.connect() as client:
        assert (await client.call("total", ids="[1]"))["text"] == "[1]"
        assert not (await client.call("relay"))["isError"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "low"])
async def test_the_sdks_own_refusal_echoes_no_secret(kind: str) -> None:
    class Login(BaseModel):
        password: str

    def refuse(value: object) -> object:
        raise ValueError("is too weak")

    def sign_up(
        login: Annotated[Login, AfterValidator(refuse)],
        token: Annotated[str, AfterValidator(refuse)],
    ) -> str:
        raise AssertionError

    rig = Rig(kind)
    rig.tool(sign_up)
    argwall.protect(rig.server)
    async with rig.connect() as client:
        result = await client.call("sign_up", login={"password": "hunter2"}, token="]\nhunter2")
    assert result["isError"] and result["text"].count("is too weak") == 2
    assert "hunter2" not in str(result)


async def test_a_schema_that_is_changed_in_place(rig: Rig) -> None:
    def bill(cents: int) -> str:
        return "billed"

    cents: dict[str, Any] = {"type": "integer"}
    rig.tool(bill, parameters={"type": "object", "properties": {"cents": cents}})
    argwall.protect(rig.server)
    async with rig.connect() as client:
        assert (await client.call("bill", cents=9))["text"] == "billed"
        cents["maximum"] = 5
        assert "at most 5" in (await client.call("bill", cents=9))["text"]


async def test_a_long_text_outlasts_a_change_to_the_other_arguments(rig, tmp_path):
    def write(path: str, content: str):
        return f"{path} gets {len(content)}"

    rig.tool(write)
    fields = {"path": {"path": {"roots": [str(tmp_path)]}}}
    argwall.protect(rig.server, {"tools": {"write": {"fields": fields}}})
    async with rig.connect() as client:
        result = await client.call("write", path=f"{tmp_path}/a/./b", content="x" * 5000)
        assert result["text"] == f"{tmp_path}/a/b gets 5000"
