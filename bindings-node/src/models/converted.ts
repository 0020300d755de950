// What a model has made of the arguments, as JSON for the policy's second look.

import { decode } from "../decode.js";
import { stringify } from "../encode.js";
import { translationOf } from "./describe.js";
import { inputOf } from "./transforms.js";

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
  /** Whether what it has written shows all that the handler gets. */
  isExact = true;
  readonly #keepsSent: boolean;
  readonly #outer = new Set<unknown>();

  /** `keepsSent`: a field that the model has taken away is still written, since the policy knows no other name. */
  constructor(keepsSent: boolean) {
    this.#keepsSent = keepsSent;
  }

  plain(given: unknown, sent: unknown): unknown {
    if (typeof given === "symbol") return this.#standIn(sent);
    if (!isObject(given) && typeof given !== "function") return finite(given);
    // A model may put a record of the application's, with cycles, in place of its id.
    if (this.#outer.has(given) || this.#outer.size > MOST_DEPTH) return this.#standIn(sent ?? null);
    this.#outer.add(given);
    const input = inputOf(given);
    const before = input === undefined ? sent : this.plain(input, sent);
    const value = this.#contentOf(given as Members, before);
    const copy = isObject(value) && value !== before ? this.#copyOf(value, before) : value;
    this.#outer.delete(given);
    return copy;
  }

  #standIn(value: unknown): unknown {
    this.isExact = false;
    return value;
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
    this.isExact = false;
    if (typeof value === "function" || ArrayBuffer.isView(value)) return before;
    // The decimal libraries' `toJSON` gives text, which no bound applies to.
    if (typeof value.toNumber === "function") return finite(value.toNumber());
    // The date libraries' `valueOf` gives a number, or throws.
    if (typeof value.toJSON === "function" && typeof before !== "number") return finite(value.toJSON());
    const primitive: unknown = value.valueOf?.();
    if (/^(number|bigint|string|boolean)$/.test(typeof primitive)) return finite(primitive);
    if (typeof value.toJSON === "function") return value.toJSON();
    if (isObject(before)) return { ...before, ...value };
    const held = Object.values(value);
    return held.length === 1 && typeof held[0] === typeof before ? finite(held[0]) : before;
  }
}

export interface ConvertedJson {
  /** `NaN`, which is refused, if the values have no JSON. */
  readonly json: string;
  /** Whether it shows all that the handler gets. */
  readonly isExact: boolean;
}

/** The JSON of `converted`, which `model` made of `sent`. */
export function convertedJson(model: unknown, converted: unknown, sent: unknown): ConvertedJson {
  const writer = new PlainWriter(translationOf(model)?.reshapes ?? true);
  try {
    const value = writer.plain(converted, sent);
    const isWhole = isObject(value) && !Array.isArray(value);
    return { json: stringify(isWhole ? value : sent), isExact: isWhole && writer.isExact };
  } catch {
    return { json: "NaN", isExact: false };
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
