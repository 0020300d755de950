// The same results as in Rust: the command's on the cases and the corpus, and the JSON Schema suite's.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { Guard, Schema } from "argwall";
import { decode } from "../dist/decode.js";
import { outsideData, recorder, ROOT, run } from "./support/common.mjs";

const COMMAND = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/argwall");
const read = (...path) => readFileSync(join(...path), "utf8");
const lines = (text) => text.split("\n").filter((line) => line.trim() !== "");
const jsonFiles = (folder) =>
  readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".json"));

/** Parses JSON with every number left as its text, in a box; `spell` writes it out again. */
function parseSpelt(json) {
  return JSON.parse(
    json.replaceAll(/"(?:[^"\\]|\\.)*"|(-?\d[\d.eE+-]*)/g, (token, number) =>
      number ? `{"#":"${number}"}` : token,
    ),
  );
}
const spell = (value) => JSON.stringify(value).replaceAll(/\{"#":"([^"]+)"\}/g, "$1");

/** Gives the number of calls compared. */
async function compare(tools, calls, policy) {
  const args = ["check", "--json", "--tools", tools, ...(policy ? ["--policy", policy] : []), calls];
  const { stdout } = await run(COMMAND, args).catch((error) =>
    error.code === 1 ? error : Promise.reject(error),
  );
  const [verdicts, given] = [lines(stdout).map(decode), lines(read(calls))];
  assert.equal(verdicts.length, given.length);
  let call;
  const names = new Set(given.flatMap((line) => Object.keys(JSON.parse(line).found ?? {})));
  const lookups = Object.fromEntries([...names].map((name) => [name, () => call.found?.[name]]));
  const clock = policy && (() => new Date(call.now ?? Date.now()));
  const guard = new Guard(read(tools), { policy, lookups, clock, logger: recorder() });
  const shown = ({ ok, kind, message, problems, arguments: checked }) => ({
    ok,
    kind,
    message,
    problems,
    checked,
  });
  for (const [index, line] of given.entries()) {
    call = decode(line);
    const [expected, { name, caller }] = [shown(verdicts[index]), call];
    const text = call.arguments_text ?? spell(parseSpelt(line).arguments ?? {});
    assert.deepEqual(shown(guard.checkJson(name, text, caller)), expected, line);
    assert.equal(guard.isValidJson(name, Buffer.from(text), caller), expected.ok, line);
    if (call.arguments_text !== undefined) continue;
    // A message may echo a number, which a value no longer spells as the line did.
    const verdict = guard.check(name, call.arguments, caller);
    assert.deepEqual([verdict.kind, verdict.arguments], [expected.kind, expected.checked], line);
    assert.equal(guard.isValid(name, call.arguments, caller), expected.ok, line);
  }
  return given.length;
}

for (const folder of ["examples/billing", "tests/cases/field-reports"]) {
  test(folder, async () => {
    const files = ["tools.json", "calls.jsonl", "argwall.toml"].map((file) => join(ROOT, folder, file));
    assert.ok((await compare(...files)) > 0);
  });
}

test("the corpus", async (t) => {
  const corpus = outsideData(t, "corpus");
  if (!corpus) return;
  let count = 0;
  for (const file of jsonFiles(corpus)) {
    count += await compare(join(corpus, file), join(corpus, file.replace(".tools.json", ".calls.jsonl")));
  }
  assert.equal(count, 10_821);
});

const DIALECTS = [
  ["draft2020-12", "https://json-schema.org/draft/2020-12/schema", 2225, {}],
  ["draft2019-09", "https://json-schema.org/draft/2019-09/schema", 2174, {}],
  ["draft7", "http://json-schema.org/draft-07/schema#", 1721, { "optional/content.json": 4 }],
  ["draft6", "http://json-schema.org/draft-06/schema#", 1270, {}],
  ["draft4", "http://json-schema.org/draft-04/schema#", 937, { "optional/zeroTerminatedFloats.json": 1 }],
];

for (const [folder, dialect, total, exceptions] of DIALECTS) {
  test(`the JSON Schema suite, ${folder}`, (t) => {
    const suite = outsideData(t, "json-schema-test-suite");
    if (!suite) return;
    const remotes = jsonFiles(join(suite, "remotes")).map((file) => [
      `http://localhost:1234/${file}`,
      decode(read(suite, "remotes", file)),
    ]);
    const [tests, failures] = [join(suite, "tests", folder), {}];
    let count = 0;
    for (const file of jsonFiles(tests)) {
      for (const group of parseSpelt(read(tests, file))) {
        const source = spell(group.schema);
        const resources = new Map(source.includes("localhost:1234") ? remotes : []);
        const schema = new Schema(decode(source), { dialect, resources, formats: file.includes("format/") });
        for (const { data, valid } of group.tests) {
          const isValid = schema.isValidJson(Buffer.from(spell(data)));
          assert.equal(schema.isValid(decode(spell(data))), isValid, `${file}: ${source} on ${spell(data)}`);
          if (isValid !== valid) failures[file] = (failures[file] ?? 0) + 1;
          count++;
        }
      }
    }
    assert.deepEqual([count, failures], [total, exceptions]);
  });
}
