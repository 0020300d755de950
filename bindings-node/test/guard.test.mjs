// `Guard` and `Schema`, and how JavaScript's values reach them.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import * as argwall from "argwall";
import { compile, native } from "../dist/native.js";
import { recorder, reply, textOf } from "./support/common.mjs";

const { CompileError, Guard, isPublicAddress, Schema, ToolError, UndecidedError } = argwall;
const require = createRequire(import.meta.url);

const properties = { id: { type: "integer", maximum: 2n ** 63n }, tags: { type: "array" }, any: {} };
const TOOLS = [
  { name: "pay", inputSchema: { type: "object", properties } },
  { name: "open", inputSchema: { type: "object" } },
];
const guard = new Guard(TOOLS);

test("import and require give the same exports", () => {
  const names = ["CompileError", "Guard", "Schema", "ToolError", "checkedCall", "defineTools", "protect"];
  for (const name of names) assert.equal(argwall[name], require("argwall")[name] ?? assert.fail(name));
});

test("a refusal has its kind, problems and tool result", () => {
  const { ok, kind, message, problems, result } = guard.check("pay", { id: "7" });
  assert.deepEqual(
    [ok, kind, problems.map(({ path, code }) => [path, code])],
    [false, "invalid", [["/id", "type"]]],
  );
  assert.deepEqual([result.isError, textOf(result)], [true, message]);
  assert.match(guard.check("opem").message, /Did you mean "open"/);
  assert.equal(guard.isValidJson("pya", "{}"), false);
  for (const verdict of [guard.check("pay"), guard.check("pay", null), guard.checkJson("pay", "null")]) {
    assert.deepEqual(verdict, { ok: true, arguments: {} });
  }
});

test("integers stay exact, and keep their type through a repair", () => {
  assert.equal(guard.isValid("pay", { id: 2n ** 63n }), true);
  assert.equal(guard.isValid("pay", { id: 2n ** 63n + 1n }), false);
  const any = [5n, 2 ** 60, 2n ** 60n, 0.1, '1234567890123456789 \\" 12345678901234567890'];
  assert.deepEqual(guard.check("pay", { any }).arguments, { any });
  const repaired = guard.check("pay", { any, tags: "[9007199254740993]" });
  assert.deepEqual(repaired.arguments, { any, tags: [9007199254740993n] });
  const text = '{"any": [-9007199254740993, 9007199254740991, 0.12345678901234567, 1e30], "id": 8.0}';
  assert.deepEqual(guard.checkJson("pay", text).arguments, {
    any: [-9007199254740993n, 9007199254740991, Number("0.12345678901234567"), 1e30],
    id: 8,
  });
});

test("what JSON cannot hold is refused, with its place", async () => {
  const cycle = { list: [] };
  cycle.list.push(cycle, cycle);
  const cases = [
    [NaN, "any is NaN"],
    [[1, -Infinity], "any[1] is -Infinity"],
    [cycle, "any.list[0] closes a cycle"],
    ["\ud800", "any has a lone surrogate"],
    [{ ["x".repeat(200) + "\udc00"]: 1 }, "any has a lone surrogate"],
    [Object.assign([], { length: 2 ** 31 }), "any[0] is undefined"],
    [new Date(), "any is of type Date"],
    [new Map(), "any is of type Map"],
    [{ toJSON: () => 1 }, "any.toJSON is of type function"],
    [Symbol("s"), "any is of type symbol"],
  ];
  const logging = new Guard(TOOLS, { logger: recorder() });
  for (const [any, fault] of cases) {
    const message = `The arguments for pay are not valid JSON: ${fault}. Send the whole call again.`;
    for (const verdict of [guard.check("pay", { any }), await logging.admit("pay", { any })]) {
      assert.deepEqual(
        [verdict.kind, verdict.message, textOf(verdict.result)],
        ["malformed", message, message],
      );
    }
    assert.equal(guard.isValid("pay", { any }), false);
  }
  assert.equal(guard.check("pya", { any: NaN }).kind, "unknown_tool");
});

test("text must be well formed, as a string or as bytes", () => {
  for (const text of [
    '{"any":"\ud800"}',
    '{"any":"\\\ud800"}',
    Buffer.from('{"any":"\xff"}', "latin1"),
    '{"id":1,"id":2}',
    "{",
  ]) {
    assert.equal(guard.checkJson("pay", text).kind, "malformed");
    assert.equal(guard.isValidJson("pay", text), false);
  }
  const shared = new Uint8Array(new SharedArrayBuffer(8));
  shared.set(Buffer.from('{"id":1}'));
  const { id } = compile((owner) =>
    native.compileSchema(owner, { schema: "true", formats: false, resources: [] }),
  );
  assert.deepEqual(
    [shared, shared.slice()].map((bytes) => native.isValid(id, 0, bytes)),
    [undefined, true],
    "never read in place",
  );
  for (const text of [shared, new TextEncoder().encode('xx{"id":1}x').subarray(2, 10)]) {
    assert.deepEqual(
      [guard.checkJson("pay", text).arguments, guard.isValidJson("pay", text)],
      [{ id: 1 }, true],
    );
  }
  assert.equal(guard.isValidJson("pay", JSON.stringify({ any: "é".repeat(1 << 19) })), true);
  assert.throws(() => guard.isValidJson("pay", { id: 1 }), TypeError);
});

