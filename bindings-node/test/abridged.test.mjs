// A long text that nothing reads is not written out. That must never change a verdict.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Guard, protect } from "argwall";
import { z } from "zod";
import { native } from "../dist/native.js";
import { recorder, reply, textOf } from "./support/common.mjs";
import { inMemory, KINDS } from "./support/sdks.mjs";

const LONG = "x".repeat(5000);
const text = { type: "string" };
const shown = ({ kind, problems, arguments: checked }) => ({ kind, problems, checked });
const schemaOf = (body, more) => ({ type: "object", properties: { body, n: { type: "integer" } }, ...more });

test("the verdict is that of the whole text", () => {
  const tools = [
    [schemaOf(text)],
    ...[
      { maxLength: 4999 },
      { maxLength: 5000 },
      { minLength: 5001 },
      { pattern: "^-$" },
      { enum: ["-"] },
      { not: { minLength: 2 } },
    ].map((keywords) => [schemaOf({ ...text, ...keywords })]),
    [schemaOf({ type: "array" })],
    [schemaOf(text, { allOf: [{ properties: { body: { maxLength: 9 } } }] })],
    [schemaOf(text, { patternProperties: { "^b": { maxLength: 9 } } })],
    [schemaOf(text, { enum: [{ body: "-" }] })],
    [schemaOf(text), { rules: [{ check: "size(args.body) < 9" }] }],
    [schemaOf(text), { rules: [{ check: "args.all(key, key == 'n' || args[key] == '-')" }] }],
    [schemaOf(text), { fields: { body: { schema: { maxLength: 9 } } } }],
    [schemaOf(text), { limits: { bytes: 5005 } }],
  ];
  const calls = [
    { body: LONG },
    { body: LONG, n: "x" },
    { body: "\n".repeat(5000) },
    { body: "😀".repeat(4000) },
    { other: LONG },
  ];
  for (const [inputSchema, table = {}] of tools) {
    const guard = new Guard([{ name: "t", inputSchema }], { policy: { tools: { t: table } } });
    for (const args of calls) {
      const whole = guard.checkJson("t", JSON.stringify(args));
      assert.deepEqual(
        [shown(guard.check("t", args)), guard.isValid("t", args)],
        [shown(whole), whole.ok],
        JSON.stringify([inputSchema, table]),
      );
    }
    assert.equal(guard.isValid("t", { body: `${LONG}\uD800` }), false);
  }
});

test("it is written out only where it is read, and the handler gets it whole", async (t) => {
  const [{ server, add }, { sdk }, written] = [
    KINDS[0].make(),
    KINDS[0],
    t.mock.method(native, "writeString"),
  ];
  for (const name of ["free", "keyed"])
    add(name, z.object({ body: z.string() }), ({ body }) => reply(`${body.length}`));
  const policy = { store: "memory", tools: { keyed: { idempotency: {} } } };
  const { call } = await inMemory(t, sdk, protect(server, { policy, logger: recorder() }));
  assert.equal(textOf(await call("free", { body: LONG })), "5000");
  assert.equal(written.mock.callCount(), 0);
  for (const body of [LONG, `${LONG}y`])
    assert.equal(textOf(await call("keyed", { body })), `${body.length}`);
  assert.ok(written.mock.callCount() >= 2);
});
