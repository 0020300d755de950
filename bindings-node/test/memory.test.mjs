// Memory stays flat, also in a loop that never yields to the event loop.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Guard } from "argwall";
import { deferred } from "./support/common.mjs";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");

const inputSchema = {
  type: "object",
  properties: { n: { type: "integer", maximum: 1e9 }, tags: { type: "array" } },
};
const quiet = { info() {}, warn() {}, error() {} };

/** Resident megabytes outside V8's heap, whose reserve comes and goes, plus those alive in it. */
function megabytes() {
  collect();
  const { rss, heapTotal, heapUsed } = process.memoryUsage();
  return (rss - heapTotal + heapUsed) / 2 ** 20;
}

function assertFlat(t, before, most) {
  const growth = megabytes() - before;
  t.diagnostic(`grew by ${growth.toFixed(1)} MiB`);
  assert.ok(growth < most, `grew by ${growth} MiB`);
}

test("over a million checks", (t) => {
  const [guard, json] = [new Guard([{ name: "t", inputSchema }]), Buffer.from('{"n":1}')];
  const checkMany = (count) => {
    let accepted = 0;
    for (let n = 0; n < count; n += 50) {
      accepted +=
        guard.check("t", { n: "x" }).ok + guard.check("t", { tags: "[]" }).ok + guard.checkJson("t", json).ok;
      accepted += guard.check("t", { n }, { id: "u1" }).ok + guard.isValid("t", { n });
      for (let round = 0; round < 45; round++) accepted += guard.isValidJson("t", json);
    }
    assert.equal(accepted, count - count / 50);
  };
  checkMany(50_000);
  const before = megabytes();
  checkMany(1_000_000);
  assertFlat(t, before, 8);
});

test("over 10,000 recompiles", (t) => {
  // Kept, their descriptions alone would come to 80 MiB.
  const description = "x".repeat(8 << 10);
  const compileMany = (count) => {
    for (let n = 0; n < count; n++)
      assert.ok(new Guard([{ name: `t${n}`, description, inputSchema: {} }]).isValid(`t${n}`));
  };
  compileMany(2000);
  const before = megabytes();
  compileMany(10_000);
  assertFlat(t, before, 20);
});

test("a permit that is lost counts as cancelled", async () => {
  const cancelled = deferred();
  const policy = { store: "memory", tools: { t: { idempotency: { key: "key" } } } };
  const guard = new Guard([{ name: "t", inputSchema }], {
    policy,
    logger: { ...quiet, warn: cancelled.resolve },
  });
  const admit = () => guard.admit("t", { key: "k" }, { id: "u1" }).then(({ message }) => message);
  await admit();
  let event;
  while (!(event = await Promise.race([cancelled.promise, setImmediate()]))) collect();
  assert.equal(event.kind, "cancelled");
  assert.match(await admit(), /unknown/);
});
