// How the proxy reaches its server: connections that are used again, TLS, and the environment's proxy.
/* oxlint-disable no-await-in-loop -- in order */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { createServer } from "node:tls";
import { call, event, eventually, folder, json, listen, mock, rpc, said, serve, stream, textOf } from "./support.mjs";

// A name of this machine that the proxy does not take for loopback, so that it asks the environment's proxy.
const NAME = "tools.localhost";
const NO_PROXIES = Object.fromEntries(["all", "http", "https", "no"].flatMap((kind) => [`${kind}_proxy`, `${kind.toUpperCase()}_PROXY`]).map((name) => [name, undefined]));
const LOGIN = `Basic ${btoa("ada:secret")}`;
const withLogin = (origin) => origin.replace("//", "//ada:secret@");

/** A port that speaks TLS before `upstream`, and the file of its certificate. */
async function withTls(t, upstream) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folder(t), name));
  const subject = ["-subj", "/CN=tools", "-addext", `subjectAltName=DNS:${NAME},IP:127.0.0.1`, "-addext", "basicConstraints=CA:FALSE"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key, "-out", cert, ...subject], { stdio: "pipe" });
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) => upstream.server.emit("connection", socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return { port: server.address().port, cert };
}

test("a connection is used again, unless the server has closed it or it has lain idle", async (t) => {
  const upstream = await mock(t);
  const sockets = [];
  upstream.server.on("connection", (socket) => sockets.push(socket));
  const proxy = await listen(t, upstream);
  const answers = [
    (response, message) => json(response, message),
    (response, message) => stream(response).end(event(message)),
    (response, message) => json(response, message, 200, { connection: "close" }),
    (response, message) => (json(response, message), upstream.server.closeIdleConnections()),
  ];
  const long = "é".repeat(300_000);
  for (const answer of [...answers, ...answers]) {
    // Unlike the test's own client, `fetch` keeps its connection, and so stays with one of the proxy's threads.
    const asking = fetch(proxy.url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(rpc(1, "hold", { long })) });
    const held = await upstream.held();
    answer(held.response, held.answer(said(long)));
    assert.equal(held.message.params.long, long);
    assert.ok((await (await asking).text()).includes(long));
  }
  assert.ok(sockets.length < 8, `${sockets.length} connections`);
  upstream.server.keepAliveTimeout = 0;
  await proxy.ask(call(1, "echo"));
  await eventually(() => sockets.every((socket) => socket.destroyed));
});

test("a login in the server's URL is its credential", async (t) => {
  const upstream = await mock(t);
  const proxy = await listen(t, { url: upstream.url.replace("//", "//%61da:secret@") });
  assert.match(textOf(await proxy.ask(call(1, "echo"))), /echo/);
  assert.equal(upstream.seen.at(-1).headers.authorization, LOGIN);
});

test("a server with TLS must have a certificate that the system trusts", async (t) => {
  const upstream = await mock(t);
  const [{ port, cert }, other] = [await withTls(t, upstream), await withTls(t, upstream)];
  const trusting = (file) => listen(t, { url: `https://127.0.0.1:${port}/upstream?a=1` }, [], { env: { SSL_CERT_FILE: file } });
  const doubting = await trusting(other.cert);
  assert.equal((await doubting.ask(rpc(1, "ping"))).status, 502);
  await eventually(() => /certificate/.test(JSON.stringify(doubting.events)));
  assert.deepEqual(upstream.seen, []);
  assert.match(textOf(await (await trusting(cert)).ask(call(1, "echo"))), /echo/);
  assert.deepEqual([upstream.seen[0].url, upstream.seen[0].headers.host], ["/upstream?a=1", `127.0.0.1:${port}`]);
});

test("HTTPS_PROXY gets a tunnel, HTTP_PROXY the request, and neither is asked for loopback", async (t) => {
  const upstream = await mock(t);
  const [{ port, cert }, tunnels] = [await withTls(t, upstream), []];
  const between = await serve(t, (_, response) => response.writeHead(500).end());
  between.server.on("connect", ({ url, headers }, socket) => {
    tunnels.push([url, headers["proxy-authorization"]]);
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  async function through(url, env) {
    const proxy = await listen(t, { url }, [], { env: { ...NO_PROXIES, SSL_CERT_FILE: cert, ...env } });
    assert.match(textOf(await proxy.ask(call(1, "echo"))), /echo/);
    return [upstream.seen.at(-1).url, upstream.seen.at(-1).headers["proxy-authorization"]];
  }
  assert.deepEqual(await through(`https://${NAME}:${port}/mcp`, { HTTPS_PROXY: withLogin(between.origin) }), ["/mcp", undefined]);
  assert.deepEqual(tunnels[0], [`${NAME}:${port}`, LOGIN]);
  const plain = `http://${NAME}:${port}/mcp`;
  assert.deepEqual(await through(plain, { HTTP_PROXY: withLogin(new URL(upstream.url).origin) }), [plain, LOGIN]);
  assert.deepEqual(await through(upstream.url, { HTTP_PROXY: between.origin }), ["/upstream", undefined]);
});
