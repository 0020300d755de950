// Each kind of server behind one interface, from a folder that has some version of each SDK installed.

import * as client2 from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { z } from "zod";
import { load as loadNewest } from "../versions/newest/load.mjs";
import { load as loadOldest } from "../versions/oldest/load.mjs";
import { fastMcp, highLevel, lowLevel, version1, version2 } from "./servers.mjs";

const CLIENT = { name: "model", version: "1.0.0" };

const CLIENTS = {
  1: {
    Stdio: StdioClientTransport,
    Http: StreamableHTTPClientTransport,
    client: (_, capabilities = {}) => new Client(CLIENT, { capabilities }),
    call: (client, name, args, options) => client.callTool({ name, arguments: args }, undefined, options),
  },
  2: {
    Stdio: Stdio2,
    Http: client2.StreamableHTTPClientTransport,
    client: (revision, capabilities) => {
      const mode = revision === "2026-07-28" ? { pin: revision } : "legacy";
      return new client2.Client(CLIENT, { versionNegotiation: { mode }, capabilities });
    },
    call: (client, name, args, options) => client.callTool({ name, arguments: args }, options),
  },
};

const withClient = (sdk) => ({ ...sdk, ...CLIENTS[sdk.version] });
const loadHere = (specifier) => import(specifier);
const [z3, z4Oldest] = [(await loadHere("zod/v3")).z, (await loadOldest("zod4")).z];

/** The newest of each. */
export const SDKS = [withClient(await version1(loadHere)), withClient(await version2(loadHere))];
const OLDEST = [withClient(await version1(loadOldest)), withClient(await version2(loadOldest))];

const high = (label, sdk, zod) => ({
  label,
  sdk,
  z: zod,
  isHigh: true,
  make: (name) => highLevel(sdk, name),
});
const low = (label, sdk) => ({ label, sdk, z, isHigh: false, make: (name) => lowLevel(sdk, name) });

export const KINDS = SDKS.flatMap((sdk) => [
  high(`SDK ${sdk.version}, McpServer`, sdk, z),
  low(`SDK ${sdk.version}, Server`, sdk),
]);

export const OLDEST_KINDS = [
  high("SDK 1.17, McpServer", OLDEST[0], (await loadOldest("zod")).z),
  low("SDK 1.17, Server", OLDEST[0]),
  high("SDK 2.0, McpServer", OLDEST[1], z4Oldest),
  low("SDK 2.0, Server", OLDEST[1]),
];

/** An `McpServer` of which `protect` is given only the `server` member. */
const inner = (kind) => ({
  ...kind,
  label: `${kind.label}'s Server`,
  make(name) {
    const made = kind.make(name);
    return { ...made, server: made.server.server };
  },
});

export const fastmcp = await loadNewest("fastmcp");
export const FASTMCP = {
  label: "fastmcp",
  sdk: SDKS[0],
  z,
  isHigh: true,
  make: (name) => fastMcp(fastmcp, name),
};

/** Every kind that runs a model before its handler. */
export const MODEL_KINDS = [
  KINDS[0],
  high("SDK 1 with zod 3, McpServer", SDKS[0], z3),
  KINDS[2],
  OLDEST_KINDS[0],
  OLDEST_KINDS[2],
  inner(KINDS[0]),
  inner(KINDS[2]),
  inner(OLDEST_KINDS[0]),
  FASTMCP,
];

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

export async function inMemory(t, sdk, server, client = undefined) {
  const [near, far] = InMemoryTransport.createLinkedPair();
  // A FastMCP's `connect` waits for the client.
  const [connected] = await Promise.all([session(t, sdk, near, client), server.connect(far)]);
  return connected;
}
