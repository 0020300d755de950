// A mock server over HTTP that checks nothing and remembers every request, the proxy before it, and a raw client.
/* oxlint-disable no-await-in-loop -- polling */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createPublicKey, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const MODERN = "2026-07-28";
export const META = { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} };
export const TRACE = "Error: hunter2\n    at run (/srv/a.js:3:9)";
export const KEYED = "tools.hold.idempotency = { key = 'key' }\ntools.echo.idempotency = { key = 'key' }";

export const rpc = (id, method, params) => ({ jsonrpc: "2.0", id, method, params });
export const call = (id, name, args = {}, more = {}) => rpc(id, "tools/call", { name, arguments: args, ...more });
export const said = (text) => ({ content: [{ type: "text", text }] });
export const textOf = (message) => message.result?.content?.[0].text ?? assert.fail(JSON.stringify(message));

export async function eventually(holds) {
  for (const start = Date.now(); !(await holds()); await sleep(10)) assert.ok(Date.now() - start < 60_000, `timed out: ${holds}`);
}

export function folder(t) {
  const path = mkdtempSync(join(tmpdir(), "argwall-"));
  t.after(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

export async function serve(t, handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

export const event = (message, id) => `${id ? `id: ${id}\n` : ""}data: ${message ? JSON.stringify(message) : ""}\n\n`;
export const stream = (response) => (response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders(), response);
export const json = (response, message, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(message));

const n = { type: "integer", minimum: 1, maximum: 5 };
const tool = (name, properties, more) => ({ name, inputSchema: { type: "object", properties }, ...more });
const where = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
const TOOLS = [
  tool("echo", { n, text: { type: "string" } }),
  tool("hold", { n }, { outputSchema: { type: "object", properties: { n } } }),
  tool("route", { n: { ...n, "x-mcp-header": "N" }, path: { type: "string", "x-mcp-header": "Path" }, where }),
  tool("admin", {}),
];

/** The test answers a GET, or a call to `hold`, itself: see `held`. `intercept` may answer anything first. */
export async function mock(t, { hasSessions = false, intercept = () => false } = {}) {
  const [seen, waiting, sessions] = [[], [], new Set()];
  const { server, origin } = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    const body = await readAll(request);
    const message = body ? JSON.parse(body) : {};
    const asked = { method, url, headers, body, message, response };
    asked.answer = (result) => ({ jsonrpc: "2.0", id: message.id, result });
    asked.closed = once(response, "close");
    seen.push(asked);
    if (intercept(asked)) return;
    if (message.method === "initialize") {
      const id = randomUUID();
      const result = { protocolVersion: message.params.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "mock", version: "1" } };
      json(response, asked.answer(result), 200, hasSessions && sessions.add(id) ? { "mcp-session-id": id } : {});
    } else if (hasSessions && !sessions.has(headers["mcp-session-id"])) {
      json(response, { jsonrpc: "2.0", id: null, error: { code: -32001, message: "no session" } }, headers["mcp-session-id"] ? 404 : 400);
    } else if (method === "DELETE") response.writeHead(sessions.delete(headers["mcp-session-id"]) ? 200 : 405).end();
    else if (method === "GET" || message.params?.name === "hold" || message.method === "hold") waiting.push(asked);
    else if (message.id === undefined || !message.method) response.writeHead(202).end();
    else json(response, asked.answer(message.method === "tools/list" ? { tools: TOOLS } : said(body)));
  });
  return {
    server,
    sessions,
    seen,
    url: `${origin}/upstream`,
    calls: () => seen.filter(({ body }) => /call/i.test(body)),
    held: async () => (await eventually(() => waiting.length), waiting.shift()),
  };
}

/** Starts `argwall proxy`. `events` is what it has logged. */
export function launch(t, options, { policy, env = {} } = {}) {
  const file = join(folder(t), "argwall.toml");
  const writePolicy = (text) => writeFileSync(file, text);
  if (policy !== undefined) writePolicy(policy);
  const all = ["proxy", ...(policy === undefined ? [] : ["--policy", file]), ...options];
  const child = spawn(process.env.ARGWALL, all, { env: { ...process.env, ARGWALL_STORE: "", ...env } });
  const [events, exited] = [[], once(child, "close")];
  createInterface(child.stderr).on("line", (line) => events.push(line.startsWith("{") ? JSON.parse(line) : { detail: line }));
  t.after(() => (child.kill("SIGKILL"), exited));
  return { child, events, exited, writePolicy };
}

/** Reads the messages of a response one at a time; `undefined` after the last. */
function reader(response) {
  const isStream = response.headers["content-type"] === "text/event-stream";
  const lines = createInterface(response)[Symbol.asyncIterator]();
  response.on("error", () => {});
  return async function next() {
    const { value } = await lines.next();
    if (value === undefined || !isStream) return value && JSON.parse(value);
    return /^data: ./.test(value) ? JSON.parse(value.slice(6)) : next();
  };
}

