// Checked JSON text to values. An integer that a double cannot hold becomes a BigInt.

import type { Encoded } from "./encode.js";

type Container = Record<string, unknown>;

/** Every unsafe integer has at least 16 digits. */
const LONG_NUMBER = /\d{16}/;
const NUMBER_OR_QUOTE = /-?\d[\d.eE+-]*|"/g;
const INTEGER = /^-?\d+$/;

export function decode(json: string): unknown {
  return decodeWith(json, (_, digits) => BigInt(digits));
}

/** A stored result, as its handler gave it: a number that a double wrote is a double again. */
export function decodeStored(json: string): unknown {
  return decodeWith(json, (rounded, digits) => (`${rounded}` === digits ? rounded : BigInt(digits)));
}

function decodeWith(json: string, unsafe: (rounded: number, digits: string) => number | bigint): unknown {
  const value: unknown = JSON.parse(json);
  const quoted = LONG_NUMBER.test(json) ? quoteUnsafeIntegers(json) : json;
  if (quoted.length === json.length) return value;
  return reconcile(value, JSON.parse(quoted), (rounded, digits) =>
    typeof rounded === "number" && typeof digits === "string" ? unsafe(rounded, digits) : rounded,
  );
}

/** Arguments that the check has changed. A number that it left alone keeps the type it came with. */
export function decodeChanged(json: string, sent: Encoded): unknown {
  if (!sent.hasAmbiguousNumber) return decode(json);
  return reconcile(decode(json), sent.copy, (read, given) =>
    isNumeric(read) && isNumeric(given) && `${read}` === `${given}` ? given : read,
  );
}

function isNumeric(value: unknown): boolean {
  return typeof value === "number" || typeof value === "bigint";
}

function quoteUnsafeIntegers(json: string): string {
  let [quoted, done] = ["", 0];
  NUMBER_OR_QUOTE.lastIndex = 0;
  for (let match; (match = NUMBER_OR_QUOTE.exec(json));) {
    const token = match[0];
    if (token === '"') {
      let at = match.index + 1;
      while (at < json.length && json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
      NUMBER_OR_QUOTE.lastIndex = at + 1;
    } else if (INTEGER.test(token) && !Number.isSafeInteger(Number(token))) {
      quoted += `${json.slice(done, match.index)}"${token}"`;
      done = match.index + token.length;
    }
  }
  return quoted + json.slice(done);
}

/** Replaces each scalar of `value` with `choose` of it and of what `twin` has in the same place. */
function reconcile(
  value: unknown,
  twin: unknown,
  choose: (scalar: unknown, twin: unknown) => unknown,
): unknown {
  if (typeof value !== "object" || value === null) return choose(value, twin);
  if (typeof twin !== "object" || twin === null) return value;
  // Each key is an own property already, so assigning to `__proto__` sets no prototype.
  for (const key of Object.keys(value).filter((name) => Object.hasOwn(twin, name))) {
    const members = value as Container;
    members[key] = reconcile(members[key], (twin as Container)[key], choose);
  }
  return value;
}
