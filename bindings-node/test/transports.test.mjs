// Each kind of server over stdio and Streamable HTTP, in each revision that its SDK has.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { inputRequired } from "@modelcontextprotocol/server";
import { checkedCall, protect } from "argwall";
import { z } from "zod";
import { recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { listen, TOKENS } from "./support/http.mjs";
import { KINDS, session } from "./support/sdks.mjs";
import { shop } from "./support/shop.mjs";
import { load } from "./versions/oldest/load.mjs";

/** What must hold on every transport, for a caller of the tenant `north`. */
async function exercise({ call }) {
  assert.match(textOf(await call("ping", { n: 10 })), /^Invalid arguments for ping\b.*\n- n: /);
  assert.equal(textOf(await call("ping", { n: 1 })), "pong");
  assert.equal(textOf(await call("ping", { n: 2 })), "pong");
  assert.match(textOf(await call("ping", { n: 3 })), /rate|too many/i);
  assert.match(textOf(await call("crash", {})), /^Internal error \(reference \w{16}\)[^]*\.$/);
  assert.equal(textOf(await call("bill", { customer: "n1", key: "k" })), "invoice 1");
  assert.match(textOf(await call("bill", { customer: "n1", key: "k" })), /^invoice 1\nReplayed/);
  const [foreign, missing] = [
    await call("bill", { customer: "s1", key: "a" }),
    await call("bill", { customer: "s9", key: "b" }),
  ];
  assert.equal(foreign.isError, true);
  assert.equal(textOf(foreign).replace("s1", "s9"), textOf(missing));
  await assert.rejects(call("pong", {}), { code: -32602, message: /Did you mean "ping"/ });
}

for (const [index, kind] of KINDS.entries()) {
  const { sdk, label } = kind;
  for (const revision of sdk.version === 1 ? ["2025-11-25"] : ["2025-11-25", "2026-07-28"]) {
    test(`${label}, ${revision}, stdio`, async (t) => {
      const program = fileURLToPath(new URL("support/shop.mjs", import.meta.url));
      const transport = new sdk.Stdio({
        command: process.execPath,
        args: [program, String(index)],
        stderr: "pipe",
      });
      const log = text(transport.stderr);
      const connected = await session(t, sdk, transport, sdk.client(revision));
      const errors = [];
      Object.assign(connected.client, { onerror: (error) => errors.push(error) });
      await exercise(connected);
      await connected.client.close();
      assert.deepEqual(errors, [], "stdout carries only the protocol");
      const events = (await log)
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      const exception = events.find((event) => event.kind === "exception");
      assert.match(exception.detail, /hunter2\n +at /);
      assert.equal(exception.caller, "local");
    });

    test(`${label}, ${revision}, HTTP with a new server for each request`, async (t) => {
      const ran = { count: 0 };
      let servers = 0;
      const connect = await listen(
        t,
        sdk,
        () => (servers++, shop(kind, t.name, ran, { logger: recorder() })),
      );
      const [north, south, app] = await Promise.all(
        Object.keys(TOKENS).map((token) => connect(token, sdk.client(revision))),
      );
      if (sdk.version === 2) assert.equal(north.client.getNegotiatedProtocolVersion(), revision);
      await exercise(north);
      assert.ok(servers > 10);

      assert.equal(textOf(await south.call("ping", { n: 1 })), "pong", "each caller has its own rate");
      assert.equal(textOf(await south.call("bill", { customer: "s1", key: "k" })), "invoice 2");
      assert.match(textOf(await south.call("purge", {})), /needs the scope admin/);
      assert.equal(textOf(await north.call("purge", {})), "purged");
      const names = async ({ list }) => (await list()).map((tool) => tool.name);
      assert.deepEqual(await names(south), ["whoami", "crash", "bill", "ping", "share"]);
      assert.deepEqual(await names(north), ["whoami", "crash", "bill", "ping", "share", "purge"]);

      const whoami = async ({ call }) => JSON.parse(textOf(await call("whoami", {})));
      assert.deepEqual(await whoami(north), {
        id: "u1",
        sub: "u1",
        tenant: "north",
        clientId: "app",
        scopes: ["admin"],
      });
      assert.deepEqual(await whoami(app), { tenant: "north", clientId: "app", scopes: [] });
      assert.match(textOf(await app.call("bill", { customer: "n1", key: "k" })), /UUID/);
      assert.equal(await whoami(await connect(undefined, sdk.client(revision))), null);
    });
  }
}

test("a session's rate follows the session header", async (t) => {
  const [kind] = KINDS;
  const make = () => {
    const { server, add } = kind.make(t.name);
    add("ping", z.object({}), () => reply("pong"));
    return protect(server, { policy: { tools: { ping: { session_rate: "1/h" } } }, logger: recorder() });
  };
  const connect = await listen(t, kind.sdk, make, new Map());
  for (const { call } of [await connect("north"), await connect("north")]) {
    assert.equal(textOf(await call("ping", {})), "pong");
    assert.equal((await call("ping", {})).isError, true);
  }
});

test("servers that differ by request each check their own schemas, under one rate", async (t) => {
  const kind = KINDS[2];
  const policy = { store: `sqlite:${temporaryFolder(t)}/state.db`, rate: "21/d" };
  const make = ({ authInfo }) => {
    const { server, add } = kind.make(t.name);
    add("pick", z.object({ side: z.literal(authInfo.token) }), ({ side }) => reply(side));
    return protect(server, { policy, caller: { id: "one" }, logger: recorder() });
  };
  const connect = await listen(t, kind.sdk, make);
  const clients = { north: await connect("north"), south: await connect("south") };
  const sides = Array.from({ length: 20 }, (_, index) => (index % 2 ? "north" : "south"));
  const results = await Promise.all(sides.map((side) => clients[side].call("pick", { side })));
  assert.deepEqual(results.map(textOf), sides);
  assert.match(textOf(await clients.north.call("pick", { side: "south" })), /^Invalid arguments/);
  assert.match(textOf(await clients.south.call("pick", { side: "south" })), /rate|too many/i);
});

test("a request for input keeps its key, and is charged once", async (t) => {
  const { sdk, make } = KINDS[2];
  let paid = 0;
  const pay = (_, context) => {
    if (context.mcpReq.inputResponses) return reply(`paid ${++paid}`);
    const sure = inputRequired.elicit({
      message: "Sure?",
      requestedSchema: { type: "object", properties: {} },
    });
    return inputRequired({ inputRequests: { sure } });
  };
  const policy = { store: "memory", tools: { pay: { rate: "1/h", idempotency: { key: "key" } } } };
  const connect = await listen(t, sdk, () => {
    const { server, add } = make(t.name);
    add("pay", z.object({ cents: z.int() }), pay);
    return protect(server, { policy, logger: recorder() });
  });
  const client = sdk.client("2026-07-28", { elicitation: { form: {} } });
  client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
  const { call } = await connect("north", client);
  assert.equal(textOf(await call("pay", { cents: 1, key: "k" })), "paid 1");
  assert.match(textOf(await call("pay", { cents: 1, key: "k" })), /^paid 1\nReplayed/);
});

test("users whose verifier names no subject share neither rates nor results", async (t) => {
  const jwt = (claims) =>
    [{ alg: "HS256" }, claims, "signature"]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
  const key = "3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c";
  for (const kind of [KINDS[0], KINDS[2]]) {
    let paid = 0;
    const connect = await listen(t, kind.sdk, () => {
      const { server, add } = kind.make(`${t.name} ${kind.label}`);
      add("pay", z.object({}), (_, context) => reply(`${checkedCall(context).caller.id} ${++paid}`));
      const policy = { store: "memory", tools: { pay: { rate: "1/h", idempotency: { key: "key" } } } };
      return protect(server, { policy, logger: recorder() });
    });
    const pay = async (token) => textOf(await (await connect(token)).call("pay", { key }));
    assert.equal(await pay(jwt({ sub: "ada", iat: 1 })), "ada 1");
    assert.equal(await pay(jwt({ sub: "bob", iat: 1 })), "bob 2");
    assert.match(await pay(jwt({ sub: "ada", iat: 2 })), /^ada 1\nReplayed/, "a renewed token");
    assert.equal(await pay("opaque-one"), "undefined 3");
    assert.doesNotMatch(await pay("opaque-two"), /undefined/);
    assert.equal(paid, 3);
  }
});

test("a list that differs by scope is private, on the oldest server 2 as well", async (t) => {
  const { createMcpHandler, McpServer } = await load("@modelcontextprotocol/server");
  const make = () => {
    const server = new McpServer(
      { name: t.name, version: "1" },
      { cacheHints: { "tools/list": { cacheScope: "public" } } },
    );
    server.registerTool("wipe", {}, () => reply("wiped"));
    return protect(server, { policy: { tools: { wipe: { scopes: ["admin"] } } } });
  };
  const sdk = { ...KINDS[2].sdk, handler: createMcpHandler };
  const { client } = await (await listen(t, sdk, make))("north", sdk.client("2026-07-28"));
  assert.equal((await client.request({ method: "tools/list" })).cacheScope, "private");
});
