// What is particular to npm's fastmcp. The scenarios and the tests of models run on it too.

import assert from "node:assert/strict";
import { test } from "node:test";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { checkedCall, protect } from "argwall";
import { z } from "zod";
import { recorder, textOf } from "./support/common.mjs";
import { FASTMCP, fastmcp, inMemory, session } from "./support/sdks.mjs";

const { sdk } = FASTMCP;
const Cents = z.object({ cents: z.int().max(100) });

test("tools from before and after `protect` are guarded, and a server of the same name is not", async (t) => {
  const [guarded, bare] = [FASTMCP.make(), FASTMCP.make()];
  for (const { add } of [guarded, bare]) add("early", Cents, () => "ran");
  protect(guarded.server, { logger: recorder() });
  guarded.add("late", Cents, () => "ran");
  const { call, list } = await inMemory(t, sdk, guarded.server);
  guarded.add("later", Cents, () => "ran");
  for (const name of ["early", "late", "later"]) {
    assert.match(textOf(await call(name, { cents: 1, dry: true })), /dry: unknown field/);
    assert.equal(textOf(await call(name, { cents: 1 })), "ran");
  }
  assert.deepEqual(
    (await list()).map(({ name }) => name),
    ["early", "late", "later"],
  );
  await assert.rejects(call("argwall-marker", {}), { code: -32602 });
  assert.equal(
    textOf(await (await inMemory(t, sdk, bare.server)).call("early", { cents: 1, dry: true })),
    "ran",
  );
  assert.throws(() => protect(guarded.server), /already protected/);
  assert.throws(() => protect(bare.server), /before it has a session/);
});

test("a UserError passes, and other exceptions are masked", async (t) => {
  const [{ server, add }, logger] = [FASTMCP.make(), recorder()];
  add("user", Cents, () => Promise.reject(new fastmcp.UserError("Card declined.")));
  add("crash", Cents, () => assert.fail("hunter2"));
  add("odd", Cents, () => ({ content: [{ type: "hunter2" }] }));
  add("wrong", Cents, () => ({ id: 7 }), z.object({ id: z.string() }));
  const { call } = await inMemory(t, sdk, protect(server, { logger }));
  assert.equal(textOf(await call("user", { cents: 1 })), "Card declined.");
  for (const name of ["crash", "odd"])
    assert.match(textOf(await call(name, { cents: 1 })), /^Internal error \(reference/);
  assert.match(textOf(await call("wrong", { cents: 1 })), /did run/);
  assert.match(logger.events.find(({ kind }) => kind === "exception").detail, /hunter2\n +at /);
});

test("the caller is what `authenticate` gave, or what the `caller` option makes of that", async (t) => {
  const whoami = async (options, auth) => {
    const { server, add } = FASTMCP.make(t.name);
    add("whoami", z.object({}), (_, context) =>
      JSON.stringify([checkedCall(context).caller, context.session.id]),
    );
    protect(server, { policy: { tools: { whoami: { scopes: ["read"] } } }, logger: recorder(), ...options });
    const [near, far] = InMemoryTransport.createLinkedPair();
    const [{ call }] = await Promise.all([session(t, sdk, near), server.connect(far, auth)]);
    return textOf(await call("whoami", {}));
  };
  const auth = {
    id: 7,
    tenant: "north",
    scopes: ["read"],
    apiKey: "hunter2",
    headers: { cookie: "hunter2" },
  };
  assert.deepEqual(JSON.parse(await whoami({}, auth)), [
    { id: 7, sub: 7, tenant: "north", scopes: ["read"] },
    7,
  ]);
  assert.match(await whoami({}, { id: 8 }), /needs the scope read/);
  const caller = ({ session: { id } }) => ({ id: `u${id}`, scopes: ["read"] });
  assert.deepEqual(JSON.parse(await whoami({ caller }, { id: 8 })), [{ id: "u8", scopes: ["read"] }, 8]);
});

test("callers that `authenticate` gives no id are not replayed each other's results", async (t) => {
  const shapes = [
    (name) => ({ user: { id: name } }),
    (name) => ({ credentials: { token: name } }),
    (name) => ({ headers: { cookie: name, "content-length": Math.random() } }),
    (name) => ({ role: "user", sessionSecret: name }),
  ];
  for (const [index, authOf] of shapes.entries()) {
    const { server, add } = FASTMCP.make(`${t.name} ${index}`);
    let runs = 0;
    add("read", z.object({ key: z.string() }), () => `run ${++runs}`);
    const policy = { store: "memory", tools: { read: { idempotency: { key: "key" } } } };
    protect(server, { policy, logger: recorder() });
    const read = async (name) => {
      const [near, far] = InMemoryTransport.createLinkedPair();
      const [{ call }] = await Promise.all([session(t, sdk, near), server.connect(far, authOf(name))]);
      return textOf(await call("read", { key: "0b8f6c1e-5d0a-4f4e-9a53-7c2d1e9b6a10" }));
    };
    assert.equal(await read("ada"), "run 1");
    assert.doesNotMatch(await read("bob"), /run 1/);
    assert.match(await read("ada"), /run 1/);
  }
});
