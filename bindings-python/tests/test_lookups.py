"""Lookups in rounds, for each item of a list, and answered by a tool of the same server."""


import pytest
from pydantic import BaseModel
from support import guard_of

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


async def test_a_guard_answers_rounds():
    table = {"lookups": {"order": {"by": "id"}, "buyer": {"key": "order.buyer"}}}
    lookups = {"order": ORDERS.get, "buyer": {"ada": {"name": "Ada"}}.get}
    guard = guard_of({"id": {"type": "string"}}, {"tools": {"t": table}}, lookups=lookups)
    for verdict in (guard.check("t", {"id": "o1"}), await guard.admit_async("t", {"id": "o1"})):
        assert verdict.records == {"order": ORDERS["o1"], "buyer": {"name": "Ada"}}
    assert guard.admit("t", {"id": "o2"}).kind == "not_found"
