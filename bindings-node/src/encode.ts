// Values to JSON text.
//
// Arguments are written in one walk, which reads each member once and makes a plain copy as it
// goes: no getter, proxy or later change can make what is handed on differ from what was checked.
// At a limit, or at a value that JSON cannot hold, the walk stops and leaves a text that is refused.

import { randomUUID } from "node:crypto";
import { isSharedArrayBuffer, isUint8Array } from "node:util/types";
import { CompileError } from "./errors.js";
import { type LeftOut, type Limits, native, type Unwritable } from "./native.js";
import { MOST_REUSED_BYTES, returnWriter, takeWriter } from "./writer.js";

/** The JSON of a call's arguments. `bytes` may be overwritten by the next one, so use them at once. */
export interface Encoded {
  /** The JSON is the first `length` of them. */
  readonly bytes: Uint8Array;
  readonly length: number;
  /** Gives what the JSON stands for. */
  readonly copy: unknown;
  /** Whether the copy holds a number that reading the JSON would give another type. */
  readonly hasAmbiguousNumber: boolean;
  readonly fault: Unwritable | undefined;
  /** The long texts that the copy has, and the JSON has not. */
  readonly leftOut?: LeftOut | undefined;
}

/** What a walk gives once it has stopped. No copy is ever this, and it is the quickest to test for. */
const STOPPED = undefined;
/** Those of the engine itself, which no policy can raise. */
export const HIGHEST_LIMITS: Limits = { bytes: 256 << 20, depth: 1024 };
/** A text of this length takes longer to write than a second check of the rest. */
const LONG_TEXT = 4096;
const COMMA = 0x2c;
const { hasOwnProperty } = Object.prototype;

/** A container that is open, and those around it. */
interface Ancestry {
  readonly value: object;
  readonly depth: number;
  readonly parent: Ancestry | undefined;
}

class JsonWalk implements Encoded {
  readonly bytes: Uint8Array;
  readonly length: number;
  readonly copy: unknown;
  hasAmbiguousNumber = false;
  fault: Unwritable | undefined;
  leftOut: LeftOut | undefined;
  readonly #abridges: boolean;
  readonly #out = takeWriter();
  readonly #mostBytes: number;
  readonly #mostDepth: number;

  constructor(value: unknown, limits: Limits, abridges: boolean) {
    this.#abridges = abridges;
    this.#mostBytes = limits.bytes;
    this.#mostDepth = limits.depth;
    this.copy = this.#value(value, undefined);
    if (this.copy === STOPPED) this.#out.ascii("!");
    this.bytes = this.#out.bytes;
    this.length = this.#out.length;
    returnWriter(this.#out);
  }

  #stop(cause: string): typeof STOPPED {
    this.fault = { path: [], cause };
    return STOPPED;
  }

  #value(value: unknown, parent: Ancestry | undefined): unknown {
    if (this.#out.length > this.#mostBytes) return STOPPED;
    if (typeof value === "string") return this.#string(value);
    if (typeof value === "number" && (value | 0) === value) return (this.#out.integer(value), value);
    if (typeof value === "object" && value !== null) return this.#container(value, parent);
    return this.#otherScalar(value);
  }

  #otherScalar(value: unknown): unknown {
    if (typeof value === "number") {
      if (!Number.isFinite(value)) return this.#stop(String(value));
      if (Math.abs(value) > Number.MAX_SAFE_INTEGER) this.hasAmbiguousNumber = true;
    } else if (typeof value === "bigint") {
      this.hasAmbiguousNumber = true;
    } else if (typeof value !== "boolean" && value !== null) {
      return this.#stop(typeof value);
    }
    this.#out.ascii(`${value}`);
    return value;
  }

  #string(text: string): string | typeof STOPPED {
    if (text.length > this.#mostBytes) return this.#oversized(text);
    return this.#out.string(text) ? text : this.#stop("surrogate");
  }

  /** A string over the limit is refused for its size alone, so its content can stay behind. */
  #oversized(text: string): typeof STOPPED {
    const [out, length] = [this.#out, Buffer.byteLength(text)];
    out.reserve(length).fill(0x20, out.length, (out.length += length));
    return STOPPED;
  }

  #container(value: object, parent: Ancestry | undefined): unknown {
    const isArray = Array.isArray(value);
    if (!isArray && !isPlain(value)) return this.#stop(typeName(value));
    for (let open = parent; open !== undefined; open = open.parent) {
      if (open.value === value) return this.#stop("cycle");
    }
    this.#out.byte(isArray ? 0x5b : 0x7b);
    const here = { value, depth: parent === undefined ? 1 : parent.depth + 1, parent };
    if (here.depth > this.#mostDepth) return STOPPED;
    const copy = isArray ? this.#items(value, here) : this.#members(value as Record<string, unknown>, here);
    if (copy !== STOPPED) this.#out.byte(isArray ? 0x5d : 0x7d);
    return copy;
  }

