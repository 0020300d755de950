// A small protected server, for the tests of transports. Run as a program, it serves stdio.

import { fileURLToPath } from "node:url";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { checkedCall, protect } from "argwall";
import { z } from "zod";
import { reply } from "./common.mjs";
import { KINDS } from "./sdks.mjs";

/** `name` keeps one test's state from another's; `ran` counts the invoices. */
export function shop(kind, name, ran, options) {
  const { server, add } = kind.make(name);
  add("whoami", z.object({}), (_, context) => reply(JSON.stringify(checkedCall(context).caller ?? null)));
  add("crash", z.object({}), () => Promise.reject(new Error("hunter2")));
  add("bill", z.object({ customer: z.string() }), () => reply(`invoice ${++ran.count}`));
  add("ping", z.object({ n: z.int().max(9) }), () => reply("pong"));
  add("share", z.object({ part: z.number().gt(0).lt(1), note: z.string().optional() }), ({ part }) =>
    reply(`${part}`),
  );
  add("purge", z.object({}), () => reply("purged"));
  const tools = {
    bill: {
      idempotency: { key: "key" },
      lookups: { customer: { by: "customer", visible: "customer.tenant == caller.tenant" } },
    },
    ping: { rate: "2/h" },
    purge: { scopes: ["admin"] },
  };
  const lookups = { customer: async (id) => ({ n1: { tenant: "north" }, s1: { tenant: "south" } })[id] };
  return protect(server, { policy: { store: "memory", tools }, lookups, ...options });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kind, ran] = [KINDS[process.argv[2]], { count: 0 }];
  const make = () => shop(kind, "stdio", ran, { caller: { tenant: "north" } });
  if (kind.sdk.version === 1) await make().connect(new StdioServerTransport());
  else serveStdio(make);
}
