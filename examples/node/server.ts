// A billing server on stdio. Its one argument is the folder for its databases.
//
//     npm install && npx tsc -p examples/node && node examples/node/dist/server.js .

import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { type Handlers, ToolError } from "argwall";
import { Ledger } from "./ledger.js";
import { tools } from "./tools.js";

const folder = process.argv[2] ?? ".";
const ledger = new Ledger(join(folder, "billing.db"));

function text(message: string): { type: "text"; text: string }[] {
  return [{ type: "text", text: message }];
}

const handlers: Handlers<typeof tools.Arguments> = {
  create_invoice({ customerId, amountCents, dueDate }) {
    const invoiceId = ledger.bill(customerId, amountCents, dueDate);
    return { content: text(`Created ${invoiceId}.`), structuredContent: { invoiceId } };
  },
  refund_invoice({ invoiceId, amountCents }) {
    if (!ledger.refund(invoiceId, amountCents)) {
      throw new ToolError("That is more than is left to refund.", { nothingHappened: true });
    }
    return { content: text(`Refunded ${amountCents} cents.`) };
  },
  list_invoices: ({ customerId, limit }) => ({
    content: text(JSON.stringify(ledger.invoicesOf(customerId, limit))),
  }),
};

serveStdio(() => {
  const server = new McpServer({ name: "billing", version: "1.0.0" });
  tools.serve(server, handlers, {
    policy: { store: `sqlite:${join(folder, "argwall.db")}` },
    lookups: { customer: (id) => ledger.customer(id), invoice: (id) => ledger.invoice(id) },
    // On stdio there is one caller. Over HTTP, leave this out: the verified token says who calls.
    caller: { tenant: "north", scopes: ["invoice:write", "customer:read"] },
  });
  return server;
});
