// Serves a factory of servers over Streamable HTTP, on loopback.

import { once } from "node:events";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { session } from "./sdks.mjs";

export const TOKENS = {
  north: { scopes: ["admin"], extra: { sub: "u1", tenant: "north" } },
  south: { scopes: [], extra: { sub: "u2", tenant: "south" } },
  app: { scopes: [], extra: { tenant: "north", id: "claimed", session: "claimed" } },
};

/** Version 1 with a new server for each request or, given `sessions`, for each session. */
function version1Handler(make, sessions) {
  return async (request, options) => {
    let transport = sessions?.get(request.headers.get("mcp-session-id"));
    if (!transport) {
      transport = new WebStandardStreamableHTTPServerTransport({
        sessionIdGenerator: sessions && (() => `session-${sessions.size}`),
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await make({ requestInfo: request, ...options }).connect(transport);
    }
    return transport.handleRequest(request, options);
  };
}

/** Serves on loopback, and gives a function that connects a client with one of `TOKENS`. */
export async function listen(t, sdk, make, sessions) {
  const handle =
    sdk.version === 1 ? version1Handler(make, sessions) : (sdk.handler ?? createMcpHandler)(make).fetch;
  const http = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    if (method !== "POST") return void outgoing.writeHead(405).end();
    const token = headers.authorization?.slice("Bearer ".length);
    const authInfo = token && { token, clientId: "app", ...TOKENS[token] };
    const response = await handle(new Request(url, { method, headers, body: await text(incoming) }), {
      authInfo,
    });
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    if (response.body) Readable.fromWeb(response.body).pipe(outgoing);
    else outgoing.end();
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${http.address().port}/mcp`);
  return (token, client, headers = {}) => {
    const requestInit = { headers: token ? { authorization: `Bearer ${token}`, ...headers } : headers };
    return session(t, sdk, new sdk.Http(url, { requestInit }), client);
  };
}
