"""`Guard` and `Schema` without an SDK."""

import asyncio
import collections
import dataclasses
import inspect
import pickle
import sqlite3
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from support import guard_of

import argwall

ADA = {"id": "ada", "tenant": "north"}
DONE = {"content": [{"type": "text", "text": "done"}]}
KEYED = {"store": "memory", "tools": {"t": {"idempotency": {"key": "key"}}}}
LOOKED_UP = {"tools": {"t": {"lookups": {"r": {"by": "id", "visible": "r.owed > 1.5"}}}}}


def test_a_verdict() -> None:
    guard = guard_of({"n": {"type": "integer", "minimum": 1}})
    assert guard.check("t").arguments == {}
    passed, refused = guard.check("t", {"n": 8.0}), guard.check("t", {"n": 0})
    assert passed and passed.arguments_json == b'{"n":8}' and repr(passed) == "<Verdict ok>"
    assert (passed.kind, passed.message, passed.problems, passed.result) == (None, "", [], None)
    assert not refused and refused.result is not None and refused.result["isError"]
    assert refused.result["content"] == [{"type": "text", "text": refused.message}]


def test_set_up_errors_name_their_cause(tmp_path: Path) -> None:
    policy = tmp_path / "argwall.toml"
    policy.write_text("\n[tools.t]\nconfrim = true\n")
    for build, cause in [
        (lambda: guard_of({}, policy), r"(?s)argwall.toml:3.*did you mean `confirm`"),
        (lambda: guard_of({}, str(tmp_path / "none.toml")), "cannot read the policy"),
        (lambda: guard_of({}, {"tools": {"t": {"scopes": {"a"}}}}), "tools.t.scopes .* set"),
        (lambda: guard_of({"id": {}}, LOOKED_UP), "`r`"),
        (lambda: argwall.Guard([{"name": "t", "inputSchema": {"$ref": "#/none"}}]), "#/none"),
        (lambda: guard_of({}, {"tools": KEYED["tools"]}).admit("t"), "must name its `store`"),
        (lambda: argwall.Schema({"type": "text"}), "text"),
    ]:
        with pytest.raises(argwall.CompileError, match=cause):
            build()
    with pytest.raises(TypeError, match="path or a dict"):
        guard_of({}, 5)
    with pytest.raises(TypeError, match="caller is not JSON"):
        guard_of({}).check("t", {}, {"scopes": {"a"}})


def test_errors_cross_processes() -> None:
    with pytest.raises(argwall.Undecided) as raised:
        argwall.Schema({}).is_valid_json("[")
    for error in (raised.value, argwall.ToolError("no", nothing_happened=True)):
        copy = pickle.loads(pickle.dumps(error))
        assert (str(copy), vars(copy)) == (str(error), vars(error))


def test_finish_stores_masks_and_runs_once() -> None:
    guard = guard_of({}, KEYED)
    verdict = guard.admit("t", {"key": "a"}, ADA)
    assert verdict.arguments == {} and guard.finish(verdict, DONE) == DONE
    with pytest.raises(ValueError, match="already finished"):
        guard.finish(verdict, DONE)
    replay = guard.admit_json("t", '{"key": "a"}', ADA)
    assert replay.replayed and not replay.ok and "done" in str(replay.result)
    with pytest.raises(ValueError, match="only a verdict that `admit` accepted"):
        guard.finish(replay, DONE)
    for key, outcome in enumerate([KeyError("hunter2"), {"content": [object()]}, SystemExit()]):
        result = guard.finish(guard.admit("t", {"key": str(key)}, ADA), outcome)
        assert result["isError"] and "hunter2" not in str(result)
        assert "unknown" in guard.admit("t", {"key": str(key)}, ADA).message


def test_the_loggers_level_may_change_between_calls(caplog):
    guard = guard_of({}, KEYED)
    for key, level, kinds in [("a", "INFO", []), ("b", "DEBUG", ["ok"]), ("c", "INFO", [])]:
        caplog.clear()
        with caplog.at_level(level, "argwall"):
            guard.finish(guard.admit("t", {"key": key}, ADA), DONE)
        assert [record.argwall["kind"] for record in caplog.records] == kinds


