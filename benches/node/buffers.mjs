// `isValidJson` on a Buffer beside `JSON.parse` and ajv, on each shape of the wide benchmark.

import Ajv7 from "ajv";
import Ajv2020 from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { Guard } from "../../bindings-node/dist/index.mjs";
import { geometricMean, printTable, race, shapes } from "./timing.mjs";

const columns = { argwall: {}, "JSON.parse + ajv": {}, gain: {} };
const gains = [];
for (const { name, group, schema, calls } of shapes()) {
  const Ajv = schema.$schema?.includes("draft-07") ? Ajv7 : Ajv2020;
  // Without a precision, ajv takes 0.07 for no multiple of 0.01.
  const options = { strict: false, logger: false, validateSchema: false, multipleOfPrecision: 6 };
  const ajv = addFormats(new Ajv(options)).compile(schema);
  const guard = new Guard([{ name, inputSchema: schema }], { policy: { standard: group === "document" } });
  const inputs = calls.map((text) => Buffer.from(text));
  const isValid = group !== "refusal";
  const pass = (check) => () => {
    for (const input of inputs) if (check(input) !== isValid) throw new Error(`${name}: wrong on ${input}`);
  };
  const times = await race(
    {
      ours: pass((input) => guard.isValidJson(name, input)),
      theirs: pass((input) => ajv(JSON.parse(input.toString()))),
    },
    inputs.length,
  );
  gains.push(times.theirs / times.ours);
  [columns.argwall[name], columns["JSON.parse + ajv"][name], columns.gain[name]] = [
    times.ours,
    times.theirs,
    gains.at(-1).toFixed(1),
  ];
}
printTable("ns, from a Buffer", columns);
console.log(
  `The gain's geometric mean is ${geometricMean(gains).toFixed(1)}, and its least ${Math.min(...gains).toFixed(1)}.\n`,
);
