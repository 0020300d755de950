// A bare stdio server that checks nothing, and shows exactly what reached it.
//
// Flags: its first list waits for the client to answer a question (`asks`), is late (`slow`) or
// fails (`unlisted`); its lists repeat a cursor (`endless`), never come (`mute`) or expire at once
// (`ttl`); it starts a child, and both ignore SIGTERM and the end of input (`stubborn`).
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const flags = new Set(process.argv.slice(2));
const tool = (name, properties = {}, more = {}) => ({
  name,
  inputSchema: { type: "object", properties },
  ...more,
});
const count = { n: { type: "integer", minimum: 1, maximum: 5 } };
const tools = [
  tool("echo", { ...count, tags: { type: "array" }, big: { type: "number" }, text: { type: "string" } }),
  tool("hold", count),
  tool("pay", count),
  tool("reply", { with: { type: "string" } }, { outputSchema: { type: "object", properties: count } }),
  tool("admin"),
];
const seen = [];
const held = [];
let answerList;
let child;

// Should a test fail to end them, they give up by themselves.
const STUBBORN = "process.on('SIGTERM', () => {}); setTimeout(() => process.exit(9), 200000);";
if (flags.has("stubborn")) {
  process.on("SIGTERM", () => {});
  setTimeout(() => process.exit(9), 200000);
  child = spawn(process.execPath, ["-e", STUBBORN], { stdio: "ignore" });
}

const write = (line) => process.stdout.write(line + "\n");
const send = (message) => write(JSON.stringify({ jsonrpc: "2.0", ...message }));
const say = (id, text) => send({ id, result: { content: [{ type: "text", text }] } });

function list(id, params) {
  if (flags.has("mute")) return;
  if (flags.delete("slow")) return setTimeout(list, 100, id, params);
  if (flags.delete("unlisted")) return send({ id, error: { code: -32000, message: "not yet" } });
  if (flags.delete("asks")) {
    answerList = () => list(id, params);
    return send({ id: "question", method: "roots/list" });
  }
  const start = flags.has("endless") ? 0 : Number(params?.cursor ?? 0);
  const nextCursor = start + 2 < tools.length ? String(start + 2) : undefined;
  const ttlMs = flags.has("ttl") ? 0 : undefined;
  send({ id, result: { tools: tools.slice(start, start + 2), nextCursor, ttlMs } });
}

function call(id, { name, arguments: args }, line) {
  if (name === "hold") held.push(id);
  else if (name === "reply") write(args.with.replaceAll("ID", JSON.stringify(id)));
  else say(id, line);
}

const methods = {
  initialize: (id, { protocolVersion }) =>
    send({ id, result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "mock", version: "1" } } }),
  "tools/list": list,
  "tools/call": call,
  "test/seen": (id) => send({ id, result: { lines: seen.splice(0).slice(0, -1) } }),
  "test/pids": (id) => send({ id, result: { pids: [process.pid, child?.pid] } }),
  "test/release": () => held.splice(0).reverse().forEach((id) => say(id, "released")),
  "test/write": (_, { line, times = 1 }) => write(line.replace("PAD", "x".repeat(times))),
  "test/flag": (_, { flag }) => flags.add(flag),
  "test/exit": (_, { status }) => process.exit(status),
  "test/define": (id, { name, properties, announce }) => {
    const at = tools.findIndex((tool) => tool.name === name);
    tools[at < 0 ? tools.length : at] = tool(name, properties);
    if (announce) send({ method: "notifications/tools/list_changed" });
    send({ id, result: {} });
  },
};

// Like Python's text streams, readline ends a line at a lone carriage return.
for await (const line of createInterface({ input: process.stdin })) {
  seen.push(line);
  const { id, method, params } = JSON.parse(line);
  if (id === "question") answerList();
  else methods[method]?.(id, params, line);
}
