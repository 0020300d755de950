// Servers of any supported version. `load` imports a package as some folder has it installed.

import { z } from "zod";

export async function version1(load) {
  const from = (path) => load(`@modelcontextprotocol/sdk/${path}.js`);
  const [{ McpServer }, { Server }, types] = await Promise.all(
    ["server/mcp", "server/index", "types"].map(from),
  );
  return {
    version: 1,
    McpServer,
    Server,
    ProtocolError: types.McpError,
    methods: { list: types.ListToolsRequestSchema, call: types.CallToolRequestSchema },
    signalOf: (context) => context.signal,
  };
}

export async function version2(load) {
  const { McpServer, Server, ProtocolError } = await load("@modelcontextprotocol/server");
  return {
    version: 2,
    McpServer,
    Server,
    ProtocolError,
    methods: { list: "tools/list", call: "tools/call" },
    signalOf: (context) => context.mcpReq.signal,
  };
}

export function highLevel(sdk, name = "test") {
  const server = new sdk.McpServer({ name, version: "1.0.0" }, { capabilities: { tools: {} } });
  // Early versions take only the fields of an object.
  const given = (model) => (server.executeToolHandler ? model : model?.shape);
  const registered = new Map();
  const add = (tool, input, handler, output) => {
    registered.get(tool)?.remove();
    registered.set(
      tool,
      server.registerTool(tool, { inputSchema: given(input), outputSchema: given(output) }, handler),
    );
    return registered.get(tool);
  };
  return { server, add };
}

/** It checks nothing itself, and lists two tools to a page. */
export function lowLevel(sdk, name = "test") {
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
  server.setRequestHandler(sdk.methods.call, ({ params }, context) => {
    if (!tools.has(params.name)) throw new sdk.ProtocolError(-32602, "No such tool.");
    return tools.get(params.name).handler(params.arguments, context);
  });
  const add = (tool, input, handler, output) => {
    const listed = { name: tool, inputSchema: z.toJSONSchema(input, { io: "input" }) };
    if (output) listed.outputSchema = z.toJSONSchema(output);
    tools.set(tool, { listed, handler });
    if (server.transport) server.sendToolListChanged().catch(() => {});
  };
  return { server, add };
}

export function fastMcp({ FastMCP }, name = "test", options = {}) {
  const logger = { debug() {}, error() {}, info() {}, log() {}, warn() {} };
  const server = new FastMCP({ name, version: "1.0.0", logger, ping: { enabled: false }, ...options });
  const add = (tool, parameters, execute, outputSchema) =>
    server.addTool({ name: tool, parameters, execute: async (...given) => execute(...given), outputSchema });
  return { server, add };
}
