// The server of tests/cases/adapters, whose README has its contract.
//
//     scenario-server.mjs FOLDER KIND [ZOD]
//
// FOLDER has the SDK installed, and a `load.mjs`. KIND is `sdk`, `server` or `fastmcp`; the first two
// may end in `-low` for a low-level Server. ZOD is the package to take zod from.

import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { protect } from "argwall";
import { fastMcp, highLevel, lowLevel, version1, version2 } from "./servers.mjs";

const [folder, kind, zod = "zod"] = process.argv.slice(2);
const { load } = await import(pathToFileURL(join(folder, "load.mjs")));
const { policy, caller, port, pages } = JSON.parse(readFileSync(process.env.SCENARIO, "utf8"));
const isLow = kind.endsWith("-low");
const { z } = await (isLow ? import("zod") : load(zod));

const reply = (answer) => ({ content: [{ type: "text", text: String(answer) }] });
const error = (answer) => ({ ...reply(answer), isError: true });
const integer = () => z.number().int();
let [runs, hasLate] = [0, false];

function addTools(add) {
  const addLate = () => add("late", z.object({ n: integer() }), () => reply("late"));
  const tools = {
    echo: [
      { text: z.string(), times: integer().min(1).max(3).optional() },
      (args) => reply(args.text.repeat(args.times ?? 1)),
    ],
    pay: [
      { cents: integer(), waitMs: integer().optional() },
      ({ waitMs }) => sleep(waitMs ?? 0, reply(`receipt ${++runs}`)),
    ],
    runs: [{}, () => reply(runs)],
    read_file: [{ path: z.string() }, ({ path }) => reply(path)],
    wipe: [{}, () => reply("wiped")],
    crash: [{}, () => Promise.reject(new Error("hunter2"))],
    decline: [{}, () => error("not today")],
    get_order: [
      { orderId: z.string() },
      ({ orderId }) =>
        orderId === "o1" ? reply('{"cents": 500, "tenant": "north"}') : error("no such order"),
    ],
    refund: [{ orderId: z.string(), cents: integer() }, () => reply("refunded")],
    add_late: [{}, () => ((hasLate = true), addLate(), reply("added"))],
  };
  for (const [name, [fields, handler]] of Object.entries(tools)) add(name, z.object(fields), handler);
  if (hasLate) addLate();
}

const guarded = (server) => (policy ? protect(server, { policy, ...(caller && { caller }) }) : server);

function verify({ authorization }) {
  const token = authorization.slice("Bearer ".length);
  const { scope } = JSON.parse(Buffer.from(token.split(".")[1], "base64url"));
  return { token, clientId: "scenarios", scopes: scope.split(" ").filter(Boolean) };
}

function factory(sdk) {
  return () => {
    const { server, add } = (isLow ? lowLevel : highLevel)(sdk);
    if (!pages) addTools(add);
    else {
      server.setRequestHandler(
        sdk.methods.list,
        ({ params }) => pages.find(({ cursor }) => cursor === (params?.cursor ?? null)).result,
      );
      server.setRequestHandler(sdk.methods.call, ({ params }) => reply(`ran ${params.name}`));
    }
    return guarded(server);
  };
}

function listen(handle) {
  const serve = (request, response) =>
    request.method === "POST" ? handle(request, response) : response.writeHead(405).end();
  createServer(serve).listen(port, "127.0.0.1");
}

async function serveVersion1() {
  const make = factory(await version1(load));
  if (!port)
    return make().connect(
      new (await load("@modelcontextprotocol/sdk/server/stdio.js")).StdioServerTransport(),
    );
  const { StreamableHTTPServerTransport } = await load("@modelcontextprotocol/sdk/server/streamableHttp.js");
  return listen(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await make().connect(transport);
    await transport.handleRequest(Object.assign(request, { auth: verify(request.headers) }), response);
  });
}

async function serveVersion2() {
  const make = factory(await version2(load));
  if (!port) return (await load("@modelcontextprotocol/server/stdio")).serveStdio(make);
  const { fetch } = (await load("@modelcontextprotocol/server")).createMcpHandler(make);
  return listen(async (request, response) => {
    const { method, headers, url } = request;
    const asked = new Request(`http://127.0.0.1:${port}${url}`, {
      method,
      headers,
      body: await text(request),
    });
    const answer = await fetch(asked, { authInfo: verify(headers) });
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    if (answer.body) Readable.fromWeb(answer.body).pipe(response);
    else response.end();
  });
}

async function serveFastMcp() {
  const authenticate = async ({ headers }) => {
    const { token, ...rest } = verify(headers);
    return { accessToken: token, ...rest };
  };
  const { server, add } = fastMcp(await load("fastmcp"), "test", port ? { authenticate } : {});
  addTools(add);
  const httpStream = { host: "127.0.0.1", port, stateless: true };
  await guarded(server).start(
    port ? { transportType: "httpStream", httpStream } : { transportType: "stdio" },
  );
}

await { sdk: serveVersion1, server: serveVersion2, fastmcp: serveFastMcp }[kind.replace("-low", "")]();
