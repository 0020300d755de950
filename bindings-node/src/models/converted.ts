// What a model has made of the arguments, as JSON for the policy's second look.

import { decode } from "../decode.js";
import { stringify } from "../encode.js";
import { translationOf } from "./describe.js";
import { inputOf } from "./transforms.js";

type Members = Record<string, unknown>;

/** Deeper than any limit of the policy's, and so refused. */
const MOST_DEPTH = 1025;

const isObject = (value: unknown): value is Members => typeof value === "object" && value !== null;

/**
 * JSON would have null for these, which no bound applies to. An infinity becomes the largest double. A
 * NaN that was not sent is a default for "none".
 */
function finite(value: unknown, sent: unknown): unknown {
  if (typeof value !== "number" || Number.isFinite(value)) return value;
  if (!Number.isNaN(value)) return Math.sign(value) * Number.MAX_VALUE;
  if (sent === undefined) return undefined;
  throw new RangeError("the model made NaN");
}

/** A date that stands for the text that was sent is written as that text, which the policy was written for. */
function dateValue(date: Date, sent: unknown): unknown {
  const isAsSent = typeof sent === "string" || typeof sent === "number";
  return isAsSent && new Date(sent).getTime() === date.getTime() ? sent : date.toJSON();
}

const isData = (value: object): boolean =>
  Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value) as object | null);

/** What a name has in common with its other spellings, such as `file_path` with `filePath`. */
const stemOf = (name: string): string => name.replaceAll(/[-_]/g, "").toLowerCase();

/** The members of `twin` that `members` lacks, each with the value of its other spelling if it has one. */
function takenAway(twin: Members, members: Members): Members {
  const added = Object.keys(members).filter((name) => !Object.hasOwn(twin, name));
  const respelled = new Map(added.map((name) => [stemOf(name), members[name]]));
  const lacking = Object.entries(twin).filter(([name]) => !Object.hasOwn(members, name));
  return Object.fromEntries(
    lacking.map(([name, value]) => {
      const other = respelled.get(stemOf(name));
      return [name, typeof other === typeof value && !isObject(other) ? other : value];
    }),
  );
}

class PlainWriter {
  readonly #keepsSent: boolean;
  readonly #outer = new Set<unknown>();

  /** `keepsSent`: a field that the model has taken away is still written, since the policy knows no other name. */
  constructor(keepsSent: boolean) {
    this.#keepsSent = keepsSent;
  }

  plain(given: unknown, sent: unknown): unknown {
    if (typeof given === "symbol") return sent;
    if (!isObject(given) && typeof given !== "function") return finite(given, sent);
    // A model may put a record of the application's, with cycles, in place of its id.
    if (this.#outer.has(given) || this.#outer.size > MOST_DEPTH) return sent ?? null;
    this.#outer.add(given);
    const input = inputOf(given);
    const before = input === undefined ? sent : this.plain(input, sent);
    const value = this.#contentOf(given as Members, before);
    const copy = isObject(value) && value !== before ? this.#copyOf(value, before) : value;
    this.#outer.delete(given);
    return copy;
  }

  #copyOf(value: Members, before: unknown): unknown {
    const twin = (isObject(before) ? before : {}) as Members;
    const inside = (key: string | number, item: unknown): unknown =>
      this.plain(item, Object.hasOwn(twin, key) ? twin[key] : undefined);
    if (Array.isArray(value)) return value.map((item, index) => inside(index, item));
    const members = Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inside(key, item)]));
    return this.#keepsSent && !Array.isArray(twin) ? { ...takenAway(twin, members), ...members } : members;
  }

  /** A value of a class as JSON can hold it. One that shows nothing of itself is known by what it was made of. */
  #contentOf(value: Members, before: unknown): unknown {
    if (value instanceof Date) return dateValue(value, before);
    if (value instanceof URL) return value.href;
    if (value instanceof Set) return [...value];
    if (value instanceof Map) return Object.fromEntries(value);
    if (isData(value)) return value;
    if (typeof value === "function" || ArrayBuffer.isView(value)) return before;
    // The decimal libraries' `toJSON` gives text, which no bound applies to.
    if (typeof value.toNumber === "function") return finite(value.toNumber(), before);
    // The date libraries' `valueOf` gives a number, or throws.
    if (typeof value.toJSON === "function" && typeof before !== "number") return finite(value.toJSON(), before);
    const primitive: unknown = value.valueOf?.();
    if (/^(number|bigint|string|boolean)$/.test(typeof primitive)) return finite(primitive, before);
    if (typeof value.toJSON === "function") return value.toJSON();
    // A field may have become a getter.
    const held = (name: string, was: unknown): unknown =>
      typeof value[name] === typeof was ? value[name] : was;
    if (isObject(before)) {
      const fields = Object.entries(before).map(([name, was]) => [name, held(name, was)]);
      return { ...Object.fromEntries(fields), ...value };
    }
    const [name, ...others] = Object.keys(value);
    return name !== undefined && others.length === 0 ? finite(held(name, before), before) : before;
  }
}

/** The JSON of `converted`, which `model` made of `sent`; `NaN`, which is refused, if it has none. */
export function convertedJson(model: unknown, converted: unknown, sent: unknown): string {
  try {
    const value = new PlainWriter(translationOf(model)?.reshapes ?? true).plain(converted, sent);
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
