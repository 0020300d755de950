// The billing database. Every value goes in as a query parameter.

import { randomBytes } from "node:crypto";
import sqlite from "node-sqlite3-wasm";
import type { CustomerId, InvoiceId } from "./tools.js";

const SCHEMA = `
  CREATE TABLE IF NOT EXISTS customers (id TEXT PRIMARY KEY, tenantId TEXT NOT NULL, currency TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS invoices (
    id TEXT PRIMARY KEY,
    customerId TEXT NOT NULL REFERENCES customers,
    amountCents INTEGER NOT NULL,
    refundedCents INTEGER NOT NULL DEFAULT 0,
    dueDate TEXT NOT NULL
  );
  INSERT OR IGNORE INTO customers VALUES
    ('5d0c7e1a-93b4-4f62-8a17-c2e9b04d6f35', 'north', 'USD'),
    ('b7e41f08-2c6d-4a93-9e50-61d8f3a7c2b4', 'south', 'EUR');`;

export class Ledger {
  readonly #db: sqlite.Database;

  constructor(file: string) {
    this.#db = new sqlite.Database(file);
    this.#db.exec(SCHEMA);
  }

  customer(id: string): object | null {
    return this.#db.get("SELECT * FROM customers WHERE id = ?", [id]);
  }

  invoice(id: string): object | null {
    const query = "SELECT i.*, tenantId FROM invoices i JOIN customers c ON c.id = customerId WHERE i.id = ?";
    return this.#db.get(query, [id]);
  }

  invoicesOf(customerId: string, limit: number): object[] {
    const query = "SELECT * FROM invoices WHERE customerId = ? ORDER BY rowid DESC LIMIT ?";
    return this.#db.all(query, [customerId, limit]);
  }

  bill(customerId: CustomerId, amountCents: number, dueDate: Date): string {
    const id = `inv_${randomBytes(4).toString("hex")}`;
    const query = "INSERT INTO invoices (id, customerId, amountCents, dueDate) VALUES (?, ?, ?, ?)";
    this.#db.run(query, [id, customerId, amountCents, dueDate.toISOString()]);
    return id;
  }

  /** Whether that much was left to refund. One statement tests and updates, so refunds cannot race. */
  refund(id: InvoiceId, amountCents: number): boolean {
    const query = `UPDATE invoices SET refundedCents = refundedCents + ?1
      WHERE id = ?2 AND refundedCents + ?1 <= amountCents`;
    return this.#db.run(query, [amountCents, id]).changes === 1;
  }
}
