// argwall beside ajv, zod and ata-validator, from a Buffer, a string and a parsed object. Formats are
// asserted. Every rival must give the expected answer to every input, each time that it is timed.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { compileFunction } from "node:vm";
import Ajv7 from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { Validator } from "ata-validator";
import { z } from "zod";
import { Guard } from "../../bindings-node/dist/index.mjs";
import { DATA, geometricMean, lines, printTable, race, read } from "./timing.mjs";

/** The work on one call `c`, by what it starts from. */
const RIVALS = {
  "from a Buffer": {
    "argwall isValidJson": "c.guard.isValidJson(c.name, c.bytes)",
    "argwall checkJson": "c.guard.checkJson(c.name, c.bytes).ok",
    "JSON.parse + ajv": "c.ajv(JSON.parse(c.bytes.toString()))",
    "JSON.parse + zod compiled": "z.validate(c.zodCompiled, JSON.parse(c.bytes.toString()))",
    "JSON.parse + ata": "c.ata.isValidObject(JSON.parse(c.bytes.toString()))",
    "ata isValid": "c.ata.isValid(c.bytes)",
    "ata isValidJSON": "c.ata.isValidJSON(c.bytes.toString())",
  },
  "from a string": {
    "argwall isValidJson": "c.guard.isValidJson(c.name, c.text)",
    "argwall checkJson": "c.guard.checkJson(c.name, c.text).ok",
    "JSON.parse + ajv": "c.ajv(JSON.parse(c.text))",
    "JSON.parse + zod compiled": "z.validate(c.zodCompiled, JSON.parse(c.text))",
    "ata isValidJSON": "c.ata.isValidJSON(c.text)",
  },
  "from an object": {
    "argwall isValid": "c.guard.isValid(c.name, c.value)",
    "argwall check": "c.guard.check(c.name, c.value).ok",
    ajv: "c.ajv(c.value)",
    "zod safeParse": "c.zod.safeParse(c.value).success",
    "zod compiled": "z.validate(c.zodCompiled, c.value)",
    ata: "c.ata.isValidObject(c.value)",
  },
};

/** A function of its own for each rival and workload, so that none spoils another's inlining. */
function pass(work, calls, isValid) {
  const body = `return () => { for (const c of calls) if (${work} !== ${isValid}) throw new Error("wrong on " + c.text); }`;
  return compileFunction(body, ["calls", "z"])(calls, z);
}

function peers(schema) {
  const Ajv = schema.$schema?.includes("draft-07") ? Ajv7 : Ajv2020;
  const ajv = addFormats(new Ajv({ strict: false, logger: false, validateSchema: false })).compile(schema);
  const zod = z.fromJSONSchema(schema);
  return { ajv, zod, zodCompiled: z.compile(zod), ata: new Validator(schema, { useDefaults: false }) };
}

function callOf(guard, name, compiled, text) {
  const bytes = Buffer.from(text);
  return { guard, name, ...compiled, bytes, text: bytes.toString(), value: JSON.parse(text) };
}

function* workloads() {
  const { tools } = JSON.parse(read("workloads/tools.json"));
  const guard = new Guard(tools);
  for (const { name, inputSchema } of tools) {
    const compiled = peers(inputSchema);
    yield [name, lines(`workloads/${name}.jsonl`).map((text) => callOf(guard, name, compiled, text))];
  }
  yield ["corpus", corpus()];
}

/** The corpus's valid calls, but for those that any rival cannot compile or does not accept. */
function corpus() {
  const works = Object.values(RIVALS).flatMap(Object.values);
  const isAcceptedByAll = compileFunction(`return ${works.join(" && ")}`, ["c", "z"]);
  const [kept, files] = [
    [],
    readdirSync(join(DATA, "corpus")).filter((file) => file.endsWith(".tools.json")),
  ];
  let total = 0;
  for (const file of files) {
    const listed = JSON.parse(read("corpus", file));
    const calls = lines("corpus", file.replace(".tools.json", ".calls.jsonl")).map((line) =>
      JSON.parse(line),
    );
    const guard = new Guard(listed);
    for (const { name, inputSchema } of listed.tools ?? listed) {
      const texts = calls
        .filter((call) => call.valid && call.name === name)
        .map((call) => JSON.stringify(call.arguments));
      total += texts.length;
      try {
        const compiled = peers(inputSchema);
        kept.push(
          ...texts
            .map((text) => callOf(guard, name, compiled, text))
            .filter((call) => isAcceptedByAll(call, z)),
        );
      } catch {
        continue;
      }
    }
  }
  console.log(`corpus: ${kept.length} of its ${total} valid calls are accepted by every rival\n`);
  return kept;
}

const tables = Object.fromEntries(Object.keys(RIVALS).map((title) => [title, {}]));
const gains = [];
for (const [workload, calls] of workloads()) {
  for (const [title, rivals] of Object.entries(RIVALS)) {
    const passes = Object.entries(rivals).map(([name, work]) => [
      name,
      pass(work, calls, workload !== "invalid"),
    ]);
    const times = await race(Object.fromEntries(passes), calls.length);
    const [ours, , ajv, ...others] = Object.values(times);
    const ratios = { "ajv / argwall": ajv / ours, "fastest peer / argwall": Math.min(ajv, ...others) / ours };
    tables[title][workload] = {
      ...times,
      ...Object.fromEntries(Object.entries(ratios).map(([name, ratio]) => [name, ratio.toFixed(2)])),
    };
    if (title === "from a Buffer") gains.push(ajv / ours);
  }
}
for (const [title, columns] of Object.entries(tables)) printTable(`ns, ${title}`, columns);
const mean = geometricMean(gains);
console.log(
  `From a Buffer, JSON.parse + ajv takes ${mean.toFixed(2)} times as long as argwall (geometric mean).\n`,
);
