// What a call must not cost: a relist, a compile of its own, a thread of libuv's, or memory for good.
// benches/node/load.mjs has the times.

import assert from "node:assert/strict";
import { stat } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { once } from "node:events";
import { counters, Guard, protect } from "argwall";
import { z } from "zod";
import { recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { listen } from "./support/http.mjs";
import { inMemory, KINDS } from "./support/sdks.mjs";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

/** Counts in `lists.count` each time that a server's own list is read from the start. */
function countLists(server, lists) {
  const handlers = (server.server ?? server)._requestHandlers;
  const list = handlers.get("tools/list");
  handlers.set("tools/list", async (request, context) => {
    const page = await list(request, context);
    if (page.tools.length > 0 && request.params?.cursor === undefined) lists.count++;
    return page;
  });
  return server;
}

for (const kind of KINDS) {
  test(`${kind.label}: concurrent first calls, and unknown names, share one reading`, async (t) => {
    const [{ server, add }, lists] = [kind.make(), { count: 0 }];
    add("ping", z.object({}), () => reply("pong"));
    const { call } = await inMemory(t, kind.sdk, protect(countLists(server, lists), { logger: recorder() }));
    await Promise.all(Array.from({ length: 30 }, () => call("ping", {})));
    assert.equal(lists.count, 1);
    for (const name of ["a", "b", "c", "d"]) await assert.rejects(call(name, {}), { code: -32602 });
    // Only a registry shows that no tool has been added unannounced.
    assert.ok(lists.count <= (kind.isHigh ? 1 : 3));
  });

  for (const isInner of kind.isHigh ? [false, true] : [false]) {
    test(`${kind.label}${isInner ? "'s Server" : ""}: a factory does not relist, yet each server checks its own tools`, async (t) => {
      const lists = { count: 0 };
      const connect = await listen(t, kind.sdk, ({ requestInfo }) => {
        const { server, add } = kind.make(t.name);
        const side = requestInfo.headers.get("x-side");
        add("pick", z.object({ side: z.literal(side) }), (args) =>
          args.side === side ? reply(side) : assert.fail(),
        );
        add("crash", z.object({}), () => assert.fail("hunter2"));
        countLists(server, lists);
        protect(isInner ? server.server : server, { logger: recorder() });
        return server;
      });
      const [left, right] = await Promise.all(
        ["left", "right"].map((side) => connect("north", undefined, { "x-side": side })),
      );
      for (let round = 0; round < 8; round++) {
        assert.equal(textOf(await left.call("pick", { side: "left" })), "left");
        assert.equal(textOf(await right.call("pick", { side: "right" })), "right");
      }
      assert.match(textOf(await right.call("pick", { side: "left" })), /^Invalid arguments for pick/);
      assert.match(textOf(await right.call("crash", {})), /^Internal error/);
      // Without a registry, a list is good for a second.
      assert.ok(lists.count <= (kind.isHigh && !isInner ? 1 : 8), `${lists.count} lists`);
    });
  }
}

test("policies that are no longer used are freed, but not their rates and records", async (t) => {
  const kind = KINDS[2];
  const pay = async (user) => {
    const { server, add } = kind.make();
    add(`pay${user}`, z.object({}), () => reply("paid"));
    const policy = { tools: { [`pay${user}`]: { rate: "1/h" } } };
    const { client, call } = await inMemory(
      { after() {} },
      kind.sdk,
      protect(server, { policy, sharedAs: t.name, logger: recorder() }),
    );
    return call(`pay${user}`, {})
      .then(textOf)
      .finally(() => client.close());
  };
  for (let user = 0; user < 200; user++) assert.equal(await pay(user), "paid");
  for (let round = 0; round < 3; round++) collect(await setImmediate());
  const live = counters().filter(({ tool }) => /^pay\d/.test(tool));
  assert.ok(
    live.length <= 70 && !live.some(({ tool }) => tool === "pay0"),
    `${live.length} policies are alive`,
  );
  assert.match(await pay(0), /rate|too many/i);
});

const KEYED = [{ name: "pay", inputSchema: {} }];
const keyedPolicy = (store) => ({ store, tools: { pay: { idempotency: { key: "key" } } } });

test("calls that wait for their store leave libuv's pool free", async () => {
  // A Redis that answers nothing.
  const [sockets, silent] = [[], createServer((socket) => sockets.push(socket))];
  await once(silent.listen(0, "127.0.0.1"), "listening");
  const guard = new Guard(KEYED, {
    policy: keyedPolicy(`redis://127.0.0.1:${silent.address().port}`),
    logger: recorder(),
  });
  let ended = 0;
  const calls = Array.from({ length: 16 }, (_, key) =>
    guard.admit("pay", { key: `${key}` }, { id: "u1" }).finally(() => ended++),
  );
  await stat(".");
  assert.equal(ended, 0);
  silent.close();
  sockets.forEach((socket) => socket.destroy());
  assert.deepEqual(new Set((await Promise.all(calls)).map(({ kind }) => kind)), new Set(["unavailable"]));
});

test("a worker can be ended while its calls wait for their store", async (t) => {
  const workerData = [KEYED, keyedPolicy(`sqlite:${join(temporaryFolder(t), "state.db")}`)];
  const program = `
    const { parentPort, workerData: [tools, policy] } = require("node:worker_threads");
    const guard = new (require("argwall").Guard)(tools, { policy, logger: { info() {}, warn() {}, error() {} } });
    for (let key = 0; key < 200; key++) guard.admit("pay", { key: String(key) }, { id: "u1" });
    parentPort.postMessage("started");`;
  const worker = new Worker(program, { eval: true, workerData });
  await once(worker, "message");
  await worker.terminate();
  const guard = new Guard(KEYED, { policy: workerData[1], logger: recorder() });
  assert.equal((await guard.admit("pay", { key: "other" }, { id: "u2" })).ok, true);
});
