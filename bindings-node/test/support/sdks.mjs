// The four kinds of server behind one interface, each with its SDK's real client.

import * as client2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { CallToolRequestSchema, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";
import * as server2 from "@modelcontextprotocol/server";
import { z } from "zod";

const CLIENT = { name: "model", version: "1.0.0" };

const version1 = {
  version: 1,
  McpServer,
  Server,
  ProtocolError: McpError,
  InMemoryTransport,
  Stdio: StdioClientTransport,
  Http: StreamableHTTPClientTransport,
  methods: { list: ListToolsRequestSchema, call: CallToolRequestSchema },
  client: () => new Client(CLIENT),
  call: (client, name, args, options) => client.callTool({ name, arguments: args }, undefined, options),
  signalOf: (context) => context.signal,
};

const version2 = {
  version: 2,
  McpServer: server2.McpServer,
  Server: server2.Server,
  ProtocolError: server2.ProtocolError,
  InMemoryTransport: server2.InMemoryTransport,
  Stdio: Stdio2,
  Http: client2.StreamableHTTPClientTransport,
  methods: { list: "tools/list", call: "tools/call" },
  client: (revision, capabilities) => {
    const mode = revision === "2026-07-28" ? { pin: revision } : "legacy";
    return new client2.Client(CLIENT, { versionNegotiation: { mode }, capabilities });
  },
  call: (client, name, args, options) => client.callTool({ name, arguments: args }, options),
  signalOf: (context) => context.mcpReq.signal,
};

function highLevel(sdk, name) {
  const server = new sdk.McpServer({ name, version: "1.0.0" }, { capabilities: { tools: {} } });
  const registered = new Map();
  const add = (tool, inputSchema, handler, outputSchema) => {
    registered.get(tool)?.remove();
    registered.set(tool, server.registerTool(tool, { inputSchema, outputSchema }, handler));
  };
  return { server, add };
}

/** It checks nothing itself, and lists two tools to a page. */
function lowLevel(sdk, name) {
  const server = new sdk.Server(
    { name, version: "1.0.0" },
    { capabilities: { tools: { listChanged: true } } },
  );
  const tools = new Map();
  server.setRequestHandler(sdk.methods.list, ({ params }) => {
    const start = Number(params?.cursor ?? 0);
    const page = [...tools.values()].slice(start, start + 2).map(({ listed }) => listed);
    return start + 2 < tools.size ? { tools: page, nextCursor: String(start + 2) } : { tools: page };
  });
  server.setRequestHandler(sdk.methods.call, ({ params }, context) =>
    tools.get(params.name).handler(params.arguments, context),
  );
  const add = (tool, input, handler, output) => {
    const listed = { name: tool, inputSchema: z.toJSONSchema(input, { io: "input" }) };
    if (output) listed.outputSchema = z.toJSONSchema(output);
    tools.set(tool, { listed, handler });
    if (server.transport) void server.sendToolListChanged();
  };
  return { server, add };
}

export const SDKS = [version1, version2];

export const KINDS = SDKS.flatMap((sdk) => [
  {
    label: `SDK ${sdk.version}, McpServer`,
    sdk,
    isHigh: true,
    make: (name = "test") => highLevel(sdk, name),
  },
  { label: `SDK ${sdk.version}, Server`, sdk, isHigh: false, make: (name = "test") => lowLevel(sdk, name) },
]);

/** Connects `client`, and gives functions that call a tool and list all the pages of tools. */
export async function session(t, sdk, transport, client = sdk.client()) {
  await client.connect(transport);
  t.after(() => client.close());
  const list = async (cursor) => {
    const { tools, nextCursor } = await client.listTools(cursor === undefined ? undefined : { cursor });
    return nextCursor === undefined ? tools : [...tools, ...(await list(nextCursor))];
  };
  return { client, list, call: (name, args, options) => sdk.call(client, name, args, options) };
}

export async function inMemory(t, sdk, server) {
  const [near, far] = sdk.InMemoryTransport.createLinkedPair();
  await server.connect(far);
  return session(t, sdk, near);
}