export function client(url, common = {}) {
  /** Gives the response as soon as its head has come. `leave` closes the connection. */
  function open(message, { method = "POST", headers, path } = {}) {
    const all = { "content-type": "application/json", accept: "application/json, text/event-stream", ...common, ...headers };
    const sent = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
    const request = httpRequest(url, { method, headers: sent, agent: false, ...(path && { path }) });
    request.end(message === undefined || typeof message === "string" || Buffer.isBuffer(message) ? message : JSON.stringify(message));
    const head = once(request, "response").then(([response]) => ({ status: response.statusCode, headers: response.headers, next: reader(response) }));
    head.catch(() => {});
    return Object.assign(head, { leave: () => request.destroy() });
  }
  async function ask(message, options) {
    const { status, headers, next } = await open(message, options);
    return { status, headers, ...(await next()) };
  }
  const withHeaders = (headers) => client(url, { ...common, ...headers });
  return {
    open,
    ask,
    with: withHeaders,
    get: (headers) => open(undefined, { method: "GET", headers }),
    async session(protocolVersion = "2025-11-25", capabilities = {}) {
      const id = (await ask(rpc(0, "initialize", { protocolVersion, capabilities }))).headers["mcp-session-id"];
      return { id, ...withHeaders({ "mcp-session-id": id, "mcp-protocol-version": protocolVersion }) };
    },
    /** Asks in 2026-07-28, with the headers that it calls for. */
    modern({ method, params, ...rest }, headers) {
      const required = { "mcp-protocol-version": MODERN, "mcp-method": method, "mcp-name": params.name };
      return open({ ...rest, method, params: { _meta: META, ...params } }, { headers: { ...required, ...headers } });
    },
  };
}

/** The proxy on a free port, with a client of it. */
export async function listen(t, upstream, options = [], more = {}) {
  const proxy = launch(t, ["--listen", "0", ...options, upstream.url], more);
  const find = () => proxy.events.find(({ kind, detail }) => kind === "listening" && detail.endsWith("/mcp"));
  await eventually(() => find() || proxy.child.exitCode !== null);
  const url = find()?.detail ?? assert.fail(JSON.stringify(proxy.events));
  return { ...proxy, ...client(url), url, port: Number(new URL(url).port) };
}

/** Sends bytes as they are, and gives all that comes back before the proxy closes the connection. */
export async function raw(port, bytes) {
  const [socket, chunks] = [connect(port, "127.0.0.1"), []];
  socket.on("data", (chunk) => chunks.push(chunk)).on("error", () => {}).write(bytes);
  await new Promise((resolve) => socket.on("close", resolve));
  return Buffer.concat(chunks).toString();
}

export const [ISSUER, AUDIENCE] = ["https://issuer.example", "https://tools.example/mcp"];
export const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** A new key, its public half as `jwk`, and a maker of tokens. */
export function signer(alg = "ES256", kid = randomUUID()) {
  const [kind, digest, options] = {
    ES256: [["ec", { namedCurve: "P-256" }], "sha256", { dsaEncoding: "ieee-p1363" }],
    ES384: [["ec", { namedCurve: "P-384" }], "sha384", { dsaEncoding: "ieee-p1363" }],
    RS256: [["rsa", { modulusLength: 2048 }], "sha256"],
    PS512: [["rsa", { modulusLength: 2048 }], "sha512", { padding: 6, saltLength: 64 }],
    EdDSA: [["ed25519"], null],
  }[alg];
  // As text: Node 20 can deadlock when it exports a generated key object as a JWK.
  const encodings = { publicKeyEncoding: { type: "spki", format: "pem" }, privateKeyEncoding: { type: "pkcs8", format: "pem" } };
  const { publicKey, privateKey } = generateKeyPairSync(kind[0], { ...kind[1], ...encodings });
  function token(claims) {
    const payload = { iss: ISSUER, aud: AUDIENCE, sub: "ada", exp: Math.floor(Date.now() / 1000) + 600, jti: randomUUID(), ...claims };
    const signed = `${encoded({ alg, kid, typ: "at+jwt" })}.${encoded(payload)}`;
    return `${signed}.${sign(digest, Buffer.from(signed), { key: privateKey, ...options }).toString("base64url")}`;
  }
  return { jwk: { ...createPublicKey(publicKey).export({ format: "jwk" }), kid }, token, bearer: (claims) => ({ authorization: `Bearer ${token(claims)}` }) };
}

/** The options that have the proxy accept the tokens of `signers`. */
export function trusting(t, ...signers) {
  const file = join(folder(t), "jwks.json");
  writeFileSync(file, JSON.stringify({ keys: signers.map(({ jwk }) => jwk) }));
  return ["--jwks", file, "--issuer", ISSUER, "--audience", AUDIENCE];
}