  #items(items: unknown[], here: Ancestry): unknown {
    const copy: unknown[] = [];
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.#out.byte(COMMA);
      const item = this.#value(items[index], here);
      if (item === STOPPED) return this.#stoppedAt(index);
      copy.push(item);
    }
    return copy;
  }

  #members(members: Record<string, unknown>, here: Ancestry): unknown {
    const copy: Record<string, unknown> = {};
    let isFirst = true;
    // In this form, and not with `Object.keys`, V8 reads each member with no search for its name.
    for (const key in members) {
      if (!hasOwnProperty.call(members, key)) continue;
      const given = members[key];
      if (given === undefined) continue;
      if (!isFirst) this.#out.byte(COMMA);
      isFirst = false;
      if (key.length > this.#mostBytes) return this.#oversized(key);
      if (!this.#out.name(key)) return this.#stop("surrogate");
      const isLong = typeof given === "string" && given.length >= LONG_TEXT;
      const value = isLong && this.#leavesOut(key, given, here) ? given : this.#value(given, here);
      if (value === STOPPED) return this.#stoppedAt(key);
      if (key === "__proto__") {
        Object.defineProperty(copy, key, { value, writable: true, enumerable: true, configurable: true });
      } else {
        copy[key] = value;
      }
    }
    return copy;
  }

  #leavesOut(key: string, text: string, here: Ancestry): boolean {
    if (!this.#abridges || here.depth > 1 || !text.isWellFormed()) return false;
    (this.leftOut ??= []).push([key, text.length]);
    this.#out.ascii('"-"');
    return true;
  }

  #stoppedAt(step: string | number): typeof STOPPED {
    this.fault?.path.unshift(step);
    return STOPPED;
  }
}

/** Whether it is an object literal, of this realm or another, or has no prototype. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || !prototype || !Object.getPrototypeOf(prototype);
}

function typeName(value: object): string {
  const name: unknown = value.constructor?.name;
  return typeof name === "string" && name !== "" ? name : "object";
}

/** Writes a value that must be JSON as it stands. A member that is `undefined` is absent. */
export function encode(value: unknown, limits: Limits): Encoded {
  return new JsonWalk(value, limits, false);
}

/** `encode`, without the long texts at the top level. Only the addon can say that nothing reads them. */
export function encodeAbridged(value: unknown, limits: Limits): Encoded {
  return new JsonWalk(value, limits, true);
}

/** Takes JSON text as it is. There is no copy of the value; bytes are read in place. */
export function encodeText(text: Uint8Array | string): Encoded {
  let [json, fault]: [Uint8Array, Unwritable?] = [text as Uint8Array];
  if (typeof text === "string") {
    // Encoding would turn a lone surrogate into U+FFFD, which was never sent.
    if (!text.isWellFormed()) fault = { path: [], cause: "surrogate" };
    json = Buffer.from(fault ? "!" : text);
  } else if (!isUint8Array(text)) {
    throw new TypeError("JSON text must be a string, a Buffer or a Uint8Array");
  } else if (isSharedArrayBuffer(text.buffer)) {
    // Another thread could change it between the check and the reading.
    json = Buffer.from(text);
  }
  return { bytes: json, length: json.length, copy: undefined, hasAmbiguousNumber: false, fault };
}

/** The addon's yes or no to JSON text; `undefined` if it takes a full check to say. */
export function isValidText(id: number, tool: number, text: Uint8Array | string): boolean | undefined {
  if (typeof text !== "string") return native.isValid(id, tool, text);
  if (!text.isWellFormed()) return undefined;
  if (3 * text.length > MOST_REUSED_BYTES) return native.isValid(id, tool, Buffer.from(text));
  const writer = takeWriter();
  const bytes = writer.reserve(3 * text.length);
  returnWriter(writer);
  return native.isValid(id, tool, bytes, bytes.write(text));
}

export function textOf({ bytes, length }: Encoded): string {
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, length);
  return buffer.toString("utf8", 0, length);
}

/** The JSON of tools, a policy or a schema, from which nothing may silently drop out. */
export function encodeSetup(what: string, value: unknown): string {
  const encoded = encode(value, HIGHEST_LIMITS);
  if (encoded.copy !== STOPPED) return textOf(encoded);
  const cause = encoded.fault ? native.describeUnwritable(encoded.fault) : "it is too large or too deep";
  throw new CompileError(`${what} cannot be read as JSON: ${cause}`);
}

/** `JSON.stringify`, for a host's own callers, records and results. It can write a BigInt. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    const mark = randomUUID();
    const marked = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? mark + item : item));
    return marked.replaceAll(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}
