// No spelling of path, method, header or body carries an unchecked call to the server.
/* oxlint-disable no-await-in-loop -- the cases share one server */
import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { META, MODERN, call, listen, mock, raw, rpc, textOf } from "./support.mjs";

const BAD = JSON.stringify(call(1, "echo", { n: 99 }));
const PING = JSON.stringify(rpc(1, "ping"));
const base64 = (text) => `=?base64?${Buffer.from(text).toString("base64")}?=`;

test("paths, methods, media types and bodies", async (t) => {
  const upstream = await mock(t, { intercept: ({ method, response }) => method === "GET" && response.writeHead(405).end() });
  const proxy = await listen(t, upstream);
  const length = { "content-length": BAD.length };
  const paths = ["/", "/upstream", "//mcp", "/MCP", "/mcp/..", "/mcp/../upstream", "/%6dcp", "/mcp;x", "/mcp%00", upstream.url];
  const types = [undefined, "text/plain", "application/jsonx", "application/json; charset=utf-7", "multipart/form-data"];
  const cases = [
    ...paths.map((path) => [BAD, { path }, 404]),
    ...["/mcp/", "/mcp?method=ping", `${new URL(upstream.url).origin}/mcp`].map((path) => [BAD, { path }, 200]),
    ...["PUT", "PATCH", "OPTIONS", "TRACE", "GET", "DELETE"].map((method) => [BAD, { method, headers: length }, 405]),
    ...types.map((type) => [BAD, { headers: { "content-type": type } }, 415]),
    [gzipSync(BAD), { headers: { "content-encoding": "gzip" } }, 415],
    [BAD, { headers: { "content-type": 'Application/JSON; charset="UTF-8"', "transfer-encoding": "chunked" } }, 200],
    [`\ufeff \r\n${BAD}`, {}, 200],
    [`[${BAD}]`, {}, 200],
    [`[[${BAD}]]`, {}, 200],
    [BAD.replace("tools/call", String.raw`tools\/\u0063all`), {}, 200],
    [Buffer.from(BAD, "utf16le"), {}, 400],
    [`${PING}\n${BAD}`, {}, 400],
    [JSON.stringify(BAD), {}, 400],
    ["", {}, 400],
    [BAD.replace('"id":1,', ""), {}, 400],
    [BAD.replace("tools/call", "Tools/Call"), {}, 400],
    [BAD.replace('"method"', '"method":"ping","Method"'), {}, 400],
    [BAD.replace('"arguments"', '"arguments":{},"arguments"'), {}, 400],
  ];
  for (const [body, options, status] of cases) {
    assert.equal((await proxy.ask(body, options)).status, status, `${body} ${JSON.stringify(options)}`);
  }
  assert.deepEqual(upstream.calls(), []);
  assert.ok(upstream.seen.every(({ url }) => url === "/upstream"));
  assert.match(textOf(await proxy.ask(call(1, "echo", { n: 1 }))), /tools\/call/);
});

test("a request inside another's body is checked or dropped", async (t) => {
  const upstream = await mock(t);
  const { port } = await listen(t, upstream, ["--idle-timeout", "3"]);
  const head = "POST /mcp HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
  const inner = `${head}content-length: ${BAD.length}\r\n\r\n${BAD}`;
  const chunked = `${PING.length.toString(16)}\r\n${PING}\r\n0\r\n\r\n${inner}`;
  const outers = [
    `${head}content-length: ${chunked.length}\r\ntransfer-encoding: chunked\r\n\r\n${chunked}`,
    `${head}content-length: ${PING.length}\r\ncontent-length: ${PING.length + inner.length}\r\n\r\n${PING}${inner}`,
    `${head}content-length: ${PING.length}\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n${PING}${inner}`,
    `CONNECT ${new URL(upstream.url).host} HTTP/1.1\r\nhost: localhost\r\n\r\n${inner}`,
  ];
  for (const answer of await Promise.all(outers.map((outer) => raw(port, outer)))) assert.match(answer, /^HTTP\/1.1 [24]/);
  assert.deepEqual(upstream.calls(), []);
});

