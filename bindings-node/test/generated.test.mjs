// Over generated zod models, with converters, renamed fields, defaults, unions and recursion: whatever
// the handler gets satisfies the policy. ARGWALL_SEED picks other models.

import assert from "node:assert/strict";
import { test } from "node:test";
import { protect } from "argwall";
import { recorder, reply } from "./support/common.mjs";
import { FASTMCP, inMemory, MODEL_KINDS } from "./support/sdks.mjs";

const SEED = Number(process.env.ARGWALL_SEED ?? 1);

function randomOf(seed) {
  let state = seed;
  const next = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  return (choices) => choices[Math.floor(next() * choices.length)];
}

/** Three fields, each with spellings to send, models that convert them, a policy and the test of that. */
const FIELDS = {
  amount: {
    sent: [5, 50, 5000, "5", "5000", " 7 ", null, undefined],
    models: (z, pick) => [
      z.number(),
      z.coerce.number(),
      z.number().transform((amount) => amount * 10),
      z.union([z.number(), z.string().transform(Number)]),
      z.preprocess((amount) => (amount === null ? 999 : amount), z.number()),
      z
        .number()
        .max(4000)
        .catch(() => pick([1, 999])),
      z.number().default(() => pick([1, 999])),
      z
        .number()
        .nullable()
        .transform((amount) => amount ?? 999),
    ],
    policy: { schema: { maximum: 100 } },
    holds: (amount) => typeof amount !== "number" || amount <= 100,
  },
  role: {
    sent: ["user", "guest", " User", "admin", " Admin", "ADMIN", "nimda", undefined],
    models: (z, pick) => [
      z.string(),
      z.string().trim().toLowerCase(),
      z.string().transform((role) => [...role].reverse().join("")),
      z.enum(["user", "guest"]).catch("admin"),
      z.string().default(() => pick(["user", "admin"])),
      z
        .string()
        .transform((role) => role.toLowerCase())
        .default("admin"),
      z.string().toLowerCase().optional(),
    ],
    policy: { schema: { not: { const: "admin" } } },
    holds: (role) => role !== "admin",
  },
  url: {
    sent: [
      "https://example.com/a",
      "https://example.com/b",
      "https://example.com/?to=http://localhost/",
      "http://localhost/",
      undefined,
    ],
    models: (z, pick) => [
      z.string(),
      z.string().transform((url) => url.split("?to=").at(-1)),
      z.string().default(() => pick(["https://example.com/", "http://localhost/"])),
      z
        .string()
        .transform((url) => new URL(url.split("?to=").at(-1)))
        .optional(),
    ],
    policy: { url: { hosts: ["example.com"] } },
    holds: (url) => url === undefined || new URL(url).host === "example.com",
  },
};

/** Ways to hold an object of those fields: the model, the arguments, the policy's path, and the objects in a value. */
const HOLDERS = [
  (z, item) => [item, (make) => make(), "", (got) => [got]],
  (z, item) => [z.array(item), (make) => [make(), make()], "*/", (got) => got],
  (z, item) => [z.record(z.string(), item), (make) => ({ a: make() }), "a/", Object.values],
  (z, item) => [z.union([z.string(), item]), (make) => make(), "", (got) => [got]],
  (z, item) => [item.optional().nullable(), (make) => make(), "", (got) => [got]],
  (z, item) => {
    const unprefixed = (value) =>
      Object.fromEntries(Object.entries(value).map(([name, field]) => [name.replace("the_", ""), field]));
    const prefixed = (value) =>
      Object.fromEntries(Object.entries(value).map(([name, field]) => [`the_${name}`, field]));
    return [z.preprocess(unprefixed, item), (make) => prefixed(make()), "", (got) => [got]];
  },
  (z, item) => [
    z
      .string()
      .transform((text) => JSON.parse(text))
      .pipe(item),
    (make) => JSON.stringify(make()),
    "",
    (got) => [got],
  ],
  (z, item) => {
    const tree = z.lazy(() => item.extend({ kids: z.array(tree).optional() }));
    const all = (got) => [got, ...(got.kids ?? []).flatMap(all)];
    return [tree, (make) => ({ ...make(), kids: [make()] }), "", all];
  },
];

for (const [index, kind] of MODEL_KINDS.entries()) {
  test(`${kind.label}, seed ${SEED}`, async (t) => {
    const [pick, { z }, { server, add }] = [randomOf(SEED * 100 + index), kind, kind.make()];
    const [tools, makers, broken] = [{}, {}, []];
    let ran = 0;
    for (let number = 0; number < (kind === FASTMCP ? 16 : 32); number++) {
      const names = pick([["amount"], ["role"], ["url"], ["amount", "role"]]);
      const item = z.object(
        Object.fromEntries(names.map((name) => [name, pick(FIELDS[name].models(z, pick))])),
      );
      const [model, wrap, path, objects] = HOLDERS[number % HOLDERS.length](z, item);
      const hasRule = names.includes("role") && path === "" && number % HOLDERS.length === 0;
      const fields = Object.fromEntries(names.map((name) => [`o/${path}${name}`, FIELDS[name].policy]));
      if (hasRule) delete fields["o/role"];
      tools[`t${number}`] = {
        fields,
        rules: hasRule ? [{ check: "!has(args.o.role) || args.o.role != 'admin'" }] : [],
      };
      makers[`t${number}`] = () =>
        wrap(() => Object.fromEntries(names.map((name) => [name, pick(FIELDS[name].sent)])));
      add(`t${number}`, z.object({ o: model }), ({ o }) => {
        ran++;
        if (!objects(o).every((got) => names.every((name) => FIELDS[name].holds(got[name]))))
          broken.push([number, o]);
        return reply("ran");
      });
    }
    const logger = recorder();
    const { call } = await inMemory(
      t,
      kind.sdk,
      protect(server, { policy: { rate: "1000000/s", tools }, logger }),
    );
    const calls = Object.entries(makers).flatMap(([name, make]) =>
      Array.from({ length: 20 }, () => [name, { o: make() }]),
    );
    await Promise.allSettled(calls.map(([name, args]) => call(name, args)));
    assert.deepEqual(
      logger.events.filter((event) => event.kind === "fault"),
      [],
    );
    assert.deepEqual(broken, []);
    assert.ok(ran > calls.length / 10 && ran < calls.length * 0.9, `${ran} of ${calls.length} calls ran`);
  });
}