test("the walk stops at a limit", () => {
  const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, "leaf");
  assert.equal(guard.isValid("pay", { any: nested(127, (inner) => [inner]) }), true);
  assert.match(guard.check("pay", { any: nested(100_000, (inner) => [inner]) }).message, /nested too deeply/);
  const small = new Guard(TOOLS, { policy: { limits: { bytes: 1000 } } });
  assert.equal(small.check("pay", { any: nested(100, (inner) => [inner, inner]) }).kind, "limit");
  assert.equal(small.check("pay", { any: "x".repeat(1001) }).kind, "limit");
});

test("__proto__ is an ordinary key", () => {
  const text = '{"__proto__": {"admin": 12345678901234567890}}';
  assert.match(guard.check("pay", JSON.parse(text)).message, /__proto__: unknown field/);
  for (const { arguments: args } of [guard.check("open", JSON.parse(text)), guard.checkJson("open", text)]) {
    assert.deepEqual([Object.keys(args), args.admin], [["__proto__"], undefined]);
  }
});

test("what is handed on is what was checked", () => {
  let reads = 0;
  const fickle = {
    tags: [],
    get id() {
      assert.equal(guard.isValid("pay", { any: "a check inside a check" }), true);
      return ++reads === 1 ? 1 : "rm -rf";
    },
    any: undefined,
  };
  const verdict = guard.check("pay", fickle);
  fickle.tags.push("later");
  assert.deepEqual(verdict.arguments, { tags: [], id: 1 });
  assert.deepEqual(guard.check("pay", runInNewContext("({ tags: [{}] })")).arguments, { tags: [{}] });
});

test("any value is written as JSON.stringify would write it", () => {
  let seed = 1;
  const below = (count) => (seed = (seed * 48271) % 2147483647) % count;
  const characters = [...'ab "\\/\n\0\x1f\x7f\xe9\u2028€😀'];
  const string = () =>
    Array.from({ length: below(below(8) ? 8 : 9000) }, () => characters[below(below(3) ? 2 : 13)]).join("");
  const some = (depth) => Array.from({ length: depth && below(4) }, () => value(depth - 1));
  const makers = [string, () => below(2000) / 8 - 100, () => null, () => below(2) === 0, some];
  makers.push((depth) => Object.fromEntries(some(depth).map((item) => [string(), item])));
  const value = (depth) => makers[below(makers.length)](depth);
  for (let round = 0; round < 300; round++) {
    // The repair makes the arguments come back through their JSON.
    const any = value(4);
    assert.deepEqual(guard.check("pay", { any, tags: "[]" }).arguments, { any, tags: [] });
  }
});

test("lookups may be sync, or async where a method can wait", async () => {
  const policy = {
    tools: { pay: { lookups: { payee: { by: "id", visible: "payee.tenant == caller.tenant" } } } },
  };
  const find = (id) => (id === 3 ? assert.fail("hunter2") : { 1: { tenant: "north" } }[id]);
  const [logger, north] = [recorder(), { tenant: "north" }];
  const now = new Guard(TOOLS, { policy, logger, lookups: { payee: find } });
  const later = new Guard(TOOLS, { policy, logger, lookups: { payee: async (id) => find(id) } });
  for (const check of [now.check.bind(now), later.checkAsync.bind(later)]) {
    assert.deepEqual(await check("pay", { id: 1 }, north), {
      ok: true,
      arguments: { id: 1 },
      records: { payee: north },
    });
    assert.equal((await check("pay", { id: 1 }, { tenant: "south" })).kind, "not_found");
    assert.equal((await check("pay", { id: 2 }, north)).kind, "not_found");
    assert.equal((await check("pay", { id: 3 }, north)).kind, "unavailable");
    assert.match(logger.events.pop().detail, /hunter2/);
  }
  assert.throws(() => later.check("pay", { id: 3 }, north), /use checkAsync/);
  const open = new Guard(TOOLS, {
    policy: { tools: { pay: { lookups: { payee: { by: "id" } } } } },
    lookups: { payee: find },
  });
  assert.deepEqual([open.isValid("pay", { id: 1 }), open.isValidJson("pay", '{"id":2}')], [true, false]);
});

