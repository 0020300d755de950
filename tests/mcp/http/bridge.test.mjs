// A client on stdio, before a server that has a URL.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { promisify } from "node:util";
import { META, MODERN, call, event, eventually, launch, mock, serve, rpc, said, stream, textOf } from "./support.mjs";

function bridge(t, upstream, options = [], more = {}) {
  const proxy = launch(t, [...options, upstream.url], more);
  const lines = createInterface(proxy.child.stdout)[Symbol.asyncIterator]();
  const send = (...messages) => proxy.child.stdin.write(messages.map((message) => `${JSON.stringify(message)}\n`).join(""));
  const next = async () => JSON.parse((await lines.next()).value);
  return { ...proxy, send, next, ask: (message) => (send(message), next()) };
}

const HANDSHAKE = [rpc(0, "initialize", { protocolVersion: "2025-11-25", capabilities: {} }), rpc(undefined, "notifications/initialized")];

test("it keeps a session, replaces one that has ended, and ends it", async (t) => {
  const upstream = await mock(t, { hasSessions: true, intercept: ({ method, response }) => method === "GET" && response.writeHead(405).end() });
  const proxy = bridge(t, upstream, ["--token-from", "INNER"], { env: { INNER: "inner" } });
  proxy.send(...HANDSHAKE, call(1, "echo", { n: 9 }));
  assert.equal((await proxy.next()).result.serverInfo.name, "mock");
  assert.match(textOf(await proxy.next()), /n: must be/);
  upstream.sessions.clear();
  assert.match(textOf(await proxy.ask(call(2, "echo", { n: 1 }))), /tools\/call/);
  const { headers } = upstream.calls().at(-1);
  assert.deepEqual([headers.authorization, headers["mcp-protocol-version"]], ["Bearer inner", "2025-11-25"]);

  proxy.send(call(3, "echo"));
  proxy.child.stdin.end();
  assert.equal((await proxy.next()).id, 3);
  assert.deepEqual([(await proxy.exited)[0], upstream.sessions.size], [0, 0]);
});

test("it hears the server's own stream, and resumes a call's", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const proxy = bridge(t, upstream);
  proxy.send(...HANDSHAKE);
  await proxy.next();
  stream((await upstream.held()).response).write(event(rpc("q", "roots/list")));
  assert.equal((await proxy.next()).method, "roots/list");
  proxy.send({ jsonrpc: "2.0", id: "q", result: { roots: [] } }, call(1, "hold"));

  const { response, answer } = await upstream.held();
  assert.ok(upstream.seen.some(({ message }) => message.id === "q"));
  stream(response).end("id: e1\nretry: 10\ndata:\n\n");
  const resumed = await upstream.held();
  assert.equal(resumed.headers["last-event-id"], "e1");
  stream(resumed.response).end(event(answer({ ...said("held"), structuredContent: { n: 9 } })));
  assert.match(textOf(await proxy.next()), /did run/);

  proxy.send(call(2, "hold"));
  (await upstream.held()).response.destroy();
  assert.match(textOf(await proxy.next()), /outcome is unknown/);
});

test("in 2026-07-28 it writes the headers, and cancels by closing the stream", async (t) => {
  const upstream = await mock(t);
  const proxy = bridge(t, upstream);
  await proxy.ask(call(1, "route", { n: 2.0, where: { region: " a" } }, { _meta: META }));
  const names = ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-n", "mcp-param-region", "mcp-param-path"];
  assert.deepEqual(names.map((name) => upstream.calls()[0].headers[name]), [MODERN, "tools/call", "route", "2", "=?base64?IGE=?=", undefined]);

  proxy.send(call(2, "hold", {}, { _meta: META }));
  const { closed } = await upstream.held();
  proxy.send(rpc(undefined, "notifications/cancelled", { requestId: 2 }));
  await closed;
  assert.equal((await proxy.ask(rpc(3, "ping", { _meta: META }))).id, 3);
  assert.ok(!upstream.seen.some(({ body }) => body.includes("cancelled")));
});

test("a server that cannot be reached is an error for each request", async (t) => {
  const upstream = await mock(t);
  upstream.server.close();
  const proxy = bridge(t, { url: `${upstream.url}?key=hunter2` });
  assert.match((await proxy.ask(HANDSHAKE[0])).error.message, /cannot be reached/);
  assert.match(textOf(await proxy.ask(call(1, "echo"))), /not made/);
  await eventually(() => /refused/.test(JSON.stringify(proxy.events)));
  assert.doesNotMatch(JSON.stringify(proxy.events), /hunter2/);
});

test("init and lint take a URL", async (t) => {
  const upstream = await mock(t);
  const run = (command) => promisify(execFile)(process.env.ARGWALL, [command, "--header", "X-Team: blue", upstream.url]).catch((failure) => failure);
  assert.match((await run("init")).stdout, /route/);
  assert.match((await run("lint")).stdout, /4 tools/);
  assert.ok(upstream.seen.every(({ headers }) => headers["x-team"] === "blue"));
  const moved = await serve(t, (_, response) => response.writeHead(307, { location: upstream.url }).end());
  upstream.url = moved.origin;
  assert.match((await run("init")).stderr, /307.*give the final URL/);
});
