"""Lookups in rounds, for each item of a list, and answered by a tool of the same server."""

import json

import anyio
import pytest
from pydantic import BaseModel
from servers import Rig
from support import MODEL_KINDS, guard_of

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
ORDERS = {"o1": {"cents": 500, "buyer": "ada"}, "o2": {"cents": 500, "buyer": "bob"}}


class Line(BaseModel):
    sku: str


async def test_rounds_and_items(rig):
    asked, stock = [], {"a": {"left": 1}, "b": {"left": 0}, "c": {"left": 2}}

    def add(order_id: str, lines: list[Line]):
        records = argwall.current_call().records
        assert records["items"][0] is stock["a"]
        return f"{records['buyer']['name']} gets {len(records['items'])}"

    rig.tool(add)
    table = {
        "lookups": {
            "order": {"by": "order_id"},
            "buyer": {"key": "order.buyer"},
            "items": {"by": "lines/*/sku"},
        },
        "rules": [{"check": "items.all(item, item.left > 0)"}],
    }
    lookups = {
        "order": ORDERS.get,
        "buyer": {"ada": {"name": "Ada"}}.get,
        "items": lambda sku: asked.append(sku) or stock.get(sku),
    }
    argwall.protect(rig.server, {"tools": {"add": table}}, lookups=lookups)
    async with rig.connect() as client:

        async def text(order_id, skus):
            lines = [{"sku": sku} for sku in skus]
            return (await client.call("add", order_id=order_id, lines=lines))["text"]

        assert await text("o1", "aca") == "Ada gets 2"
        assert asked == ["a", "c"]
        assert "item.left > 0" in await text("o1", "ab")
        assert "lines[1]" in await text("o1", "ax")
        assert (await text("o2", "a")).startswith("Not found")


async def test_a_lookup_with_nothing_to_fetch_has_an_empty_list_or_no_record(rig):
    def add(skus: list[str], order_id: str | None = None):
        return json.dumps(argwall.current_call().records, sort_keys=True)

    table = {"lookups": {"items": {"by": "skus/*"}, "order": {"by": "order_id"}}}
    lookups, empty = {"items": str.upper, "order": ORDERS.get}, {"items": [], "order": None}
    rig.tool(add)
    argwall.protect(rig.server, {"tools": {"add": table}}, lookups=lookups)
    async with rig.connect() as client:
        assert json.loads((await client.call("add", skus=[]))["text"]) == empty
        assert json.loads((await client.call("add", skus=["a"]))["text"]) == empty | {
            "items": ["A"]
        }
    fields = {
        "skus": {"type": "array", "items": {"type": "string"}},
        "order_id": {"type": "string"},
    }
    guard = guard_of(fields, {"tools": {"t": table}}, lookups=lookups)
    assert guard.check("t", {"skus": []}).records == guard.admit("t", {"skus": []}).records == empty


async def test_a_guard_answers_rounds():
    table = {"lookups": {"order": {"by": "id"}, "buyer": {"key": "order.buyer"}}}
    lookups = {"order": ORDERS.get, "buyer": {"ada": {"name": "Ada"}}.get}
    guard = guard_of({"id": {"type": "string"}}, {"tools": {"t": table}}, lookups=lookups)
    for verdict in (guard.check("t", {"id": "o1"}), await guard.admit_async("t", {"id": "o1"})):
        assert verdict.records == {"order": ORDERS["o1"], "buyer": {"name": "Ada"}}
    assert guard.admit("t", {"id": "o2"}).kind == "not_found"
    with pytest.raises(argwall.CompileError, match="cannot call tools"):
        guard_of({"id": {}}, {"tools": {"t": {"lookups": {"order": {"by": "id", "tool": "t"}}}}})


