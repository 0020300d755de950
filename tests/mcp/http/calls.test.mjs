// Calls and their answers through `--listen`: JSON, event streams, resumption, failures and batches.
/* oxlint-disable no-await-in-loop -- the cases share one server */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { KEYED, TRACE, call, event, eventually, json, listen, mock, rpc, said, stream, textOf } from "./support.mjs";

const [GOOD, BAD] = [1, 9].map((n) => ({ ...said("held"), structuredContent: { n } }));
const keyed = (id, key) => call(id, "hold", { key });

test("a call is checked, and its answer is streamed as it comes", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream);
  const sent = '{"jsonrpc":"2.0", "id":1,"method":"tools/call","params":{"name":"echo","arguments":{ "n":1 }}}';
  assert.equal(textOf(await proxy.ask(sent)), sent);
  assert.match(textOf(await proxy.ask(call(1, "echo", { n: 9 }))), /n: must be an integer from 1 to 5/);
  assert.equal(upstream.calls().length, 1);

  const opening = proxy.open(call(2, "hold"));
  const { response, answer } = await upstream.held();
  stream(response).write(event(rpc(undefined, "notifications/progress", { progress: 1 })));
  const { next } = await opening;
  assert.equal((await next()).method, "notifications/progress");
  response.end(`data: ${JSON.stringify(answer(BAD), null, 1).replaceAll("\n", "\r\ndata:")}\r\n\r\n`);
  assert.match(textOf(await next()), /did run/);
  assert.equal(await next(), undefined);
});

test("a result on a resumed stream is checked, however often it comes and whatever has its id by then", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const session = await (await listen(t, upstream)).session();
  const opening = session.open(call(1, "hold"));
  const { response, answer } = await upstream.held();
  stream(response).end(event(undefined, "first"));
  assert.equal(await (await opening).next(), undefined);

  async function resume(from) {
    const resuming = session.get({ "last-event-id": from });
    const resumed = await upstream.held();
    assert.equal(resumed.headers["last-event-id"], from);
    stream(resumed.response).end(event(answer({ ...said(TRACE), isError: true }), "second"));
    return (await resuming).next();
  }
  assert.match(textOf(await resume("first")), /^Internal error/);
  const other = session.ask(rpc(1, "hold"));
  const unrelated = await upstream.held();
  assert.match(textOf(await resume("first")), /^Internal error/);
  assert.match((await resume("never seen")).error.message, /cannot be checked/);
  json(unrelated.response, unrelated.answer({ own: true }));
  assert.deepEqual((await other).result, { own: true });
});

test("a resumption that is refused does not free the call's key", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const proxy = await listen(t, upstream, [], { policy: KEYED });
  const [session, key] = [await proxy.session(), randomUUID()];
  const asking = session.ask(keyed(1, key));
  stream((await upstream.held()).response).end(event(undefined, "first"));
  await asking;
  upstream.sessions.clear();
  assert.equal((await session.get({ "last-event-id": "first" })).status, 404);
  const again = await proxy.session();
  await eventually(async () => /unknown/.test(textOf(await again.ask(keyed(2, key)))));
  assert.equal(upstream.calls().length, 1);
});

test("an id stays taken in its session while the server may still answer it", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const proxy = await listen(t, upstream);
  const [session, other] = [await proxy.session(), await proxy.session()];
  const opening = session.open(call(1, "hold"));
  const { response, answer } = await upstream.held();
  opening.leave();
  assert.equal((await other.ask(rpc(1, "ping"))).status, 200);
  assert.equal((await session.ask(rpc(1, "ping"))).error.code, -32600);
  json(response, answer(GOOD));
  await eventually(async () => (await session.ask(rpc(1, "ping"))).result);
});

test("a client that leaves cancels a call with no session, unless its result is kept for the retry", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, [], { policy: KEYED });
  const plain = proxy.modern(rpc(1, "hold", {}));
  const cancelled = await upstream.held();
  plain.leave();
  await cancelled.closed;

  const key = randomUUID();
  const opening = proxy.modern(keyed(2, key));
  const { response, answer } = await upstream.held();
  opening.leave();
  assert.match(textOf(await proxy.ask(keyed(3, key))), /running/);
  json(response, answer(GOOD));
  await eventually(async () => textOf(await proxy.ask(keyed(4, key))) === "held");
  assert.equal(upstream.calls().length, 1);
});

test("a key is freed only if the server cannot have run the call", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, [], { policy: KEYED });
  const refusal = { jsonrpc: "2.0", id: null, error: { code: -32000, message: "slow down" } };
  const failures = [
    [(response) => json(response, refusal, 429, { "retry-after": "7" }), 429, true],
    [(response) => response.writeHead(401, { "www-authenticate": "Bearer realm=inner" }).end(), 502, true],
    [(response) => response.writeHead(307, { location: upstream.url }).end(), 502, true],
    [(response) => response.writeHead(500).end(TRACE), 200, false],
    [(response) => response.writeHead(200, { "content-type": "text/html" }).end(TRACE), 200, false],
    [(response) => stream(response).end('data: {"jsonrpc":"2.0","id":1,"res'), 200, false],
    [(response) => stream(response).write(":\n\n", () => response.destroy()), 200, false],
    [(response) => response.destroy(), 200, false],
  ];
  for (const [fail, status, isFreed] of failures) {
    const key = randomUUID();
    const asking = proxy.ask(keyed(1, key));
    fail((await upstream.held()).response);
    const first = await asking;
    assert.equal(first.status, status, String(fail));
    assert.doesNotMatch(JSON.stringify(first), /hunter2|realm|upstream/);
    await eventually(() => status === 429 || proxy.events.splice(0).some(({ kind }) => kind === "server_fault"));
    if (status === 429) assert.deepEqual([first.error, first.headers["retry-after"]], [refusal.error, "7"]);
    const retrying = proxy.ask(keyed(2, key));
    if (isFreed) await upstream.held().then(({ response, answer }) => json(response, answer(GOOD)));
    else assert.match(textOf(first), /outcome is unknown/);
    assert.match(textOf(await retrying), isFreed ? /^held/ : /unknown/);
  }
  upstream.server.close().closeAllConnections();
  await eventually(async () => (await proxy.ask(keyed(3, randomUUID()))).status === 502);
});

