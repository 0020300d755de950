"""A billing server on SQLite for `mcp` 2, guarded by argwall.toml.

    python billing.py --tenant north

On stdio the caller is whoever started the process, so it is given here. Over HTTP, leave `caller`
out and give the server a token verifier: the token's subject, scopes and claims become the caller.
"""

import argparse
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server import MCPServer
from pydantic import BaseModel, Field

import argwall

HERE = Path(__file__).parent
SCHEMA = """
create table if not exists customers (id text primary key, tenant text, name text, currency text);
create table if not exists invoices (
    id text primary key, tenant text, customer_id text references customers,
    amount_cents integer, refunded_cents integer not null default 0
);
create table if not exists line_items (
    invoice_id text references invoices, description text,
    quantity integer, unit_price_cents integer
);
insert or ignore into customers values
    ('cus_acme', 'north', 'Acme', 'USD'), ('cus_globex', 'south', 'Globex', 'EUR');
"""

Cents = Annotated[int, Field(ge=1, le=10_000_000)]


class LineItem(BaseModel):
    description: Annotated[str, Field(min_length=1, max_length=200)]
    quantity: Annotated[int, Field(ge=1, le=10_000)]
    unit_price_cents: Cents


def build(database: Path, caller: dict[str, Any] | None = None) -> MCPServer:
    server = MCPServer("billing")

    @contextmanager
    def transaction() -> Iterator[sqlite3.Connection]:
        # Tools and lookups run in worker threads, so each has a connection of its own.
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.row_factory = sqlite3.Row
            yield connection

    def customer(customer_id: str) -> sqlite3.Row | None:
        with transaction() as db:
            return db.execute("select * from customers where id = ?", [customer_id]).fetchone()

    def invoice(invoice_id: str) -> sqlite3.Row | None:
        with transaction() as db:
            return db.execute("select * from invoices where id = ?", [invoice_id]).fetchone()

    @server.tool()
    def get_customer(customer_id: str) -> dict[str, str]:
        """Gives a customer's name and billing currency."""
        record = argwall.current_call().records["customer"]
        return {"name": record["name"], "currency": record["currency"]}

    @server.tool()
    def create_invoice(
        customer_id: str,
        amount_cents: Cents,
        currency: Literal["USD", "INR", "EUR"],
        line_items: Annotated[list[LineItem], Field(min_length=1, max_length=50)],
    ) -> dict[str, str]:
        """Bills a customer."""
        invoice_id, tenant = f"inv_{secrets.token_hex(8)}", argwall.current_call().caller["tenant"]
        with transaction() as db:
            db.execute(
                "insert into invoices (id, tenant, customer_id, amount_cents) values (?, ?, ?, ?)",
                [invoice_id, tenant, customer_id, amount_cents],
            )
            db.executemany(
                "insert into line_items values (?, ?, ?, ?)",
                [(invoice_id, i.description, i.quantity, i.unit_price_cents) for i in line_items],
            )
        return {"invoice_id": invoice_id}

    @server.tool()
    def refund_invoice(invoice_id: str, amount_cents: Cents) -> str:
        """Refunds all or part of an invoice."""
        # The balance can change after a lookup, so it is tested by the update itself.
        with transaction() as db:
            updated = db.execute(
                "update invoices set refunded_cents = refunded_cents + :cents"
                " where id = :id and refunded_cents + :cents <= amount_cents",
                {"id": invoice_id, "cents": amount_cents},
            ).rowcount
        if not updated:
            raise argwall.ToolError("That is more than is left to refund.", nothing_happened=True)
        return f"Refunded {amount_cents} cents."

    with transaction() as db:
        db.executescript(SCHEMA)
    lookups = {"customer": customer, "invoice": invoice}
    return argwall.protect(server, HERE / "argwall.toml", lookups=lookups, caller=caller)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A billing server on stdio.")
    parser.add_argument("--database", type=Path, default=HERE / "billing.db")
    parser.add_argument("--tenant", default="north")
    options = parser.parse_args()
    scopes = ["customer:read", "invoice:write"]
    build(options.database, {"tenant": options.tenant, "scopes": scopes}).run()
