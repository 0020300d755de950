// The policy holds for what the handler gets, after the tool's model has converted the arguments.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { defineTools, Guard, protect } from "argwall";
import { z as z4 } from "zod";
import { recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { inMemory, KINDS, MODEL_KINDS } from "./support/sdks.mjs";

/** As decimal.js and big.js have it. */
class Decimal {
  constructor(text) {
    this.text = text;
  }
  toJSON() {
    return this.text;
  }
  toNumber() {
    return Number(this.text);
  }
}

/** It shows nothing of itself. */
class Hidden {
  #text;
  constructor(text) {
    this.#text = text;
  }
  is(text) {
    return this.#text === text;
  }
}

class Lowered {
  constructor(text) {
    this.text = text.trim().toLowerCase();
  }
  toString() {
    return this.text;
  }
}

const rule = (check) => ({ rules: [{ check, message: "breaks the rule" }] });

/**
 * Each has a model, a policy, arguments that must be refused with some words, and a good twin with
 * what the handler then gets. `root` is the folder of the path guards.
 */
const cases = (z, root) => {
  const guarded = (field) => ({ fields: { [field]: { path: { roots: [root] } } } });
  const [inside, outside] = [join(root, "a.txt"), "/etc/passwd"];
  const Tree = z.lazy(() => z.object({ path: z.string(), kids: z.array(Tree).optional() }));
  const renamed = (value) => ("file" in value ? { path: value.file } : value);
  return {
    "text that is trimmed and lowered": {
      model: z.object({ role: z.string().trim().toLowerCase() }),
      policy: { rules: [{ check: "args.role != 'admin'", deny: true, message: "breaks the rule" }] },
      bad: [{ role: " Admin" }, /breaks the rule/],
      good: [{ role: " User" }, { role: "user" }],
    },
    "a number that is coerced, under a field's schema": {
      model: z.object({ amount: z.coerce.number() }),
      policy: { fields: { amount: { schema: { maximum: 100 } } } },
      bad: [{ amount: "5000" }, /at most 100/],
      good: [{ amount: "50" }, { amount: 50 }],
    },
    "a number that is coerced, under a rule": {
      model: z.object({ amount: z.coerce.number() }),
      policy: rule("args.amount != 0 && args.amount < 100"),
      bad: [{ amount: "0" }, /breaks the rule/],
      good: [{ amount: "50" }, { amount: 50 }],
    },
    "text that is transformed into a number": {
      model: z.object({ amount: z.string().transform(Number) }),
      policy: { fields: { amount: { schema: { maximum: 100 } } } },
      bad: [{ amount: "5000" }, /at most 100/],
      good: [{ amount: "50" }, { amount: 50 }],
    },
    "text that is transformed into a decimal": {
      model: z.object({ amount: z.string().transform((text) => new Decimal(text)) }),
      policy: { fields: { amount: { schema: { maximum: 100 } } } },
      bad: [{ amount: "5000" }, /at most 100/],
      good: [{ amount: "50" }, { amount: new Decimal("50") }],
    },
    "a path that is decoded": {
      model: z.object({ path: z.string().transform((path) => decodeURIComponent(path)) }),
      policy: guarded("path"),
      bad: [{ path: `${root}/%2E%2E%2Fsecret` }, /path/],
      good: [{ path: `${root}/%61.txt` }, { path: inside }],
    },
    "a field that is renamed beforehand": {
      model: z.object({ o: z.preprocess(renamed, z.object({ path: z.string() })) }),
      policy: guarded("o/path"),
      bad: [{ o: { file: outside } }, /path/],
      good: [{ o: { file: "a.txt" } }, { o: { path: inside } }],
    },
    "an object that is parsed from text": {
      model: z.object({
        o: z
          .string()
          .transform((text) => JSON.parse(text))
          .pipe(z.object({ path: z.string() })),
      }),
      policy: guarded("o/path"),
      bad: [{ o: JSON.stringify({ path: outside }) }, /path/],
      good: [{ o: JSON.stringify({ path: inside }) }, { o: { path: inside } }],
    },
    "a default that a function gives": {
      model: z.object({ path: z.string().default(() => outside) }),
      policy: guarded("path"),
      bad: [{}, /path/],
      good: [{ path: inside }, { path: inside }],
    },
    "a default after a transform": {
      model: z.object({
        path: z
          .string()
          .transform((path) => path.trim())
          .default(outside),
      }),
      policy: guarded("path"),
      bad: [{}, /path/],
      good: [{ path: inside }, { path: inside }],
    },
    "a default that a rule reads": {
      model: z.object({ a: z.number().default(() => 5), b: z.number() }),
      policy: rule("args.a < args.b"),
      bad: [{ b: 4 }, /breaks the rule/],
      good: [{ b: 6 }, { a: 5, b: 6 }],
    },
    "a value that stands in for a bad one": {
      model: z.object({ path: z.string().max(200).catch(outside) }),
      policy: guarded("path"),
      bad: [{ path: join(root, "x".repeat(201)) }, /path/],
      good: [{ path: inside }, { path: inside }],
    },
    "a model that comes again inside itself": {
      model: z.object({ o: Tree }),
      policy: guarded("o/path"),
      bad: [{ o: { path: inside, kids: [{ path: inside, kids: [{ path: outside }] }] } }, /path/],
      good: [
        { o: { path: inside, kids: [{ path: inside }] } },
        { o: { path: inside, kids: [{ path: inside }] } },
      ],
    },
    "a date": {
      model: z.object({
        day: z
          .string()
          .date()
          .transform((day) => new Date(day)),
      }),
      policy: rule("args.day != '2027-01-03'"),
      bad: [{ day: "2027-01-03" }, /breaks the rule/],
      good: [{ day: "2027-01-04" }, { day: new Date("2027-01-04") }],
    },
    "a URL": {
      model: z.object({
        url: z.string().transform((url) => new URL(url.replace("example.com", "localhost"))),
      }),
      policy: { fields: { url: { url: {} } } },
      bad: [{ url: "https://example.com/" }, /url/],
      good: [{ url: "https://example.org/" }, { url: new URL("https://example.org/") }],
    },
    "an object that is given another shape": {
      model: z.object({
        o: z.object({ cents: z.number() }).transform(({ cents }) => ({ euros: cents / 100 })),
      }),
      policy: rule("args.o.cents < 500"),
      bad: [{ o: { cents: 500 } }, /breaks the rule/],
      good: [{ o: { cents: 100 } }, { o: { euros: 1 } }],
    },
    "text that is lowered, and then moved to another name": {
      model: z.object({
        o: z.object({ role: z.string().toLowerCase() }).transform(({ role }) => ({ grants: [role] })),
      }),
      policy: rule("args.o.role != 'admin'"),
      bad: [{ o: { role: "Admin" } }, /breaks the rule/],
      good: [{ o: { role: "User" } }, { o: { grants: ["user"] } }],
    },
    "text that is lowered, and then renamed in place, twice": {
      model: z.object({
        o: z
          .object({ role: z.string().toLowerCase() })
          .transform((o) => ((o.a = o.role), delete o.role, o))
          .transform(({ a }) => ({ b: a })),
      }),
      policy: rule("args.o.role != 'admin'"),
      bad: [{ o: { role: "Admin" } }, /breaks the rule/],
      good: [{ o: { role: "User" } }, { o: { b: "user" } }],
    },
    "text that is lowered while its name is respelled": {
      model: z.object({
        o: z.object({ user_role: z.string() }).transform((o) => ({ userRole: o.user_role.toLowerCase() })),
      }),
      policy: rule("args.o.user_role != 'admin'"),
      bad: [{ o: { user_role: "Admin" } }, /breaks the rule/],
      good: [{ o: { user_role: "User" } }, { o: { userRole: "user" } }],
    },
    "text that is lowered, and then hidden in an object": {
      model: z.object({
        role: z
          .string()
          .toLowerCase()
          .transform((role) => new Hidden(role)),
      }),
      policy: rule("args.role != 'admin'"),
      bad: [{ role: "Admin" }, /breaks the rule/],
      good: [{ role: "User" }, { role: new Hidden("user") }],
    },
    "text that a class lowers": {
      model: z.object({ role: z.string().transform((role) => new Lowered(role)) }),
      policy: rule("args.role != 'admin'"),
      bad: [{ role: " Admin" }, /breaks the rule/],
      good: [{ role: "User" }, { role: new Lowered("user") }],
    },
    "text that is wrapped in an object": {
      model: z.object({ role: z.string().transform((role) => (role === "user" ? role : { value: role.toLowerCase() })) }),
      policy: rule("args.role != 'admin'"),
      bad: [{ role: "Admin" }, /wrong type/],
      good: [{ role: "user" }, { role: "user" }],
    },
    "a default of no limit": {
      model: z.object({ n: z.number(), most: z.number().catch(Infinity) }),
      policy: rule("args.n < args.most"),
      bad: [{ n: 2, most: 1 }, /breaks the rule/],
      good: [{ n: 2, most: "none" }, { n: 2, most: Infinity }],
    },
    "the key of a lookup": {
      model: z.object({ id: z.string().toLowerCase() }),
      policy: { lookups: { order: { by: "id", visible: "order.mine" } } },
      bad: [{ id: "B" }, /Not found/],
      good: [{ id: "A" }, { id: "a" }],
    },
  };
};

const lookups = { order: (id) => ({ mine: id !== "b" }) };

const topOf = ({ spends }) => ({ store: "memory", ...(spends && { budgets: { b: { limit: 10, per: "1d" } } }) });

function folderOf(t) {
  const root = join(realpathSync(temporaryFolder(t)), "files");
  mkdirSync(root);
  return root;
}

/** Each gives a function that makes a call: its promise is of the handler's arguments, or the refusal's text. */
const served = (kind, serve) => async (t, model, policy) => {
  let got;
  const handler = (args) => ((got = args), reply("ran"));
  const options = { policy: { ...topOf(policy), tools: { t: policy } }, lookups, logger: recorder() };
  const { call } = await inMemory(t, kind.sdk, serve(model, handler, options));
  return (args) => call("t", args).then((result) => (result.isError ? textOf(result) : got), String);
};
const checked = (check) => async (_, model, policy) => {
  const guard = new Guard(defineTools({ t: { description: "", inputSchema: model, policy } }), {
    policy: topOf(policy),
    lookups,
    logger: recorder(),
  });
  return async (args) => {
    const verdict = await check(guard, args);
    await verdict.finish?.(reply("ran"));
    return verdict.ok ? verdict.arguments : verdict.message;
  };
};

const WAYS = [
  ...MODEL_KINDS.map((kind) => {
    const serve = (model, handler, options) => {
      const { server, add } = kind.make();
      add("t", model, handler);
      return protect(server, options);
    };
    return [kind.label, kind.z, served(kind, serve)];
  }),
  [
    "defineTools",
    z4,
    served(KINDS[1], (inputSchema, handler, options) => {
      const { server } = KINDS[1].make();
      defineTools({ t: { description: "", inputSchema } }).serve(server, { t: handler }, options);
      return server;
    }),
  ],
  ["Guard.admit", z4, checked((guard, args) => guard.admit("t", args, { id: "u1" }))],
  ["Guard.check", z4, checked((guard, args) => guard.check("t", args))],
  ["Guard.checkAsync", z4, checked((guard, args) => guard.checkAsync("t", args))],
];

for (const [label, z, open] of WAYS) {
  describe(label, () => {
    for (const name of Object.keys(cases(z, "/"))) {
      test(name, async (t) => {
        const { model, policy, bad, good } = cases(z, folderOf(t))[name];
        const call = await open(t, model, policy);
        const refusal = await call(bad[0]);
        assert.equal(typeof refusal, "string", `the handler got ${JSON.stringify(refusal)}`);
        assert.match(refusal, bad[1]);
        assert.deepEqual(await call(good[0]), good[1]);
      });
    }

    test("a default is made anew for each call, and a model's steps run once", async (t) => {
      const root = folderOf(t);
      let [name, steps] = ["listed", 0];
      const model = z.object({
        path: z.string().default(() => name),
        note: z.string().transform((note) => (steps++, note)),
      });
      const call = await open(t, model, {
        fill_defaults: true,
        fields: { path: { path: { roots: [root] } } },
      });
      for (const [index, next] of ["listed", "one", "two"].entries()) {
        name = next;
        assert.deepEqual(
          [await call({ note: "" }), steps],
          [{ path: join(root, name), note: "" }, index + 1],
        );
      }
    });

    if (label.startsWith("Guard.check")) return;

    test("a call that the second look refuses frees its key", async (t) => {
      const call = await open(t, z.object({ role: z.string().trim() }), {
        ...rule("args.role != 'admin'"),
        idempotency: { key: "key" },
      });
      assert.match(await call({ role: " admin", key: "k" }), /breaks the rule/);
      assert.deepEqual(await call({ role: " user", key: "k" }), { role: "user" });
    });

    test("a budget is charged what the handler is to spend", async (t) => {
      const call = await open(t, z.object({ cents: z.coerce.number() }), { spends: { b: "args.cents" } });
      assert.deepEqual(await call({ cents: "6" }), { cents: 6 });
      assert.match(await call({ cents: "6" }), /4 is left now/);
      assert.deepEqual(await call({ cents: 4 }), { cents: 4 });
    });

    test("a model's refusal quotes no secret", async (t) => {
      const password = z
        .string()
        .superRefine((value, context) => context.addIssue({ code: "custom", message: `${value} is weak` }));
      const refusal = await (await open(t, z.object({ password }), {}))({ password: "hunter2" });
      assert.match(refusal, /\*\*\* is weak/);
      assert.doesNotMatch(refusal, /hunter2/);
    });
  });
}

const RETRIES = (z) => ({
  "spells out a default": [{ currency: z.string().default("EUR") }, {}, { currency: "EUR" }, { currency: "USD" }],
  "spells out what a function gives": [{ tags: z.array(z.string()).default(() => []) }, {}, { tags: [] }, { tags: ["a"] }],
  "is the same, though each call gets a new id": [{ id: z.string().default(randomUUID) }, {}, {}, { id: "a" }],
  "spells a date otherwise": [
    { at: z.string().transform((text) => new Date(text)) },
    { at: "2027-01-01T00:00:00Z" },
    { at: "2027-01-01T00:00:00.000Z" },
    { at: "2027-01-02T00:00:00Z" },
  ],
  "unquotes a number": [{ cents: z.coerce.number() }, { cents: "1" }, { cents: 1 }, { cents: "2" }],
  "is not taken for a call that converts to it": [
    { amount: z.number().transform((amount) => amount * 100) },
    { amount: 1 },
    { amount: 1 },
    { amount: 100 },
  ],
  "is not taken for one whose object looks the same": [
    { role: z.string().transform((role) => Object.assign(new Hidden(role), { kind: "role" })) },
    { role: "a" },
    { role: "a" },
    { role: "b" },
  ],
});

for (const name of Object.keys(RETRIES(z4))) {
  test(`a retry with a derived key ${name}`, async (t) => {
    for (const kind of MODEL_KINDS) {
      const [shape, first, retry, other] = RETRIES(kind.z)[name];
      const { server, add } = kind.make();
      let runs = 0;
      add("pay", kind.z.object(shape), () => reply(`run ${++runs}`));
      const policy = { store: "memory", tools: { pay: { idempotency: {} } } };
      const { call } = await inMemory(t, kind.sdk, protect(server, { policy, logger: recorder() }));
      const texts = [];
      for (const args of [first, retry, other]) texts.push((await call("pay", args)).content[0].text);
      assert.deepEqual(texts, ["run 1", "run 1", "run 2"], kind.label);
    }
  });
}

test("Guard.admit replays a call that was spelled otherwise", async () => {
  const inputSchema = z4.object({ role: z4.string().trim() });
  const tools = defineTools({ t: { description: "", inputSchema, policy: { idempotency: {} } } });
  const guard = new Guard(tools, { policy: { store: "memory" }, logger: recorder() });
  await (await guard.admit("t", { role: "a" }, { id: "u1" })).finish(reply("ran"));
  const retry = await guard.admit("t", { role: " a" }, { id: "u1" });
  assert.deepEqual([retry.kind, retry.result.content[0].text], ["replayed", "ran"]);
});

test("a handler that the application wraps later is still guarded, and runs once", async (t) => {
  const [{ server, add }, { sdk, z }, handler] = [
    KINDS[0].make(),
    KINDS[0],
    t.mock.fn(({ role }) => reply(role)),
  ];
  const tool = add("t", z.object({ role: z.string().trim() }), handler);
  const policy = {
    store: "memory",
    tools: { t: { ...rule("args.role != 'admin'"), idempotency: { key: "key" } } },
  };
  const { call } = await inMemory(t, sdk, protect(server, { policy, logger: recorder() }));
  await call("t", { role: "user", key: "a" });
  const inner = tool.handler;
  tool.update({ callback: async (args, context) => inner(await args, context) });
  assert.equal(textOf(await call("t", { role: " guest", key: "b" })), "guest");
  assert.match(textOf(await call("t", { role: " admin", key: "c" })), /breaks the rule/);
  assert.equal(handler.mock.callCount(), 2);
});

test("behind middleware that makes a new context and new arguments, the policy still holds", async (t) => {
  const [{ server, add }, { sdk, z }] = [KINDS[2].make(), KINDS[2]];
  add("t", z.object({ role: z.string().trim() }), ({ role }) => reply(role));
  server.server.use("tools/call", ({ params, ...request }, { mcpReq }, next) =>
    next(
      { ...request, params: { ...params, arguments: { role: params.arguments.role.toLowerCase() } } },
      { mcpReq },
    ),
  );
  const { call } = await inMemory(
    t,
    sdk,
    protect(server, { policy: { tools: { t: rule("args.role != 'admin'") } }, logger: recorder() }),
  );
  const results = await Promise.all([" ADMIN", " USER", "ADMIN"].map((role) => call("t", { role })));
  assert.deepEqual(
    results.map((result) => result.isError ?? textOf(result)),
    [true, "user", true],
  );
});