test("a client learns that its session has ended, even from a call that waited for the list", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const proxy = await listen(t, upstream);
  assert.equal((await proxy.ask(call(1, "echo"))).status, 400);
  const session = await proxy.session();
  upstream.sessions.clear();
  const { status, id, error } = await session.ask(call(1, "echo"));
  assert.deepEqual([status, id, error.message], [404, 1, "no session"]);

  const ended = await proxy.session();
  assert.equal((await ended.ask(undefined, { method: "DELETE" })).status, 200);
  assert.equal((await ended.ask(call(1, "echo"))).status, 404);
  assert.equal(upstream.calls().length, 0);
});

test("a batch is served in 2025-03-26 alone", async (t) => {
  const upstream = await mock(t, { hasSessions: true });
  const proxy = await listen(t, upstream);
  const batch = [call(1, "echo", { n: 1 }), call(2, "echo", { n: 9 }), rpc(undefined, "note")];
  const session = await proxy.session("2025-03-26");
  const answers = (await (await session.open(batch)).next()).toSorted((a, b) => a.id - b.id);
  assert.deepEqual(answers.map(({ result }) => result.isError), [undefined, true]);
  assert.equal((await session.ask([batch[2]])).status, 202);

  const opening = session.open([call(3, "hold"), batch[1]]);
  const { response, answer } = await upstream.held();
  stream(response).end(event(answer(BAD)));
  const { next } = await opening;
  assert.deepEqual([await next(), await next()].map(({ result }) => result.isError), [true, true]);

  const later = await proxy.session();
  assert.equal((await later.ask(batch)).status, 400);
  assert.equal((await later.ask(batch, { headers: { "mcp-protocol-version": undefined } })).status, 400);
  assert.equal(upstream.calls().length, 2);
});

test("a changed policy is announced on each kind of standing stream", async (t) => {
  const upstream = await mock(t, { intercept: ({ message, response }) => {
    if (message.method !== "subscriptions/listen") return false;
    const params = { _meta: { "io.modelcontextprotocol/subscriptionId": message.id }, notifications: {} };
    return stream(response).write(event(rpc(undefined, "notifications/subscriptions/acknowledged", params)));
  } });
  const proxy = await listen(t, upstream, [], { policy: "rate = 'off'" });
  const streams = [];
  for (const answer of [stream, (response) => response.writeHead(405).end()]) {
    const opening = proxy.get();
    answer((await upstream.held()).response);
    streams.push(await opening);
  }
  const subscription = await proxy.modern(rpc(7, "subscriptions/listen", { notifications: { toolsListChanged: true } }));
  assert.deepEqual((await subscription.next()).params.notifications, { toolsListChanged: true });
  proxy.writePolicy("tools.admin.allow = false");
  for (const { next } of [...streams, subscription]) assert.equal((await next()).method, "notifications/tools/list_changed");
  assert.doesNotMatch(JSON.stringify(await proxy.ask(rpc(1, "tools/list"))), /admin/);
});

test("under observe, whatever is sent arrives and whatever is answered comes back", async (t) => {
  const upstream = await mock(t, { intercept: ({ message, response }) => Array.isArray(message) && json(response, message.map(({ id }) => ({ jsonrpc: "2.0", id, result: BAD }))) });
  const proxy = await listen(t, upstream, [], { policy: `mode = 'observe'\nstore = 'sqlite:/dev/null/db'\n${KEYED}` });
  const twice = JSON.stringify(call(1, "echo")).replace('"id"', '"method":"ping","id"');
  for (const sent of [JSON.stringify(call(1, "echo", { n: 9 })), twice]) {
    assert.equal(textOf(await proxy.ask(sent, { headers: { "mcp-name": "other" } })), sent);
  }
  assert.deepEqual((await (await proxy.open([call(1, "hold", { n: 9 })])).next())[0].result, BAD);
  const asking = proxy.ask(call(2, "hold"));
  json((await upstream.held()).response, { stack: TRACE }, 500);
  assert.deepEqual(await asking.then(({ status, stack }) => [status, stack]), [500, TRACE]);
});

test("counters are served on an address of their own, and outlast a new policy", async (t) => {
  const proxy = await listen(t, await mock(t), ["--metrics", "0"], { policy: "rate = 'off'" });
  await proxy.ask(call(1, "echo", { n: 9 }));
  proxy.writePolicy("tools.admin.allow = false");
  await eventually(async () => !/admin/.test(JSON.stringify(await proxy.ask(rpc(1, "tools/list")))));
  await proxy.ask(call(1, "echo", { n: 9 }));
  assert.match(await (await fetch(proxy.events[0].detail)).text(), /tool="echo",kind="invalid".* 2$/m);
  assert.equal((await proxy.ask(undefined, { method: "GET", path: "/metrics" })).status, 404);
});
