// Each kind of server over stdio and Streamable HTTP, in each revision that its SDK has.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import { protect } from "argwall";
import { z } from "zod";
import { recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { KINDS, session } from "./support/sdks.mjs";
import { shop } from "./support/shop.mjs";

const TOKENS = {
  north: { scopes: ["admin"], extra: { sub: "u1", tenant: "north" } },
  south: { scopes: [], extra: { sub: "u2", tenant: "south" } },
  app: { scopes: [], extra: { tenant: "north", id: "claimed", session: "claimed" } },
};

/** Version 1 with a new server for each request or, given `sessions`, for each session. */
function version1Handler(make, sessions) {
  return async (request, options) => {
    let transport = sessions?.get(request.headers.get("mcp-session-id"));
    if (!transport) {
      transport = new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: sessions && (() => `session-${sessions.size}`),
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await make().connect(transport);
    }
    return transport.handleRequest(request, options);
  };
}

/** Serves on loopback, and gives a function that connects a client with one of `TOKENS`. */
async function listen(t, sdk, make, sessions) {
  const handle = sdk.version === 1 ? version1Handler(make, sessions) : createMcpHandler(make).fetch;
  const http = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    if (method !== "POST") return void outgoing.writeHead(405).end();
    const token = headers.authorization?.slice("Bearer ".length);
    const authInfo = token && { token, clientId: "app", ...TOKENS[token] };
    const response = await handle(new Request(url, { method, headers, body: await text(incoming) }), {
      authInfo,
    });
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    if (response.body) Readable.fromWeb(response.body).pipe(outgoing);
    else outgoing.end();
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${http.address().port}/mcp`);
  return (token, client) => {
    const requestInit = { headers: token ? { authorization: `Bearer ${token}` } : {} };
    return session(t, sdk, new sdk.Http(url, { requestInit }), client);
  };
}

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
      assert.deepEqual(await names(south), ["whoami", "crash", "bill", "ping"]);
      assert.deepEqual(await names(north), ["whoami", "crash", "bill", "ping", "purge"]);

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
