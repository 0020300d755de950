// An unguarded server on the SDK's low-level API, which validates nothing. Each tool mishandles a
// bad `n` in its own way. It serves stdio; with `modern`, in 2026-07-28 alone; and with `http`, a
// loopback port, which it prints, until its input ends.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { Server, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const text = (text, isError) => ({ content: [{ type: "text", text }], isError });
const n = { type: "integer", minimum: 1, maximum: 5 };
const word = { type: "string", maxLength: 8 };

const whenBad = {
  accepts: () => text("done"),
  crashes: (args) => (args.n === undefined ? process.exit(3) : text("bad n", true)),
  throws: () => {
    throw new Error("bad n");
  },
  traces: () => text(new Error("bad n").stack, true),
  refuses: () => text("n must be from 1 to 5", true),
  wipes: () => text("wiped"),
};

function build() {
  const server = new Server({ name: "careless", version: "1.0" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => ({
    tools: Object.keys(whenBad).map((name) => ({
      name,
      inputSchema: { type: "object", properties: { n, word }, required: ["n"] },
      annotations: { readOnlyHint: name !== "wipes" },
    })),
  }));
  server.setRequestHandler("tools/call", ({ params: { name, arguments: args = {} } }) => {
    const isGood = Object.keys(args).length === 1 && [1, 2, 3, 4, 5].includes(args.n);
    return isGood ? text("good") : whenBad[name](args);
  });
  return server;
}

if (process.argv[2] === "http") {
  const handler = createMcpHandler(build);
  const http = createServer(async (request, reply) => {
    const { method, headers } = request;
    if (headers.authorization !== "Bearer sesame" || headers["x-team"] !== "blue") {
      return reply.writeHead(401).end();
    }
    if (headers["mcp-name"] === "wipes") return reply.writeHead(413).end();
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const url = `http://${headers.host}${request.url}`;
    const response = await handler.fetch(new Request(url, { method, headers, body, duplex: "half" }));
    reply.writeHead(response.status, Object.fromEntries(response.headers));
    for await (const chunk of response.body ?? []) reply.write(chunk);
    reply.end();
  });
  http.listen(0, "127.0.0.1", () => console.log(http.address().port));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  serveStdio(build, process.argv[2] === "modern" ? { legacy: "reject" } : {});
}
