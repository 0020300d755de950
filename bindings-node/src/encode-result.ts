// A tool's result as the transport will write it, for the check of its `structuredContent`.
//
// Unlike the walk over arguments, this one makes no copy and explains no fault: it gives up on all that
// `JSON.stringify` would change or refuse, such as a `Date` or a cycle.

import { returnWriter, takeWriter, type Writer } from "./writer.js";

/** The JSON is the first `length` of `bytes`, which the next writer overwrites. */
export type ResultBytes = Pick<Writer, "bytes" | "length">;

const COMMA = 0x2c;
/** This is what stops a cycle. */
const MOST_DEPTH = 64;
const { hasOwnProperty } = Object.prototype;

function writeValue(out: Writer, value: unknown, depth: number): boolean {
  if (typeof value === "string") return out.string(value);
  if (typeof value === "number") {
    if ((value | 0) === value) return (out.integer(value), true);
    return Number.isInteger(value) ? (out.ascii(`${value}`), true) : out.fraction(value);
  }
  if (typeof value === "object" && value !== null) {
    if (depth === MOST_DEPTH || (value as { toJSON?: unknown }).toJSON !== undefined) return false;
    if (Array.isArray(value)) return writeItems(out, value, depth + 1);
    return value.constructor === Object && writeMembers(out, value as Record<string, unknown>, depth + 1);
  }
  if (typeof value !== "boolean" && value !== null) return false;
  return (out.ascii(`${value}`), true);
}

function writeItems(out: Writer, items: unknown[], depth: number): boolean {
  out.byte(0x5b);
  for (let index = 0; index < items.length; index++) {
    if (index > 0) out.byte(COMMA);
    if (!writeValue(out, items[index], depth)) return false;
  }
  return (out.byte(0x5d), true);
}

function writeMembers(out: Writer, members: Record<string, unknown>, depth: number): boolean {
  let isFirst = true;
  out.byte(0x7b);
  for (const key in members) {
    if (!hasOwnProperty.call(members, key)) continue;
    const value = members[key];
    if (value === undefined || (depth === 1 && key === "content")) continue;
    if (!isFirst) out.byte(COMMA);
    isFirst = false;
    if (!out.name(key) || !writeValue(out, value, depth)) return false;
  }
  return (out.byte(0x7d), true);
}

/** The JSON of `result` without its `content`; `undefined` if it takes `JSON.stringify` to say. */
export function encodeResult(result: object): ResultBytes | undefined {
  const out = takeWriter();
  const isWritten = writeValue(out, result, 0);
  returnWriter(out);
  return isWritten ? out : undefined;
}
