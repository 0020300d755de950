// A round trip through an SDK's client and `McpServer` in memory, with and without `protect`.

import * as client2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as server2 from "@modelcontextprotocol/server";
import { z } from "zod";
import { protect } from "../../bindings-node/dist/index.mjs";
import { lines, printTable, race, read, ROUNDS } from "./timing.mjs";

const SDKS = {
  "SDK 1": { Client, McpServer, InMemoryTransport },
  "SDK 2": {
    Client: client2.Client,
    McpServer: server2.McpServer,
    InMemoryTransport: server2.InMemoryTransport,
  },
};
const INFO = { name: "benchmark", version: "1.0.0" };
const CALLS_IN_A_PASS = 100;
const tools = JSON.parse(read("workloads/tools.json")).tools.filter(({ name }) => name !== "invalid");

async function connect(sdk, isGuarded) {
  const [server, client] = [new sdk.McpServer(INFO), new sdk.Client(INFO)];
  for (const { name, inputSchema } of tools) {
    server.registerTool(name, { inputSchema: z.fromJSONSchema(inputSchema) }, () => ({
      content: [{ type: "text", text: "ok" }],
    }));
  }
  // The default rate would soon refuse; this one is still charged for each call.
  if (isGuarded) protect(server, { policy: { rate: "1000000/s" } });
  const [near, far] = sdk.InMemoryTransport.createLinkedPair();
  await Promise.all([server.connect(far), client.connect(near)]);
  return client;
}

const columns = Object.fromEntries(tools.map(({ name }) => [name, {}]));
for (const [label, sdk] of Object.entries(SDKS)) {
  const [plain, guarded] = [await connect(sdk, false), await connect(sdk, true)];
  for (const { name } of tools) {
    const inputs = lines(`workloads/${name}.jsonl`)
      .slice(0, CALLS_IN_A_PASS)
      .map((line) => JSON.parse(line));
    const pass = (client) => async () => {
      for (const input of inputs) {
        const result = await client.callTool({ name, arguments: input });
        if (result.isError) throw new Error(result.content[0].text);
      }
    };
    const times = await race({ plain: pass(plain), guarded: pass(guarded) }, inputs.length, 5 * ROUNDS);
    columns[name][`${label}, unguarded`] = times.plain;
    columns[name][`${label}, guarded`] = times.guarded;
    columns[name][`${label}, slower by`] = `${(100 * (times.guarded / times.plain - 1)).toFixed(0)}%`;
  }
}
printTable("ns, a round trip in memory", columns);
