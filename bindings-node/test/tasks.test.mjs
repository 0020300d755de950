// Calls that are answered with a task.

import assert from "node:assert/strict";
import { test } from "node:test";
import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/index.js";
import { CallToolResultSchema, CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { protect } from "argwall";
import { z } from "zod";
import { deferred, recorder, reply, textOf } from "./support/common.mjs";
import { inMemory, SDKS } from "./support/sdks.mjs";

const TRACE = "Error: hunter2\n    at pay (/srv/pay.js:3:9)";
const policy = {
  store: "memory",
  tools: { pay: { idempotency: { key: "key" }, rules: [{ check: "args.to != 'eve'", message: "not eve" }] } },
};

/** `pay` runs as a task if the client asks, and ends with what `work` gives. */
async function start(t, work) {
  const [sdk, taskStore, seen] = [SDKS[0], new InMemoryTaskStore(), []];
  t.after(() => taskStore.cleanup());
  const capabilities = { tasks: { requests: { tools: { call: {} } } } };
  const server = new sdk.McpServer({ name: "t", version: "1" }, { capabilities, taskStore });
  const config = {
    inputSchema: { to: z.string().trim() },
    outputSchema: { id: z.int() },
    execution: { taskSupport: "optional" },
  };
  server.experimental.tasks.registerToolTask("pay", config, {
    async createTask(args, context) {
      seen.push(args);
      const [result, task] = [work(), await context.taskStore.createTask({ pollInterval: 1 })];
      await context.taskStore.storeTaskResult(task.taskId, result.isError ? "failed" : "completed", result);
      return { task };
    },
  });
  const { client } = await inMemory(t, sdk, protect(server, { policy, logger: recorder() }));
  const plain = (args) =>
    client.request({ method: "tools/call", params: { name: "pay", arguments: args } }, CallToolResultSchema);
  const asTask = async (args) => {
    const { task } = await client.request(
      { method: "tools/call", params: { name: "pay", arguments: args, task: {} } },
      CreateTaskResultSchema,
    );
    assert.match((await client.experimental.tasks.getTask(task.taskId)).status, /completed|failed/);
    return client.experimental.tasks.getTaskResult(task.taskId, CallToolResultSchema);
  };
  return { plain, asTask, seen };
}

const paid = () => ({ ...reply("paid"), structuredContent: { id: 1 } });

test("a refused task call is an error that its client can read", async (t) => {
  const { plain, asTask, seen } = await start(t, paid);
  await assert.rejects(asTask({ to: 7, key: "a" }), { code: -32602, message: /to: must be a string/ });
  await assert.rejects(asTask({ to: " eve ", key: "b" }), { code: -32602, message: /not eve/ });
  assert.match(textOf(await plain({ to: " eve ", key: "c" })), /not eve/);
  assert.equal(textOf(await asTask({ to: " ada ", key: "b" })), "paid");
  assert.deepEqual(seen, [{ to: "ada" }]);
});

test("a replay has the form that the retry asks for", async (t) => {
  const { plain, asTask, seen } = await start(t, paid);
  for (const [key, first, retry] of [
    ["a", plain, asTask],
    ["b", asTask, plain],
    ["c", asTask, asTask],
  ]) {
    assert.equal(textOf(await first({ to: "ada", key })), "paid");
    assert.match(textOf(await retry({ to: "ada", key })), /^paid/);
  }
  assert.equal(seen.length, 3);
});

test("a task's result is checked, and its exception masked", async (t) => {
  const run = async (work) => (await start(t, work)).asTask({ to: "ada", key: "k" }).then(textOf, String);
  assert.match(
    await run(() => ({ ...reply("paid"), structuredContent: { id: "one" } })),
    /did run[^]*id: must be an integer/,
  );
  assert.match(await run(() => ({ ...reply(TRACE), isError: true })), /^Internal error \(reference/);
  assert.match(await run(() => assert.fail("hunter2")), /Internal error \(reference/);
  assert.equal(await run(() => ({ ...reply("No."), isError: true })), "No.");
});

test("a handler that middleware runs in the background is still guarded", async (t) => {
  const sdk = SDKS[1];
  const run = async (to, handler) => {
    const [server, answered, stored] = [
      new sdk.McpServer({ name: "t", version: "1" }),
      deferred(),
      deferred(),
    ];
    server.registerTool("pay", { inputSchema: z.object({ to: z.string().trim() }) }, handler);
    server.server.use("tools/call", async (request, context, next) => {
      stored.resolve(answered.promise.then(() => next(request, context)));
      return { resultType: "task", taskId: "1", content: [] };
    });
    const { call } = await inMemory(t, sdk, protect(server, { policy, logger: recorder() }));
    await call("pay", { to, key: "k" }).catch(() => {});
    answered.resolve();
    return textOf(await stored.promise);
  };
  assert.equal(await run(" ada", ({ to }) => reply(to)), "ada");
  assert.match(await run(" eve", ({ to }) => reply(to)), /not eve/);
  assert.match(await run("ada", () => assert.fail("hunter2")), /^Internal error \(reference/);
});

test("servers that share the handlers of a task are each guarded", async (t) => {
  const [sdk, taskStore] = [SDKS[0], new InMemoryTaskStore()];
  t.after(() => taskStore.cleanup());
  const handlers = { createTask: () => assert.fail("hunter2") };
  for (let count = 0; count < 2; count++) {
    const server = new sdk.McpServer({ name: "t", version: "1" }, { taskStore });
    const config = { inputSchema: { to: z.string().trim() }, execution: { taskSupport: "optional" } };
    server.experimental.tasks.registerToolTask("pay", config, handlers);
    const { call } = await inMemory(t, sdk, protect(server, { policy, logger: recorder() }));
    assert.match(textOf(await call("pay", { to: " eve", key: "a" })), /not eve/);
    assert.match(textOf(await call("pay", { to: "ada", key: "b" })), /^Internal error/);
  }
});
