// Writes converted arguments so that two calls have the same JSON only if their handlers get the same.
//
// A derived idempotency key is made from it. So it names each class, and gives up on any object that
// may hold more than it shows.

import { stringify } from "../encode.js";

type Members = Record<string, unknown>;

const MOMENT = /^\d{4}-\d\d-\d\d/;

/** The text of an object of a decimal or date library, which shows all of it. */
function libraryText(value: Members): string {
  const text: unknown = typeof value.toJSON === "function" ? value.toJSON() : undefined;
  if (typeof text === "string" && (typeof value.toNumber === "function" || MOMENT.test(text))) return text;
  throw new TypeError("the object may hold more than it shows");
}

/** A cycle ends in a `RangeError`. */
function exact(value: unknown): unknown {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : { number: String(value) };
  if (typeof value === "bigint" || value === undefined) return { [typeof value]: String(value) };
  if (typeof value !== "object") throw new TypeError(`a ${typeof value} has no JSON`);
  const prototype = Object.getPrototypeOf(value) as object | null;
  switch (prototype) {
    case Array.prototype:
      return (value as unknown[]).map(exact);
    case Set.prototype:
    case Map.prototype:
      return { [value.constructor.name]: [...(value as Set<unknown>)].map(exact) };
    case URL.prototype:
      return { URL: String(value) };
    case Object.prototype:
    case null: {
      const members = Object.entries(value).filter(([, member]) => member !== undefined);
      return { object: Object.fromEntries(members.map(([name, member]) => [name, exact(member)])) };
    }
    default:
      return { [`class ${value.constructor.name}`]: libraryText(value as Members) };
  }
}

export function exactJson(converted: unknown): string | undefined {
  try {
    return stringify(exact(converted));
  } catch {
    return undefined;
  }
}
