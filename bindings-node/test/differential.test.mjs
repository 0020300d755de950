// A guarded server runs the calls that a bare one runs, with the same arguments, and sends the same
// results. docs/differences.md lists the deliberate exceptions, which the last test has.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { protect } from "argwall";
import { recorder, reply, textOf } from "./support/common.mjs";
import { FASTMCP, inMemory, KINDS, MODEL_KINDS, SDKS } from "./support/sdks.mjs";
import { zodTable } from "./support/zod-table.mjs";

/** What a client gets for each value: as an argument, or as a result. */
async function outcomes(t, kind, side, isGuarded) {
  const [{ server, add }, { z }, logger] = [kind.make(), kind, recorder()];
  const table = zodTable(z);
  for (const [index, { type, values }] of table.entries()) {
    const giveResult = ({ at }) =>
      kind === FASTMCP ? { v: values[at] } : { ...reply("ran"), structuredContent: { v: values[at] } };
    if (side === "arguments")
      add(`t${index}`, z.object({ v: type }), (args) => reply(inspect(args, { depth: null })));
    else add(`t${index}`, z.object({ at: z.number() }), giveResult, z.object({ v: type }));
  }
  if (isGuarded) protect(server, { policy: { rate: "1000000/s" }, logger });
  const { client } = await inMemory(t, SDKS[0], server);
  const one = async (index, value, at) => {
    const params = {
      name: `t${index}`,
      arguments: side === "arguments" ? JSON.parse(JSON.stringify({ v: value })) : { at },
    };
    const result = await client
      .request({ method: "tools/call", params }, CallToolResultSchema)
      .catch(() => ({ isError: true }));
    return [
      `${table[index].name}: ${inspect(value)}`,
      result.isError ? "refused" : inspect(result, { depth: null }),
    ];
  };
  return new Map(
    await Promise.all(table.flatMap(({ values }, index) => values.map((value, at) => one(index, value, at)))),
  );
}

for (const kind of MODEL_KINDS.filter(({ label }) => !label.endsWith("'s Server"))) {
  for (const side of ["arguments", "results"]) {
    test(`${kind.label}: ${side}`, async (t) => {
      const [bare, guarded] = [await outcomes(t, kind, side, false), await outcomes(t, kind, side, true)];
      const accepted = [...bare.values()].filter((outcome) => outcome !== "refused").length;
      t.diagnostic(`${accepted} of ${bare.size} values are accepted`);
      assert.ok(accepted > 300 && accepted < bare.size - 300);
      assert.deepEqual(
        [...bare]
          .filter(([name, outcome]) => guarded.get(name) !== outcome)
          .map(([name, outcome]) => `${name}: bare ${outcome === "refused" ? "refuses" : "accepts"}`),
        [],
      );
    });
  }
}

test("what a guarded server refuses on purpose, and names in its own words", async (t) => {
  const [{ server, add }, { sdk, z }] = [KINDS[2].make(), KINDS[2]];
  const fields = {
    n: z.number().meta({ maximum: 5 }),
    to: z.email(),
    word: z.string().regex(/^a+$/i),
    at: z.iso.datetime(),
  };
  add("t", z.object(fields).partial(), () => reply("ran"));
  const { call } = await inMemory(t, sdk, protect(server, { logger: recorder() }));
  assert.match(textOf(await call("t", { extra: 1 })), /extra: unknown field/);
  assert.match(textOf(await call("t", { n: 6 })), /n: must be a number of at most 5/);
  assert.match(
    textOf(await call("t", { to: "a" })),
    /to: must be an email address such as "name@example.com"; received/,
  );
  assert.match(textOf(await call("t", { at: "a" })), /at: must be a date and time such as/);
  assert.match(
    textOf(await call("t", { word: "b" })),
    /word: must be a string matching \^a\+\$ in any letter case/,
  );
});
