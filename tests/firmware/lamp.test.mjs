// Drives examples/firmware under QEMU with the official clients. $LAMP is its ELF file.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as FirstClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as FirstTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const command = fileURLToPath(new URL("../../examples/firmware/serve", import.meta.url));
const identity = { name: "test", version: "1" };
const stateless = { versionNegotiation: { mode: { pin: "2026-07-28" } } };
const clients = {
  "sdk 1": [() => new FirstClient(identity), FirstTransport],
  "client 2": [() => new Client(identity), StdioClientTransport],
  "client 2, on 2026-07-28": [() => new Client(identity, stateless), StdioClientTransport],
};

for (const [name, [makeClient, Transport]] of Object.entries(clients)) {
  test(name, async (context) => {
    const client = makeClient();
    context.after(() => client.close());
    await client.connect(new Transport({ command, args: [process.env.LAMP], stderr: "ignore" }));
    const call = (tool, values) => client.callTool({ name: tool, arguments: values });
    const refuses = async (tool, values, words) => {
      const { isError, content } = await call(tool, values);
      assert.equal(isError, true);
      assert.match(content[0].text, words);
    };

    const { tools } = await client.listTools();
    assert.equal(tools.length, 5);
    assert.deepEqual(tools.at(-1).inputSchema.required, ["confirm"]);

    const light = await call("set_light", { brightness: 40, color: "#ff8800" });
    assert.equal(light.content[0].text, "The lamp is at 40%.");
    await call("rename", { name: 'Café "lamp"' });
    await call("set_timers", { timers: [{ start: 360, end: 480 }] });
    await refuses("set_light", { brightness: 40, efect: "blink" }, /Did you mean "effect"/);
    await refuses("rename", { name: "é".repeat(18) }, /at most 32 bytes.*received 36 bytes/);
    await refuses("rename", { name: "x".repeat(2000) }, /the limit is 512 bytes/);
    await assert.rejects(call("set_lights", {}), /Did you mean "set_light"/);
    assert.deepEqual((await call("get_status")).structuredContent, {
      name: 'Café "lamp"',
      brightness: 40,
      color: "#ff8800",
      steady: true,
      timers: [{ start: 360, end: 480 }],
    });

    await call("set_light", { brightness: 1, effect: "blink" });
    await refuses("set_timers", { timers: [] }, /while the lamp blinks/);
    await refuses("factory_reset", {}, /confirm: required/);
    assert.ok(!(await call("factory_reset", { confirm: true })).isError);
    await refuses("factory_reset", { confirm: true }, /Rate limit/);
  });
}
