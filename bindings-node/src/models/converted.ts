// What a model has made of the arguments, as JSON for the policy's second look.

import { decode } from "../decode.js";
import { stringify } from "../encode.js";
import { translationOf } from "./describe.js";

type Members = Record<string, unknown>;

/** Deeper than any limit of the policy's, and so refused. */
const MOST_DEPTH = 1025;

const isObject = (value: unknown): value is Members => typeof value === "object" && value !== null;

/** JSON would have null for NaN or an infinity, which no bound applies to. */
function finite(value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new RangeError(`the model made ${value}`);
  return value;
}

/** A date that stands for the text that was sent is written as that text, which the policy was written for. */
function dateValue(date: Date, sent: unknown): unknown {
  const isAsSent = typeof sent === "string" || typeof sent === "number";
  return isAsSent && new Date(sent).getTime() === date.getTime() ? sent : date.toJSON();
}

/** A value of a class as JSON can hold it. One that shows nothing of itself is known only by what was sent. */
function contentOf(value: Members, sent: unknown): unknown {
  if (value instanceof Date) return dateValue(value, sent);
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return Object.fromEntries(value);
  const prototype: unknown = Object.getPrototypeOf(value);
  if (Array.isArray(value) || prototype === Object.prototype || prototype === null) return value;
  if (ArrayBuffer.isView(value)) return sent;
  // The decimal libraries' `toJSON` gives text, which no bound applies to.
  const number: unknown = typeof value.toNumber === "function" ? value.toNumber() : value.valueOf?.();
  if (typeof number === "number" || typeof number === "bigint") return finite(number);
  if (typeof value.toJSON === "function") return value.toJSON();
  return isObject(sent) ? { ...sent, ...value } : sent;
}

function plain(given: unknown, sent: unknown, keepsSent: boolean, outer: Set<unknown>): unknown {
  if (typeof given === "function" || typeof given === "symbol") return sent;
  if (!isObject(given)) return finite(given);
  // A model may put a record of the application's, with cycles, in place of its id.
  if (outer.has(given) || outer.size > MOST_DEPTH) return sent ?? null;
  const [value, twin] = [contentOf(given, sent), (isObject(sent) ? sent : {}) as Members];
  if (!isObject(value) || value === sent) return value;
  outer.add(given);
  const inside = (key: string | number, item: unknown): unknown =>
    plain(item, Object.hasOwn(twin, key) ? twin[key] : undefined, keepsSent, outer);
  const members = (): Members =>
    Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inside(key, item)]));
  const copy = Array.isArray(value)
    ? value.map((item, index) => inside(index, item))
    : { ...(keepsSent && !Array.isArray(twin) && twin), ...members() };
  outer.delete(given);
  return copy;
}

/** The JSON of `converted`, which `model` made of `sent`; `NaN`, which is refused, if it has none. */
export function convertedJson(model: unknown, converted: unknown, sent: unknown): string {
  // A field that the model has taken away is written as it was sent: the policy knows it by no other name.
  const keepsSent = translationOf(model)?.reshapes ?? true;
  try {
    const value = plain(converted, sent, keepsSent, new Set());
    return stringify(isObject(value) && !Array.isArray(value) ? value : sent);
  } catch {
    return "NaN";
  }
}

function withTexts(value: unknown, before: unknown, after: unknown): unknown {
  if (typeof after === "string") {
    if (after === before || value === undefined) return value;
    if (typeof value === "string") return after;
    throw new TypeError("a path guard cannot rewrite what the model has made of its field");
  }
  if (!isObject(value) || !isObject(before) || !isObject(after)) return value;
  if (stringify(before) === stringify(after)) return value;
  if (value instanceof Set) return new Set(withTexts([...value], before, after) as unknown[]);
  if (value instanceof Map)
    return new Map([...value].map(([key, item]) => [key, withTexts(item, before[key], after[key])]));
  if (Array.isArray(value)) return value.map((item, index) => withTexts(item, before[index], after[index]));
  const members = Object.entries(value).map(([key, item]) => [key, withTexts(item, before[key], after[key])]);
  return Object.setPrototypeOf(Object.fromEntries(members), Object.getPrototypeOf(value) as object);
}

/** A copy of `converted` with the texts that the second look has changed, from the JSON `before` to `after`. */
export function withChanges(converted: unknown, before: string, after: string | undefined): unknown {
  return after === undefined ? converted : withTexts(converted, decode(before), decode(after));
}
