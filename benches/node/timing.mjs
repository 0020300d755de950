// Times rivals side by side: in turns, over rotated inputs, keeping the fastest round of each.

import { readdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const DATA = resolve(ROOT, process.env.ARGWALL_DATA ?? "../shared");
export const ROUNDS = Number(process.env.ROUNDS ?? 40);

export const read = (...path) => readFileSync(resolve(DATA, ...path), "utf8");
export const lines = (...path) =>
  read(...path)
    .split("\n")
    .filter((line) => line !== "");

/** The shapes that `shapes write` has put in the folder SHAPES. Arguments pick some by name. */
export function shapes() {
  const [folder, wanted] = [resolve(process.env.SHAPES), process.argv.slice(2)];
  const files = readdirSync(folder).filter((file) => file !== "tools.json");
  const all = files.map((file) => JSON.parse(read(folder, file)));
  return all.filter(({ name }) => wanted.length === 0 || wanted.includes(name));
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const geometricMean = (ratios) =>
  Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);

/**
 * Each of `passes` goes once over the same `count` inputs, and may be async. Gives the nanoseconds
 * for one input, by the name of the pass.
 */
export async function race(passes, count, rounds = ROUNDS) {
  const best = Object.fromEntries(Object.keys(passes).map((name) => [name, Infinity]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, pass] of Object.entries(passes)) {
      const start = process.hrtime.bigint();
      await pass();
      best[name] = Math.min(best[name], Number(process.hrtime.bigint() - start) / count);
    }
  }
  return best;
}

/** Prints a Markdown table. `columns` maps each heading to its cells, by the name of the row. */
export function printTable(title, columns) {
  const names = new Set(Object.values(columns).flatMap((column) => Object.keys(column)));
  const show = (cell = "-") => (typeof cell === "number" ? Math.round(cell).toLocaleString("en") : cell);
  const rows = [...names].map((name) => [
    name,
    ...Object.values(columns).map((column) => show(column[name])),
  ]);
  const head = [title, ...Object.keys(columns)];
  console.log([head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |\n`).join(""));
}