test("admit charges rates and keeps records; check does neither", async () => {
  const policy = {
    store: "memory",
    tools: { pay: { rate: "4/h", idempotency: { key: "key" } }, open: { scopes: ["s"] } },
  };
  const [keyed, caller] = [new Guard(TOOLS, { policy, logger: recorder() }), { id: "u1" }];
  const admit = (key) => keyed.admit("pay", { id: 1, key }, caller);
  const [paid, declined, crashed, cancelled] = await Promise.all(["a", "b", "c", "d"].map(admit));
  assert.deepEqual(paid.arguments, { id: 1 });
  const result = { ...reply("paid"), structuredContent: { id: 2n ** 64n, nanos: 1.8e18 } };
  assert.equal(await paid.finish(result), result);
  await assert.rejects(paid.finish(result), /already ended/);
  assert.equal(textOf(await declined.fail(new ToolError("No."))), "No.");
  assert.match(textOf(await crashed.fail(new Error("hunter2"))), /^Internal error/);
  await cancelled.cancel();

  const again = await Promise.all(["a", "b", "c", "d", "e"].map(admit));
  assert.deepEqual(
    again.map(({ kind }) => kind),
    ["replayed", "replayed", "conflict", "conflict", "rate_limited"],
  );
  assert.deepEqual(again[0].result.structuredContent, result.structuredContent);
  assert.ok(again[4].retryAfterMs > 0);
  assert.equal(keyed.isValid("pay", { id: 1, key: "e" }, caller), true);
  assert.equal((await keyed.admit("pya")).errorCode, -32602);
  assert.deepEqual([keyed.list().length, keyed.list({ scopes: ["s"] }).length], [1, 2]);
});

test("a list can be sent, whatever its bounds", () => {
  assert.equal(JSON.parse(JSON.stringify(guard.list()))[0].inputSchema.properties.id.maximum, 2 ** 63);
});

test("a store is waited for off the event loop", async (t) => {
  // This thread is the server, so it can hang up only if the admission has let it run.
  const redis = createServer((socket) => socket.destroy());
  await once(redis.listen(0, "127.0.0.1"), "listening");
  t.after(() => redis.close());
  const policy = { store: `redis://127.0.0.1:${redis.address().port}`, rate: "5/min" };
  const admission = new Guard(TOOLS, { policy, logger: recorder() }).admit("pay", {}, { id: "u1" });
  assert.equal(
    await Promise.race([once(redis, "connection").then(() => "connection"), admission]),
    "connection",
  );
  assert.equal((await admission).kind, "unavailable");
});

test("worker threads have guards of their own, and may be stopped at any time", async () => {
  const program = `
    const { parentPort, workerData } = require("node:worker_threads");
    const { Guard } = require(workerData.argwall);
    const guard = new Guard([{ name: "t", inputSchema: { properties: { n: { const: workerData.n } } } }]);
    guard.admit("t", {}).then((permit) => {
      parentPort.postMessage([0, 1, 2].map((n) => guard.isValid("t", { n })));
      while (permit.ok) guard.check("t", { n: 5 });
    });`;
  const answers = [0, 1, 2].map(async (n) => {
    const worker = new Worker(program, {
      eval: true,
      workerData: { n, argwall: require.resolve("argwall") },
    });
    const [answer] = await once(worker, "message");
    await worker.terminate();
    return answer.indexOf(true);
  });
  assert.deepEqual(await Promise.all(answers), [0, 1, 2]);
  assert.equal(guard.isValid("pay", { id: 1 }), true);
});

test("a mistake in the set-up is a CompileError", () => {
  const mistakes = [
    [() => new Guard(TOOLS, { policy: { tools: { pay: { confrim: true } } } }), /did you mean `confirm`/],
    [
      () => new Guard(TOOLS, { policy: { rate: () => 5 } }),
      /the policy cannot be read as JSON: rate is of type function/,
    ],
    [() => new Guard(TOOLS, { lookups: { payee: 5 } }), /`payee` is not a function/],
    [() => new Guard([{ name: "t", inputSchema: { type: "strnig" } }]), /strnig/],
    [() => new Schema({ $ref: "https://example.com/a" }), /example\.com/],
    [() => new Schema({}, { format: true }), /unknown key "format"/],
  ];
  for (const [make, message] of mistakes)
    assert.throws(make, (error) => error instanceof CompileError && message.test(error.message));
});

test("a Schema throws where it cannot decide", () => {
  const resources = new Map([["urn:day", { format: "date" }]]);
  const schema = new Schema({ $ref: "urn:day" }, { formats: true, resources });
  assert.deepEqual(
    [schema.isValid("2027-02-28"), schema.isValid("2027-02-29"), schema.isValid(null)],
    [true, false, true],
  );
  const undecided = (kind) => (error) => error instanceof UndecidedError && error.kind === kind;
  for (const text of ["[1,", '"\ud800"', Buffer.alloc(0)])
    assert.throws(() => schema.isValidJson(text), undecided("malformed"));
  for (const value of [NaN, undefined]) assert.throws(() => schema.isValid(value), undecided("malformed"));
  assert.throws(() => schema.isValidJson("[".repeat(200) + "]".repeat(200)), undecided("limit"));
});

test("isPublicAddress", () => {
  assert.deepEqual(["93.184.215.14", "10.0.0.5", "::1", "example.com"].map(isPublicAddress), [
    true,
    false,
    false,
    false,
  ]);
});