test("only the protocol's headers reach the server", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, ["--token-from", "INNER", "--header-from", "X-Key: KEY"], { env: { INNER: "inner", KEY: "k" } });
  const own = { authorization: "Bearer outer", cookie: "a=b", "x-key": "forged", "x-http-method-override": "PUT", mcp_name: "admin", "accept-encoding": "gzip" };
  await proxy.ask(PING, { path: "/mcp?access_token=outer", headers: { ...own, traceparent: "00-1", "mcp-param-other": "kept" } });
  const [{ url, headers: { host: _host, "content-length": _length, accept: _accept, ...headers } }] = upstream.seen;
  assert.equal(url, "/upstream");
  assert.deepEqual(headers, { authorization: "Bearer inner", "x-key": "k", "content-type": "application/json", traceparent: "00-1", "mcp-param-other": "kept" });
});

test("the Mcp-* headers must agree with the body, and follow a repair", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, [], { policy: "tools.route.fields.path.path.roots = ['/srv']" });
  const args = { n: 2, where: { region: "Zürich" } };
  const good = { "mcp-param-n": "2.0", "mcp-param-region": base64("Zürich") };
  const faults = [
    { "mcp-method": "ping" },
    { "mcp-method": undefined },
    { "mcp-name": "admin" },
    { "mcp-name": base64("admin") },
    { "mcp-name": undefined },
    { "mcp-name": ["route", "admin"] },
    { "mcp-protocol-version": "2025-11-25" },
    { "mcp-protocol-version": undefined },
    { "mcp-param-n": "3" },
    { "mcp-param-n": undefined },
    { "mcp-param-region": "=?base64?!?=" },
    { "mcp-param-path": "/etc/passwd" },
  ];
  for (const fault of faults) {
    const { status, next } = await proxy.modern(call(1, "route", args), { ...good, ...fault });
    assert.deepEqual([status, (await next()).error.code], [400, -32020], JSON.stringify(fault));
  }
  // An older revision needs none of them, but those that it sends must agree too.
  assert.equal((await proxy.ask(call(1, "route", args), { headers: { "mcp-param-n": "3" } })).status, 400);
  assert.equal((await proxy.ask(rpc(undefined, "note"), { headers: { "mcp-method": "tools/call" } })).status, 400);
  assert.deepEqual(upstream.calls(), []);
  assert.deepEqual([upstream.seen[0].headers["mcp-method"], upstream.seen[0].message.params], ["tools/list", { _meta: META }]);

  await proxy.modern(call(1, "route", { ...args, path: "é.txt" }), { ...good, "mcp-name": base64("route"), "mcp-param-path": base64("é.txt"), "mcp-session-id": "ignored" });
  const [{ headers, message }] = upstream.calls();
  assert.equal(message.params.arguments.path, "/srv/é.txt");
  const names = ["mcp-param-path", "mcp-param-n", "mcp-protocol-version", "mcp-session-id"];
  assert.deepEqual(names.map((name) => headers[name]), [base64("/srv/é.txt"), "2", MODERN, undefined]);
});

test("a web page may call only from an origin that is allowed", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, upstream, ["--allow-origin", "https://app.example"]);
  const origins = ["https://other.example", "null", "http://app.example", "https://app.example.other.example", "http://localhost.other.example"];
  for (const headers of [...origins.map((origin) => ({ origin })), { host: "other.example" }]) {
    assert.equal((await proxy.ask(PING, { headers })).status, 403, JSON.stringify(headers));
  }
  assert.deepEqual(upstream.seen, []);
  for (const [origin, mayRead] of [["http://localhost:6274", false], ["https://app.example", true]]) {
    const { status, headers } = await proxy.ask(PING, { headers: { origin } });
    assert.deepEqual([status, headers["access-control-allow-origin"] === origin], [200, mayRead]);
  }
  const asked = { origin: "https://app.example", "access-control-request-headers": "mcp-name" };
  const { headers } = await proxy.ask(undefined, { method: "OPTIONS", headers: asked });
  assert.equal(headers["access-control-allow-headers"], "mcp-name");
});
