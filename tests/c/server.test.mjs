// Drives the example server, whose path is $THERMOSTAT, with the official MCP client.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const command = process.env.THERMOSTAT;

test("a client lists the tools, is refused, mends its call, and retries", async (t) => {
  const client = new Client({ name: "test", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command, stderr: "ignore" }));
  t.after(() => client.close());
  const call = async (name, args) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    return (isError ? "refused: " : "") + content.map((block) => block.text).join("|");
  };
  const schedule = (room, ...periods) => call("set_schedule", { room, periods });

  const { tools } = await client.listTools();
  assert.match(tools[0].description, /must each end after they start/);
  assert.deepEqual(tools[1].inputSchema.required, ["requestId"]);

  const morning = { from: 6, to: 9, celsius: 20.5 };
  assert.match(await schedule("Study", morning), /^refused: .*Did you mean "study"\?/s);
  assert.match(await schedule("study", { ...morning, to: 5 }), /^refused: .*must each end after/s);
  assert.equal(
    await schedule("study", morning, { from: 17, to: 22, celsius: 19 }),
    "The study is heated for 8 hours, to at most 20.5 degrees.",
  );
  const asText = { room: "kitchen", periods: JSON.stringify([morning]) };
  assert.match(await call("set_schedule", asText), /^The kitchen is heated for 3 hours/);

  assert.equal(await call("boost", { requestId: "a" }), "Boost 1 has started.");
  assert.match(await call("boost", { requestId: "a" }), /^Boost 1 has started\.\|Replayed/);
  assert.equal(await call("boost", { requestId: "b" }), "Boost 2 has started.");
  assert.match(await call("boost", { requestId: "c" }), /^refused: Rate limit reached/);
  await assert.rejects(call("bost", {}), { code: -32602, message: /Did you mean "boost"/ });
  await client.ping();
});

test("bad lines are answered, and the server goes on", () => {
  const lines = [
    "{",
    "",
    `"${"x".repeat(70_000)}"`,
    '{"id":{},"method":"ping"}',
    '{"id":1,"method":"tools\\/call","params":{"name":"boost","arguments":{"a":1,"a":2}}}',
    '{"id":"\\"","method":"other"}',
  ];
  const { stdout, stderr, status } = spawnSync(command, { input: lines.join("\r\n") });
  const replies = stdout.toString().trim().split("\n").map((line) => JSON.parse(line));
  assert.deepEqual(
    replies.map(({ id, error }) => [id, error?.code]),
    [[null, -32700], [null, -32600], [null, -32700], [1, undefined], ['"', -32601]],
  );
  assert.match(replies[3].result.content[0].text, /duplicate key a/);
  assert.match(stderr.toString(), /malformed/);
  assert.equal(status, 0);
});
