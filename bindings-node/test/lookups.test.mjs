// Lookups in rounds, for each item, and answered by a tool of the same server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { checkedCall, Guard, protect, ToolError } from "argwall";
import { recorder, reply, textOf } from "./support/common.mjs";
import { inMemory, KINDS, MODEL_KINDS } from "./support/sdks.mjs";

test("a later round is keyed by an earlier record, and each item's key is asked for once", async () => {
  const lines = { type: "array", items: { properties: { sku: { type: "string" } } } };
  const tools = [{ name: "refund", inputSchema: { properties: { orderId: { type: "string" }, lines } } }];
  const table = {
    lookups: {
      order: { by: "orderId" },
      buyer: { key: "order.buyerId", visible: "buyer.open" },
      items: { by: "lines/*/sku" },
    },
  };
  const asked = [];
  const lookups = {
    order: (id) => (asked.push(id), { buyerId: `b-${id}` }),
    buyer: (id) => (asked.push(id), { open: id === "b-o1" }),
    items: (sku) => (asked.push(sku), sku === "gone" ? null : { sku }),
  };
  const guard = new Guard(tools, { policy: { tools: { refund: table } }, lookups, logger: recorder() });
  const args = (orderId, ...skus) => ({ orderId, lines: skus.map((sku) => ({ sku })) });
  for (const method of ["check", "checkAsync", "admit"]) {
    asked.length = 0;
    const accepted = await guard[method]("refund", args("o1", "a", "b", "a"));
    await accepted.finish?.(reply("ran"));
    assert.deepEqual(accepted.records, {
      order: { buyerId: "b-o1" },
      buyer: { open: true },
      items: [{ sku: "a" }, { sku: "b" }],
    });
    assert.deepEqual(asked.toSorted(), ["a", "b", "b-o1", "o1"]);
    assert.equal((await guard[method]("refund", args("o2", "a"))).kind, "not_found");
    assert.match((await guard[method]("refund", args("o1", "a", "gone"))).message, /lines\[1\]\.sku/);
  }
});

for (const kind of [...MODEL_KINDS, KINDS[1], KINDS[3]]) {
  test(`${kind.label}: a tool answers a lookup, as the same caller and past its own policy`, async (t) => {
    const [{ server, add }, { z }, logger] = [kind.make(), kind, recorder()];
    add("get_order", z.object({ orderId: z.string() }), ({ orderId }, context) => {
      if (orderId === "crash") assert.fail("hunter2");
      if (orderId === "thrown") throw new ToolError("No such order.");
      if (orderId === "none") return { ...reply("No such order."), isError: true };
      return reply(JSON.stringify({ cents: 500, askedBy: checkedCall(context).caller.id }));
    });
    add("refund", z.object({ orderId: z.string(), cents: z.number() }), (_, context) =>
      reply(checkedCall(context).records.order.askedBy),
    );
    const refund = {
      lookups: { order: { by: "orderId", tool: "get_order" } },
      rules: [{ check: "args.cents <= order.cents", message: "too much" }],
    };
    protect(server, {
      policy: { tools: { refund, get_order: { allow: false } } },
      caller: { id: "ada" },
      logger,
    });
    const { call } = await inMemory(t, kind.sdk, server);
    const refunded = async (orderId, cents = 1) => textOf(await call("refund", { orderId, cents }));
    assert.equal(await refunded("o1"), "ada");
    assert.match(await refunded("o1", 501), /too much/);
    for (const orderId of ["none", "thrown"]) assert.match(await refunded(orderId), /^Not found/);
    assert.match(await refunded("crash"), /^(?![^]*hunter2).*could not look up/);
    assert.match(logger.events.at(-1).detail, /hunter2/);
  });
}

test("a lookup whose field was left out has the record null", () => {
  const tools = [{ name: "t", inputSchema: { properties: { id: { type: "string" } } } }];
  const guard = new Guard(tools, {
    policy: { tools: { t: { lookups: { order: { by: "id" } } } } },
    lookups: { order: assert.fail },
  });
  assert.deepEqual(guard.check("t", {}).records, { order: null });
});

test("a lookup with nothing to fetch has an empty list, or no record", async () => {
  const properties = { ids: { type: "array", items: { type: "string" } }, order: { type: "string" } };
  const guard = new Guard([{ name: "t", inputSchema: { type: "object", properties } }], {
    policy: { tools: { t: { lookups: { items: { by: "ids/*" }, order: { by: "order" } } } } },
    lookups: { items: (id) => ({ id }), order: () => ({}) },
  });
  for (const decide of ["check", "checkAsync", "admit"]) {
    assert.deepEqual((await guard[decide]("t", { ids: [] })).records, { items: [], order: null });
    assert.deepEqual((await guard[decide]("t", { ids: ["a"] })).records, {
      items: [{ id: "a" }],
      order: null,
    });
  }
});
