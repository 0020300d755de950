// Bodies, connections, idle time, and the end of the process.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import { test } from "node:test";
import { KEYED, call, event, eventually, folder, json, listen, mock, raw, rpc, said, stream, textOf } from "./support.mjs";

const HEAD = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
const GOOD = { ...said("held"), structuredContent: {} };

test("a message over a limit is refused, in either direction", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, ["--max-body-bytes", "2000", "--max-line-bytes", "4000"]);
  const long = call(1, "echo", { text: "x".repeat(3_000_000) });
  assert.equal((await proxy.ask(long)).status, 413);
  assert.equal((await proxy.ask(long, { headers: { "transfer-encoding": "chunked" } })).status, 413);
  assert.deepEqual(upstream.seen, []);

  const asking = proxy.ask(rpc(1, "hold"));
  stream((await upstream.held()).response).write(`data: ${"x".repeat(5000)}`);
  assert.match((await asking).error.message, /too long/);
});

test("a client that is idle, slow to send or slow to read is cut off; a silent stream is not", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, ["--idle-timeout", "3"]);
  const opening = proxy.get();
  const silent = stream((await upstream.held()).response);

  const body = JSON.stringify(rpc(1, "hold"));
  const reader = connect(proxy.port, "127.0.0.1").on("error", () => {});
  reader.pause().write(`${HEAD}content-length: ${body.length}\r\n\r\n${body}`);
  const { response, closed } = await upstream.held();
  let written = 0;
  const flood = () => {
    while (response.write(event(rpc(undefined, "note", { text: "x".repeat(10_000) })))) written += 10_000;
  };
  stream(response).on("drain", flood);
  flood();

  const answers = await Promise.all(["", HEAD, `${HEAD}content-length: 9\r\n\r\n{`].map((bytes) => raw(proxy.port, bytes)));
  assert.match(answers[2], /^HTTP\/1.1 408/);
  await closed;
  reader.destroy();
  assert.ok(written < 64 << 20, "the server is slowed, not buffered");
  silent.write(event(rpc(undefined, "note")));
  assert.equal((await (await opening).next()).method, "note");
});

test("a connection too many is refused at once", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, ["--max-connections", "1"]);
  const opening = proxy.open(rpc(1, "hold"));
  await upstream.held();
  assert.match(await raw(proxy.port, ""), /^HTTP\/1.1 503/);
  opening.leave();
  await eventually(() => proxy.ask(rpc(1, "ping")).then(({ status }) => status === 200, () => false));
});

test("a signal lets calls finish, and records those that do not as unknown", async (t) => {
  const [upstream, env] = [await mock(t), { ARGWALL_STORE: `sqlite:${folder(t)}/db` }];
  const proxy = await listen(t, upstream, ["--grace", "600"], { policy: KEYED, env });
  const [quick, slow] = [1, 2].map((id) => call(id, "hold", { key: randomUUID() }));
  const [finishing, first] = [proxy.ask(quick), await upstream.held()];
  const [hanging] = [proxy.ask(slow), await upstream.held()];
  const listening = proxy.get();
  stream((await upstream.held()).response);
  const { next } = await listening;

  proxy.child.kill("SIGTERM");
  assert.equal(await next(), undefined);
  await eventually(() => proxy.ask(rpc(3, "ping")).then(() => false, () => true));
  json(first.response, first.answer(GOOD));
  assert.equal(textOf(await finishing), "held");
  proxy.child.kill("SIGTERM");
  assert.match(textOf(await hanging), /outcome is unknown/);
  assert.equal((await proxy.exited)[0], 0);

  const restarted = await listen(t, upstream, [], { policy: KEYED, env });
  assert.equal(textOf(await restarted.ask(quick)), "held");
  assert.match(textOf(await restarted.ask(slow)), /unknown/);
  assert.equal(upstream.calls().length, 2);
});
