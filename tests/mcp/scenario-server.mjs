// The server program of tests/cases/adapters: an official SDK's server, behind the proxy.
// Usage: node scenario-server.mjs ARGWALL [bridge]
// With `bridge`, a client on stdio reaches the server over HTTP.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { Readable, pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Server, WebStandardStreamableHTTPServerTransport, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const [argwall, mode] = process.argv.slice(2);
const { policy, caller, port, pages, jwks, issuer, audience } = JSON.parse(readFileSync(process.env.SCENARIO, "utf8"));

const reply = (text) => ({ content: [{ type: "text", text: String(text) }] });
const error = (text) => ({ ...reply(text), isError: true });
const [string, integer] = [{ type: "string" }, { type: "integer" }];
let runs = 0;
// Each has its required fields, its optional ones, and its handler.
const tools = {
  echo: [{ text: string }, { times: { ...integer, minimum: 1, maximum: 3 } }, ({ text, times = 1 }) => reply(text.repeat(times))],
  pay: [{ cents: integer }, { waitMs: integer }, ({ waitMs = 0 }) => sleep(waitMs, reply(`receipt ${++runs}`))],
  runs: [{}, {}, () => reply(runs)],
  read_file: [{ path: string }, {}, ({ path }) => reply(path)],
  wipe: [{}, {}, () => reply("wiped")],
  crash: [{}, {}, () => error("Error: hunter2\n    at crash (/srv/tools.js:3:9)")],
  decline: [{}, {}, () => error("not today")],
  get_order: [{ orderId: string }, {}, ({ orderId }) => (orderId === "o1" ? reply('{"cents": 500, "tenant": "north"}') : error("no such order"))],
  refund: [{ orderId: string, cents: integer }, {}, () => reply("refunded")],
  add_late: [{}, {}, () => ((tools.late = [{ n: integer }, {}, () => reply("late")]), reply("added"))],
};

function build() {
  const server = new Server({ name: "scenarios", version: "1" }, { capabilities: { tools: {} } });
  const listed = ([name, [required, optional]]) => ({
    name,
    inputSchema: { type: "object", properties: { ...required, ...optional }, required: Object.keys(required) },
  });
  server.setRequestHandler("tools/list", ({ params }) =>
    pages ? pages.find(({ cursor }) => cursor === (params?.cursor ?? null)).result : { tools: Object.entries(tools).map(listed) },
  );
  server.setRequestHandler("tools/call", ({ params: { name, arguments: args = {} } }) =>
    pages ? reply(`ran ${name}`) : tools[name][2](args),
  );
  return server;
}

/** Serves 2026-07-28, and the older revisions with sessions. Gives its URL. */
async function listen(at) {
  const [sessionless, sessions] = [createMcpHandler(build), new Map()];
  async function answer(request) {
    if (request.headers.get("mcp-protocol-version") >= "2026") return sessionless.fetch(request);
    let transport = sessions.get(request.headers.get("mcp-session-id"));
    if (!transport) {
      const onsessioninitialized = (id) => void sessions.set(id, transport);
      transport = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
      await build().connect(transport);
    }
    return transport.handleRequest(request);
  }
  const http = createServer(async (request, response) => {
    const { method, headers, url } = request;
    const body = method === "POST" ? await buffer(request) : undefined;
    const answered = await answer(new Request(`http://${headers.host}${url}`, { method, headers, body }));
    response.writeHead(answered.status, Object.fromEntries(answered.headers)).flushHeaders();
    pipeline(answered.body ? Readable.fromWeb(answered.body) : [], response, () => {});
  });
  await once(http.listen(at, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${http.address().port}/mcp`;
}

async function proxyArguments() {
  if (port) return ["--listen", String(port), "--jwks", jwks, "--issuer", issuer, "--audience", audience, await listen(0)];
  const server = mode === "bridge" ? [await listen(0)] : ["--", process.execPath, import.meta.filename];
  return [...(caller ? ["--caller", JSON.stringify(caller)] : []), ...server];
}

if (policy && argwall) {
  const proxy = spawn(argwall, ["proxy", "--policy", policy, ...(await proxyArguments())], { stdio: "inherit" });
  process.on("SIGTERM", () => proxy.kill());
  process.exit((await once(proxy, "exit"))[0]);
} else if (port) {
  await listen(port);
} else {
  serveStdio(build);
}
