// What must compile, and what must not.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { defineTools, Guard, type Handlers, protect, type ToolResult } from "argwall";
import { z } from "zod";

const [CustomerId, InvoiceId] = [z.string().brand<"customer">(), z.string().brand<"invoice">()];
declare function credit(customer: z.output<typeof CustomerId>, invoice: z.output<typeof InvoiceId>): ToolResult;
declare function page(limit: number): ToolResult;
declare function at(day: Date): ToolResult;

const tools = defineTools({
  refund: { description: "", inputSchema: z.object({ customer: CustomerId, invoice: InvoiceId }) },
  search: {
    description: "",
    inputSchema: { type: "object", properties: { query: { type: "string" }, limit: { type: "integer", default: 9 } } },
  },
  remind: { description: "", inputSchema: z.object({ day: z.string().transform((day) => new Date(day)) }) },
});
const server = new McpServer({ name: "", version: "" });

const handlers: Handlers<typeof tools.Arguments> = {
  refund: ({ customer, invoice }) => credit(customer, invoice),
  search: async ({ limit }) => page(limit),
  remind: ({ day }) => at(day),
};
const { refund, search, remind } = handlers;
tools.serve(server, handlers);
tools.serve(new Server({ name: "", version: "" }), { refund, remind, search: ({ limit }) => page(limit) });
protect(server, { caller: (context: ServerContext) => ({ id: context.sessionId }) }).isConnected();

// @ts-expect-error: a handler is missing
tools.serve(server, { refund, search });
// @ts-expect-error: there is no such tool
tools.serve(server, { refund, search, remind, cancel: search });
const tooMany = { ...handlers, cancel: search };
// @ts-expect-error: nor is there in a variable
tools.serve(server, tooMany);
// @ts-expect-error: the limit is a number
tools.serve(server, { refund, remind, search: (args: { limit: string }) => page(args.limit.length) });
// @ts-expect-error: the query may be absent
tools.serve(server, { refund, remind, search: ({ query }) => page(query.length) });
// @ts-expect-error: there is no such field
tools.serve(server, { refund, remind, search: (args) => page(args.count) });
// @ts-expect-error: the ids are swapped
tools.serve(server, { search, remind, refund: ({ customer, invoice }) => credit(invoice, customer) });
// @ts-expect-error: that is no tool result
tools.serve(server, { refund, remind, search: () => "found" });
// @ts-expect-error: the option is misspelt
protect(server, { polcy: "argwall.toml" });

const verdict = new Guard(tools).check("remind", {});
// @ts-expect-error: `ok` is not tested
at(verdict.arguments.day);
if (verdict.ok) at(verdict.arguments.day);
else verdict.message.trim();
// @ts-expect-error: these are another tool's arguments
if (verdict.ok) page(verdict.arguments.limit);

const plain = new Guard([]);
// @ts-expect-error: `ok` is not tested
void plain.checkJson("search", "{}").arguments;
const admission = await plain.admit("search", {});
// @ts-expect-error: it may be no permit
await admission.finish({});
if (admission.ok) await admission.finish({ content: [], echo: admission.arguments.anything });
