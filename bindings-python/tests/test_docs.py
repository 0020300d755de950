"""The guide's examples, the README's, and the billing server."""

import re
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
import readme_check
from servers import NEW, Rig
from support import MCP_MAJOR, ROOT

pytestmark = pytest.mark.skipif(MCP_MAJOR != 2, reason="the examples use mcp 2")


@pytest.mark.parametrize("page", ["docs/python.md", "bindings-python/tests/released/a0ae8fe.md"])
def test_the_guide(page: str) -> None:
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert len(blocks) >= 5
    exec("\n".join(blocks), {"__name__": "guide"})


def test_the_ten_minute_start(tmp_path: Path) -> None:
    page = (ROOT / "docs/start.md").read_text()
    *files, output = re.findall(r"```(?:python|toml|text)\n(.*?)```", page, re.DOTALL)
    for name, text in zip(["hotel.py", "argwall.toml", "try.py"], files, strict=True):
        (tmp_path / name).write_text(text)
    assert subprocess.check_output([sys.executable, "try.py"], cwd=tmp_path, text=True) == output


def test_the_readme() -> None:
    readme_check.check((ROOT / "bindings-python/README.md").read_text())


@pytest.mark.anyio
async def test_the_billing_server(tmp_path: Path) -> None:
    database, store = tmp_path / "billing.db", f"sqlite:{tmp_path}/argwall.db"
    script = [ROOT / "examples/python/billing.py", "--database", database]
    text = "'); drop table invoices; --"
    invoice = {
        "customer_id": "cus_acme",
        "amount_cents": 3000,
        "currency": "USD",
        "line_items": [{"description": text, "quantity": 2, "unit_price_cents": 1500}],
        "idempotency_key": "k1",
    }
    async with Rig("high", NEW).connect_stdio(*script, ARGWALL_STORE=store) as client:
        assert "Acme" in (await client.call("get_customer", customer_id="cus_acme"))["text"]
        assert "Not found" in (await client.call("get_customer", customer_id="cus_globex"))["text"]
        wrong = await client.call("create_invoice", **invoice | {"currency": "EUR"})
        assert "billing currency" in wrong["text"]
        first, again = [await client.call("create_invoice", **invoice) for _ in range(2)]
        assert first["structuredContent"] == again["structuredContent"]
        refund = {**first["structuredContent"], "confirm": True, "idempotency_key": "k2"}
        for cents, answer in [(60_000, "denied"), (3001, "more than is left"), (3000, "Refunded")]:
            result = await client.call("refund_invoice", amount_cents=cents, **refund)
            assert answer in result["text"]
    rows = "select description, refunded_cents from invoices join line_items on id = invoice_id"
    assert sqlite3.connect(database).execute(rows).fetchall() == [(text, 3000)]
