// `defineTools` when it runs. types/ has what must not compile.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CompileError, defineTools, Guard, Schema, ToolError } from "argwall";
import { z } from "zod";
import { recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { inMemory, KINDS, OLDEST_KINDS } from "./support/sdks.mjs";

let serial = 0;
const tools = defineTools({
  search: {
    description: "Finds.",
    inputSchema: { type: "object", properties: { limit: { type: "integer", maximum: 50, default: 20 } } },
    annotations: { readOnlyHint: true },
  },
  book: {
    description: "Books.",
    inputSchema: z.object({
      seats: z.array(z.int().refine((seat) => seat !== 13, "is unlucky")),
      name: z.string().transform((name) => name.toUpperCase()),
      serial: z.int().default(() => ++serial),
    }),
    outputSchema: z.object({ count: z.int().refine((count) => count > 0, "must be positive") }),
    policy: {
      idempotency: { key: "key" },
      rules: [{ check: "size(args.seats) < 3", message: "two at most" }],
    },
  },
});
const handlers = {
  search: (args, { signal }) => reply(JSON.stringify([args, signal.aborted])),
  book: ({ name, seats }) =>
    name === "BOOM" ? assert.fail("hunter2") : { ...reply(name), structuredContent: { count: seats.length } },
};
const OPTIONS = { policy: { store: "memory" }, logger: recorder() };

for (const { label, sdk, make, isHigh, z } of [...KINDS, ...OLDEST_KINDS]) {
  test(`${label}: one definition is listed, checked and handled`, async (t) => {
    const server = new (isHigh ? sdk.McpServer : sdk.Server)({ name: "t", version: "1" });
    tools.serve(server, handlers, OPTIONS);
    const { call, list } = await inMemory(t, sdk, server);
    const [search, book] = await list();
    assert.deepEqual(search, tools.tools[0]);
    assert.deepEqual(book.inputSchema.required, ["seats", "name", "key"]);
    assert.equal(textOf(await call("search")), '[{"limit":20},false]');
    assert.match(textOf(await call("search", { limit: 51 })), /at most 50/);
    assert.match(textOf(await call("book", { seats: [1, 2, 3], name: "a", key: "k" })), /two at most/);
    assert.match(
      textOf(await call("book", { seats: [1, 13], name: "a", key: "k" })),
      /\n- seats\[1\]: is unlucky$/,
    );
    assert.equal(textOf(await call("book", { seats: [1], name: "a", key: "k" })), "A");
    assert.match(textOf(await call("book", { seats: [], name: "a", key: "l" })), /did run/);
    assert.match(textOf(await call("book", { seats: [], name: "boom", key: "m" })), /^Internal error/);
    await assert.rejects(call("toString", {}), { code: -32602 });
  });

  test(`${label}: a server's own tools stay, and are guarded`, async (t) => {
    const { server, add } = make();
    for (const name of ["a", "b", "c"]) add(name, z.object({ n: z.number() }), () => reply(name));
    tools.serve(server, handlers, OPTIONS);
    const { call, list } = await inMemory(t, sdk, server);
    assert.deepEqual(
      (await list()).map(({ name }) => name),
      ["a", "b", "c", "search", "book"],
    );
    assert.equal(textOf(await call("c", { n: 1 })), "c");
    assert.match(textOf(await call("c", { n: 1, m: 2 })), /unknown field/);
  });
}

test("a union at the root is listed flat, and checked whole", async (t) => {
  const branch = (kind, fields) => z.object({ kind: z.literal(kind), ...fields });
  const union = z.discriminatedUnion("kind", [
    branch("card", { number: z.string(), note: z.string().optional() }),
    branch("bank", { number: z.int(), again: z.lazy(() => union).optional() }),
  ]);
  for (const inputSchema of [union, JSON.parse(JSON.stringify(z.toJSONSchema(union, { io: "input" })))]) {
    const { server } = KINDS[2].make();
    defineTools({ pay: { description: "", inputSchema } }).serve(
      server,
      { pay: () => reply("paid") },
      OPTIONS,
    );
    const { call, list } = await inMemory(t, KINDS[2].sdk, server);
    const [{ inputSchema: listed }] = await list();
    assert.deepEqual([listed.oneOf, listed.anyOf, listed.allOf], [undefined, undefined, undefined]);
    assert.deepEqual(
      [listed.required, listed.properties.kind.enum],
      [
        ["kind", "number"],
        ["card", "bank"],
      ],
    );
    assert.match(listed.description, /\{kind: "card", number, note\?\} or \{kind: "bank", number, again\?\}/);
    const [good, bad] = ["1", 1].map((number) => ({
      kind: "bank",
      number: 1,
      again: { kind: "card", number },
    }));
    assert.deepEqual(
      [good, bad].map((args) => new Schema(listed).isValid(args)),
      [true, false],
    );
    assert.equal(textOf(await call("pay", good)), "paid");
    assert.match(textOf(await call("pay", { kind: "card", number: 1 })), /number: must be a string/);
  }
});

test("a refinement that throws is masked, and frees the key", async (t) => {
  let outage;
  const inputSchema = z.object({}).refine(() => {
    if (outage) throw outage;
    return true;
  });
  const [{ sdk, make }, logger] = [KINDS[2], recorder()];
  const { server } = make();
  const defined = defineTools({
    t: { description: "", inputSchema, policy: { idempotency: { key: "key" } } },
  });
  defined.serve(server, { t: () => reply("ran") }, { ...OPTIONS, logger });
  const { call } = await inMemory(t, sdk, server);
  const attempt = async (error) => ((outage = error), textOf(await call("t", { key: "k" })));
  assert.match(await attempt(new Error("hunter2")), /^Internal error \(reference \w+\)\.$/);
  assert.equal(await attempt(new ToolError("Try later.")), "Try later.");
  assert.equal(await attempt(undefined), "ran");
  assert.match(logger.events[0].detail, /hunter2/);
});

test("a guard runs refinements, transforms and defaults in each of its methods", async () => {
  const guard = new Guard(tools, OPTIONS);
  const [good, bad, caller] = [
    { seats: [1], name: "a", key: "k" },
    { seats: [13], name: "a", key: "k" },
    { id: "u1" },
  ];
  const checks = [
    (args) => guard.check("book", args),
    (args) => guard.checkJson("book", JSON.stringify(args)),
    (args) => guard.checkAsync("book", args),
    (args) => guard.admit("book", args, caller),
  ];
  for (const check of checks) {
    assert.deepEqual((await check(bad)).problems, [
      { path: "/seats/0", code: "refinement", message: "is unlucky", count: 1 },
    ]);
    const expected = { seats: [1], name: "A", serial: serial + 1 };
    assert.deepEqual((await check(good)).arguments, expected);
  }
  assert.deepEqual(
    [guard.isValid("book", bad), guard.isValidJson("book", JSON.stringify(bad))],
    [false, false],
  );
});

test("an async refinement is awaited or is an error, and many issues are cut short", async () => {
  const inputSchema = z.object({ all: z.array(z.int().refine(async () => false, "no\nway")) });
  const guard = new Guard(defineTools({ t: { description: "", inputSchema } }));
  assert.throws(() => guard.isValid("t", { all: [1] }), /use checkAsync/);
  const { message } = await guard.checkAsync("t", { all: Array.from({ length: 500 }, () => 1) });
  assert.match(message, /Fix these 500 problems[^]*\n- all\[0\]: no\\nway\n[^]*\n- and \d+ more$/);
  assert.ok(message.length <= 2048);
});

test("a policy file adds to the tools' own policies, and its settings win", (t) => {
  const policy = join(temporaryFolder(t), "argwall.toml");
  writeFileSync(
    policy,
    "[tools.search]\nfill_defaults = false\n[[tools.book.rules]]\ncheck = \"args.name != 'é'\"\n",
  );
  const guard = new Guard(tools, { policy });
  assert.equal(guard.check("book", { seats: [1, 2, 3], name: "é", key: "k" }).problems.length, 2);
  assert.deepEqual(guard.check("search").arguments, {});
  const misspelt = defineTools({
    search: {
      description: "",
      inputSchema: { properties: { limit: {} } },
      policy: { rules: [{ check: "args.limt > 1" }] },
    },
    book: { description: "", inputSchema: {} },
  });
  assert.throws(() => new Guard(misspelt, { policy }), /args\.limt > 1[^]*did you mean `limit`/);
});

test("mistakes that types would catch are errors in JavaScript too", () => {
  const serve = (given) => () => tools.serve(KINDS[2].make().server, given, OPTIONS);
  const define = (definition) => () => defineTools({ t: { description: "", ...definition } });
  const mistakes = [
    [serve({ search: handlers.search }), /`book` has no handler/],
    [serve({ ...handlers, cancel() {} }), /unknown key "cancel"/],
    [define({ inputSchema: {}, polcy: {} }), /unknown key "polcy"/],
    [define({ inputSchema: z.string() }), /must describe an object/],
    [define({ inputSchema: z.object({ when: z.date() }) }), /has no JSON Schema/],
    [define({ inputSchema: { properties: { a: z.string() } } }), /properties\.a is of type Zod/],
    [define({ inputSchema: { "~standard": { validate() {} } } }), /cannot give a JSON Schema/],
  ];
  for (const [make, message] of mistakes)
    assert.throws(make, (error) => error instanceof CompileError && message.test(error.message));
});
