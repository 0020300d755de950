// Starts the proxy as a desktop client would, in front of the official filesystem server.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { ROOT } from "./examples.mjs";

export const SERVER = join(ROOT, "tests/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");

export async function checkProxy({ folder, path }, env, command, ...args) {
  writeFileSync(path("note.txt"), "hello");
  writeFileSync(path("proxy.toml"), '[tools.read_text_file]\nrate = "1/min"\n');
  args.push("proxy", "--policy", path("proxy.toml"), "--", "node", SERVER, folder);
  const client = new Client({ name: "model", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command, args, env, cwd: folder, stderr: "ignore" }));
  const read = async (sent) => (await client.callTool({ name: "read_text_file", arguments: sent })).content[0].text;
  try {
    assert.match(await read({ paht: path("note.txt") }), /unknown field\. Did you mean "path"\?/);
    assert.equal(await read({ path: path("note.txt") }), "hello");
    assert.match(await read({ path: path("note.txt") }), /rate limit/i);
  } finally {
    await client.close();
  }
}
