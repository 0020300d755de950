// What a protected server costs under load, each figure beside what it should stay close to.

import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { Guard, protect } from "../../bindings-node/dist/index.mjs";
import { median, printTable, race, ROUNDS } from "./timing.mjs";

const quiet = { info() {}, warn() {}, error() {} };
const OPTIONS = { policy: { rate: "1000000/s" }, logger: quiet };
const columns = { measured: {}, beside: {} };
const note = (row, measured, beside) => ([columns.measured[row], columns.beside[row]] = [measured, beside]);
const ms = (nanoseconds) => `${(nanoseconds / 1e6).toFixed(2)} ms`;

function serverOf(count) {
  const server = new McpServer({ name: "load", version: "1" });
  for (let index = 0; index < count; index++) {
    const inputSchema = z.object({ id: z.string().max(index + 9), limit: z.int().optional() });
    server.registerTool(`tool_${index}`, { inputSchema }, () => ({ content: [] }));
  }
  return server;
}

async function connect(server) {
  const [[near, far], client] = [
    InMemoryTransport.createLinkedPair(),
    new Client({ name: "c", version: "1" }),
  ];
  await Promise.all([server.connect(far), client.connect(near)]);
  const call = (name, args = { id: "a" }) =>
    client.request({ method: "tools/call", params: { name, arguments: args } });
  return { call, close: () => client.close() };
}

async function timed(work) {
  const start = process.hrtime.bigint();
  await work();
  return Number(process.hrtime.bigint() - start);
}

async function firstCalls() {
  const first = async (count) => {
    const { call } = await connect(protect(serverOf(5000), OPTIONS));
    return timed(() => Promise.all(Array.from({ length: count }, () => call("tool_1"))));
  };
  await first(1);
  const [one, hundred] = [await first(1), await first(100)];
  note("100 first calls at once, 5,000 tools", ms(hundred), `${ms(one)} for one`);
}

async function unknownNames() {
  const pass = async (count) => {
    const { call } = await connect(protect(serverOf(count), OPTIONS));
    return async () => {
      for (const name of ["made_up", "tol_12", "tool_99999"]) await call(name).catch(() => {});
    };
  };
  const times = await race({ few: await pass(50), many: await pass(5000) }, 3, 10 * ROUNDS);
  note("a call to an unknown name, 5,000 tools", ms(times.many), `${ms(times.few)} with 50`);
}

async function factory(count) {
  const body = JSON.stringify({
    jsonrpc: "2.0",
    id: 1,
    method: "tools/call",
    params: { name: "tool_1", arguments: { id: "a" } },
  });
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  const pass = (make) => {
    const { fetch } = createMcpHandler(make);
    return async () => {
      const answer = await (
        await fetch(new Request("http://127.0.0.1/mcp", { method: "POST", headers, body }))
      ).text();
      if (!answer.includes('"content":[]')) throw new Error(answer);
    };
  };
  const times = await race(
    { bare: pass(() => serverOf(count)), guarded: pass(() => protect(serverOf(count), OPTIONS)) },
    1,
  );
  note(`a request to an HTTP factory, ${count} tools`, ms(times.guarded), `${ms(times.bare)} bare`);
}

async function policies(folder) {
  const usage = async () => {
    for (let round = 0; round < 3; round++) globalThis.gc(await setImmediate());
    return [process.memoryUsage().rss / 2 ** 20, readdirSync("/dev/fd").length];
  };
  const serveUsers = async (first, end) => {
    for (let user = first; user < end; user++) {
      const policy = {
        store: `sqlite:${join(folder, "state.db")}`,
        tools: { tool_0: { rate: `${user + 1}/h` } },
      };
      const { call, close } = await connect(
        protect(serverOf(1), { policy, sharedAs: "users", logger: quiet }),
      );
      await call("tool_0").then(close);
      if (user % 100 === 0) await usage();
    }
    return usage();
  };
  const [before, after] = [await serveUsers(0, 500), await serveUsers(500, 2500)];
  const shown = ([megabytes, descriptors]) => `${megabytes.toFixed(0)} MiB, ${descriptors} descriptors`;
  note("after 2,500 policies, one for each user", shown(after), `${shown(before)} after 500`);
}

async function storeWaits() {
  const sockets = [];
  const silent = createServer((socket) => sockets.push(socket)).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const policy = { store: `redis://127.0.0.1:${silent.address().port}`, tools: { pay: { rate: "1/s" } } };
  const guard = new Guard([{ name: "pay", inputSchema: {} }], { policy, logger: quiet });
  const read = async () => {
    const times = [];
    while (times.length < 11) times.push(await timed(() => readFile(new URL(import.meta.url))));
    return median(times);
  };
  const idle = await read();
  const calls = Array.from({ length: 64 }, () => guard.admit("pay", {}, { id: "u1" }));
  note("`readFile`, while 64 calls wait for a silent store", ms(await read()), `${ms(idle)} with none`);
  await Promise.all(calls);
  silent.close();
  sockets.forEach((socket) => socket.destroy());
}

const folder = mkdtempSync(join(tmpdir(), "argwall-"));
await policies(folder).finally(() => rmSync(folder, { recursive: true }));
await firstCalls();
await unknownNames();
await factory(50);
await factory(500);
await storeWaits();
printTable("under load", columns);