async def test_a_tool_answers_a_lookup(rig):
    callers = []

    def get_order(order_id: str):
        callers.append(argwall.current_call().caller["id"])
        if order_id == "down":
            raise ConnectionError("db.internal")
        if order_id not in ORDERS:
            raise rig.tool_error("no such order in db.internal")
        return json.dumps(ORDERS[order_id])

    def refund(order_id: str, cents: int):
        return f"refunded {argwall.current_call().records['order']['buyer']}"

    rig.tool(get_order)
    rig.tool(refund)
    lookup = {"by": "order_id", "tool": "get_order", "visible": "order.buyer == caller.id"}
    refunds = {"lookups": {"order": lookup}, "rules": [{"check": "args.cents <= order.cents"}]}
    tools = {"refund": refunds, "get_order": {"rate": "1/h"}}
    argwall.protect(rig.server, {"tools": tools}, caller={"id": "ada"})
    async with rig.connect() as client:
        assert (await client.call("refund", order_id="o1", cents=5))["text"] == "refunded ada"
        assert "order.cents" in (await client.call("refund", order_id="o1", cents=501))["text"]
        for order_id in ("o2", "o3"):
            result = await client.call("refund", order_id=order_id, cents=5)
            assert result["text"].startswith("Not found") and "db.internal" not in str(result)
        result = await client.call("refund", order_id="down", cents=5)
        assert "could not look up" in result["text"] and "db.internal" not in str(result)
        # The lookups were not charged to the tool's rate.
        assert not (await client.call("get_order", order_id="o1"))["isError"]
    assert callers == ["ada"] * 6


async def test_a_tool_that_does_not_answer_in_time(rig, monkeypatch):
    async def get_order(order_id: str):
        await anyio.sleep_forever()

    def refund(order_id: str):
        raise AssertionError

    monkeypatch.setattr("argwall._sdk.records.TOOL_LOOKUP_SECONDS", 0.05)
    rig.tool(get_order)
    rig.tool(refund)
    lookups = {"order": {"by": "order_id", "tool": "get_order"}}
    argwall.protect(rig.server, {"tools": {"refund": {"lookups": lookups}}})
    async with rig.connect() as client:
        assert "could not look up" in (await client.call("refund", order_id="o1"))["text"]


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_a_wrapped_list_of_words_and_a_shown_error(kind):
    def get_tags(sku: str) -> list[str]:
        return {"a": ["new", "fragile"], "b": ["frozen"], "c": []}[sku]

    def ship(sku: str):
        return "shipped"

    rig, rule = Rig(kind), {"check": "!('frozen' in tags)", "deny": True}
    rig.tool(get_tags)
    rig.tool(ship)
    table = {"lookups": {"tags": {"by": "sku", "tool": "get_tags"}}, "rules": [rule]}
    argwall.protect(rig.server, {"tools": {"ship": table}}, shown_errors=[KeyError])
    async with rig.connect() as client:
        for sku, text in [("a", "shipped"), ("b", "denied"), ("c", "shipped"), ("d", "Not found")]:
            assert text in (await client.call("ship", sku=sku))["text"]


@pytest.mark.parametrize("kind", MODEL_KINDS)
@pytest.mark.parametrize("returns", [Line | None, str, None])
async def test_a_result_that_the_sdk_wraps(kind, returns):
    def get_line(sku: str) -> returns:
        line = None if sku == "none" else Line(sku=sku)
        return json.dumps(line and line.model_dump()) if returns is str else line

    def ship(sku: str):
        return "shipped"

    if returns is None:
        del get_line.__annotations__["return"]
    rig, rule = Rig(kind), {"check": "line.?sku.orValue('') != 'frozen'", "deny": True}
    rig.tool(get_line)
    rig.tool(ship)
    table = {"lookups": {"line": {"by": "sku", "tool": "get_line"}}, "rules": [rule]}
    argwall.protect(rig.server, {"tools": {"ship": table}})
    async with rig.connect() as client:
        for sku, text in [("a", "shipped"), ("frozen", "denied"), ("none", "Not found")]:
            assert text in (await client.call("ship", sku=sku))["text"]
