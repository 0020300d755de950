// With `mode = "observe"`, a client gets the very messages that the bare server would send.

import assert from "node:assert/strict";
import { test } from "node:test";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { protect, ToolError } from "argwall";
import { recorder, reply } from "./support/common.mjs";
import { KINDS, MODEL_KINDS, OLDEST_KINDS } from "./support/sdks.mjs";

const CALLS = [
  ["pay", { cents: 1, path: "a.txt" }],
  ["pay", { cents: 1, path: "a.txt" }],
  ["pay", { cents: 500, path: "/etc/passwd", extra: true }],
  ["pay", { cents: "5", tags: '["a"]', password: "hunter2" }],
  ["pay", { cents: 13, password: "hunter2" }],
  ["pay", { cents: 14, password: "hunter2" }],
  ["pay", { cents: 1, path: "\uD800" }],
  ["pay", undefined],
  ["pay", null],
  ["pay", "text"],
  ...["throws", "declines", "protocol", "badResult", "hidden", "pey", "", 7].map((name) => [name, {}]),
];

async function transcript(kind, options) {
  const [{ server, add }, { z, sdk }] = [kind.make("observed"), kind];
  const isAllowed = (cents) => (cents === 13 ? assert.fail("thrown by a refinement") : cents !== 14);
  const fields = {
    cents: z.number().max(100).refine(isAllowed, "hunter2 is wrong"),
    path: z.string().trim().default("b.txt"),
  };
  add(
    "pay",
    z.object({ ...fields, tags: z.array(z.string()).optional(), password: z.string().optional() }),
    (args) => reply(JSON.stringify(args ?? null)),
  );
  add("throws", z.object({}), () => assert.fail("thrown by a handler"));
  add("declines", z.object({}), () => Promise.reject(new ToolError("No.")));
  add("protocol", z.object({}), () => Promise.reject(new sdk.ProtocolError(-32001, "Later.")));
  add(
    "badResult",
    z.object({}),
    () => ({ ...reply("ran"), structuredContent: { id: 7 } }),
    z.object({ id: z.string() }),
  );
  add("hidden", z.object({}), () => reply("ran"));
  if (options) protect(server, options);

  const [near, far] = InMemoryTransport.createLinkedPair();
  const messages = [];
  let heard,
    id = 0;
  Object.assign(near, {
    onmessage: (message) => (messages.push(JSON.stringify(message)), message.id === id && heard()),
  });
  const ask = (method, params) =>
    new Promise((resolve) => ((heard = resolve), near.send({ jsonrpc: "2.0", id: ++id, method, params })));
  const connected = server.connect(far);
  await ask("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "c", version: "1" },
  });
  await connected;
  // An SDK answers nothing to a request whose envelope it cannot read, so each of these has a readable one.
  for (const [name, args] of CALLS) await ask("tools/call", { name, arguments: args });
  await ask("tools/list", {});
  await near.close();
  return messages;
}

const pay = {
  confirm: true,
  rate: "1/h",
  idempotency: {},
  fill_defaults: true,
  fields: { path: { path: { roots: ["/srv"] } } },
  lookups: { payee: { by: "cents" } },
  rules: [{ check: "args.cents < 0" }],
};
const POLICIES = {
  "a strict policy": { store: "memory", tools: { pay, hidden: { allow: false } } },
  "a broken store": { store: "sqlite:/proc/none/state.db", tools: { pay: { idempotency: {} } } },
  "a policy that does not fit": {
    tools: { pey: { confirm: true }, pay: { fields: { gone: { secret: true } } } },
  },
};

for (const kind of [...MODEL_KINDS, KINDS[1], KINDS[3], OLDEST_KINDS[1], OLDEST_KINDS[3]]) {
  test(`${kind.label}: the wire is as bare`, async () => {
    const bare = await transcript(kind);
    for (const [label, policy] of Object.entries(POLICIES)) {
      const [logger, lookups] = [recorder(), { payee: () => assert.fail("the database is down") }];
      assert.deepEqual(
        await transcript(kind, { policy: { ...policy, mode: "observe" }, lookups, logger }),
        bare,
        label,
      );
      assert.ok(
        logger.events.some((event) => event.observed),
        label,
      );
    }
    assert.deepEqual(
      await transcript(kind, {
        policy: { mode: "observe" },
        caller: () => assert.fail(),
        logger: recorder(),
      }),
      bare,
    );
  });
}
