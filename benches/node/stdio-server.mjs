// The server of servers.mjs: `stdio-server.mjs KIND bare|guarded SHAPE...`. Each tool does nothing, or
// gives its arguments back under an output schema.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import * as version2 from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { protect } from "../../bindings-node/dist/index.mjs";
import { shapes } from "./timing.mjs";

const [kind, mode] = process.argv.splice(2, 2);
const INFO = { name: "benchmark", version: "1.0.0" };
const handler = () => ({ content: [{ type: "text", text: "ok" }] });
const echo = (args) => ({ content: [{ type: "text", text: JSON.stringify(args) }], structuredContent: args });
// The default rate would soon refuse; this one is still charged for each call.
const finish = (server) => (mode === "guarded" ? protect(server, { policy: { rate: "1000000/s" } }) : server);

/** Leaves out the shapes that zod cannot say. */
function withModels(server) {
  for (const { name, schema } of shapes()) {
    try {
      const inputSchema = z.fromJSONSchema(schema);
      if (kind.endsWith("results")) server.registerTool(name, { inputSchema, outputSchema: inputSchema }, echo);
      else server.registerTool(name, { inputSchema }, handler);
    } catch {
      continue;
    }
  }
  return finish(server);
}

function lowLevel() {
  const server = new Server(INFO, { capabilities: { tools: {} } });
  const tools = shapes().map(({ name, schema }) => ({ name, inputSchema: schema }));
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, handler);
  return finish(server);
}

if (kind.startsWith("SDK 2")) serveStdio(() => withModels(new version2.McpServer(INFO)));
else
  await (kind === "SDK 1" ? withModels(new McpServer(INFO)) : lowLevel()).connect(new StdioServerTransport());