def test_a_verdict_dropped_by_an_exception_is_unknown(caplog: pytest.LogCaptureFixture) -> None:
    guard = guard_of({}, KEYED)
    with pytest.raises(ZeroDivisionError):
        print(guard.admit("t", {"key": "a"}, ADA), 1 / 0)
    assert "cancelled" in caplog.text
    assert "unknown" in guard.admit("t", {"key": "a"}, ADA).message


def test_what_admit_adds_to_a_refusal() -> None:
    guard = guard_of({}, {"rate": "1/min"})
    assert guard.admit("other", {}, ADA).error_code == -32602
    limited = guard.admit("t", {}, ADA)
    assert limited.kind == "rate_limited" and 0 < (limited.retry_after or 0) <= 120


def test_records_of_many_types(caplog: pytest.LogCaptureFixture) -> None:
    @dataclasses.dataclass
    class Account:
        owed: Decimal
        opened: datetime

    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    records = {
        "row": database.execute("select 2 as owed, x'00' as photo").fetchone(),
        "dataclass": Account(Decimal("1.75"), datetime.now(timezone.utc)),
        "named tuple": collections.namedtuple("Row", "owed")(2),
        "little": {"owed": 1},
        "foreign": object(),
    }
    guard = guard_of({"id": {"type": "string"}}, LOOKED_UP, lookups={"r": records.get})
    kinds = [guard.check("t", {"id": key}).kind for key in [*records, "none"]]
    assert kinds == [None, None, None, "not_found", "unavailable", "not_found"]
    assert "object has no JSON form" in caplog.text
    assert guard.check("t", {"id": "row"}).records == {"r": records["row"]}
    assert guard.check("t", {"id": "little"}).records == {}
    assert guard.is_valid("t", {"id": "row"}) and not guard.is_valid("t", {"id": "little"})


def test_async_lookups(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    async def find(key: str) -> dict[str, Any]:
        return {"owed": int(key)}

    async def serve() -> None:
        assert (await guard.check_async("t", {"id": "1"})).kind == "not_found"
        verdict = await guard.admit_async("t", {"id": "2"}, ADA)
        assert verdict.records == {"r": {"owed": 2}}
        assert await guard.finish_async(verdict, DONE) == DONE

    policy = LOOKED_UP | {"store": f"sqlite:{tmp_path}/state.db"}
    guard = guard_of({"id": {"type": "string"}}, policy, lookups={"r": find})
    asyncio.run(serve())
    assert guard.check("t", {"id": "2"}).kind == "unavailable" and "check_async" in caplog.text


@pytest.mark.parametrize("method", ["check", "is_valid"])
def test_arguments_may_be_given_by_position_or_by_name(method):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    call = getattr(argwall.Guard([{"name": "t", "inputSchema": schema}]), method)
    cases = [("t", {"n": 1}, True), ("t", {"n": []}, False), ("u", {}, False)]
    for name, arguments, is_ok in cases:
        answers = [call(name, arguments), call(name, arguments=arguments)]
        assert [bool(answer) for answer in answers] == [is_ok, is_ok]
    for wrong in [(), (1, {}), ("t", {}, None, None)]:
        with pytest.raises(TypeError):
            call(*wrong)
    with pytest.raises(TypeError):
        getattr(argwall.Guard, method)(object(), "t", {})
    assert list(inspect.signature(call).parameters)[:2] == ["name", "arguments"]
    assert "call" in call.__doc__


def test_json_text_may_be_of_any_kind_and_size():
    guard = guard_of({"n": {"type": "integer"}})
    for text, is_ok in [('{"n":1}', True), ('{"n":[]}', False), ('{"n":1}' + " " * 50_000, True)]:
        forms = [text, text.encode(), bytearray(text.encode())]
        assert [guard.is_valid_json("t", form) for form in forms] == [is_ok] * 3
        assert guard.is_valid_json("t", text=text) is is_ok
    assert not guard.is_valid_json("t", '{"n":"\ud800"}')
    with pytest.raises(TypeError, match="must be bytes or str"):
        guard.is_valid_json("t", {})
