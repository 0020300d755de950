// Values to JSON text.
//
// Arguments are written in one walk, which reads each member once and makes a plain copy as it
// goes: no getter, proxy or later change can make what is handed on differ from what was checked.
// At a limit, or at a value that JSON cannot hold, the walk stops and leaves a text that is refused.

import { randomUUID } from "node:crypto";
import { isSharedArrayBuffer, isUint8Array } from "node:util/types";
import { CompileError } from "./errors.js";
import { type Limits, native, type Unwritable } from "./native.js";

/** The JSON of a call's arguments. `json` may be overwritten by the next one, so use it at once. */
export interface Encoded {
  readonly json: Uint8Array;
  /** Gives what the JSON stands for. */
  readonly copy: unknown;
  /** Whether the copy holds a number that reading the JSON would give another type. */
  readonly hasAmbiguousNumber: boolean;
  readonly fault: Unwritable | undefined;
}

const STOPPED = Symbol("stopped");
/** Longer strings are left to the engine. */
const SHORT_STRING = 96;
/** A larger buffer is not kept. */
const KEPT_BYTES = 1 << 20;
const SETUP_LIMITS: Limits = { bytes: 256 << 20, depth: 1024 };
const [QUOTE, COMMA, COLON, BACKSLASH] = [0x22, 0x2c, 0x3a, 0x5c];

/** Taken while in use, since a getter may itself check a call. */
let idle: Buffer | undefined;

class Walk implements Encoded {
  json: Uint8Array;
  copy: unknown;
  hasAmbiguousNumber = false;
  fault: Unwritable | undefined;
  #bytes = idle ?? Buffer.allocUnsafeSlow(16 << 10);
  #at = 0;
  readonly #limits: Limits;
  readonly #ancestors: object[] = [];

  constructor(value: unknown, limits: Limits) {
    idle = undefined;
    this.#limits = limits;
    this.copy = this.#value(value);
    if (this.copy === STOPPED) this.#ascii("!");
    this.json = new Uint8Array(this.#bytes.buffer, 0, this.#at);
    if (this.#bytes.length <= KEPT_BYTES) idle = this.#bytes;
  }

  #reserve(count: number): Buffer {
    if (this.#at + count > this.#bytes.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(this.#at + count, 2 * this.#bytes.length));
      this.#bytes.copy(larger, 0, 0, this.#at);
      this.#bytes = larger;
    }
    return this.#bytes;
  }

  #byte(byte: number): void {
    this.#reserve(1)[this.#at++] = byte;
  }

  #ascii(text: string): void {
    const bytes = this.#reserve(text.length);
    let at = this.#at;
    for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
    this.#at = at;
  }

  #stop(cause: string): typeof STOPPED {
    this.fault = { path: [], cause };
    return STOPPED;
  }

  #value(value: unknown): unknown {
    if (this.#at > this.#limits.bytes) return STOPPED;
    if (typeof value === "string") return this.#string(value);
    if (typeof value === "object" && value !== null) return this.#container(value);
    if (typeof value === "number") {
      if (!Number.isFinite(value)) return this.#stop(String(value));
      if (Math.abs(value) > Number.MAX_SAFE_INTEGER) this.hasAmbiguousNumber = true;
    } else if (typeof value === "bigint") {
      this.hasAmbiguousNumber = true;
    } else if (typeof value !== "boolean" && value !== null) {
      return this.#stop(typeof value);
    }
    this.#ascii(`${value}`);
    return value;
  }

  #string(text: string): string | typeof STOPPED {
    if (text.length > SHORT_STRING) return this.#anyString(text);
    const bytes = this.#reserve(text.length + 2);
    let at = this.#at;
    bytes[at++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7e || code === QUOTE || code === BACKSLASH) {
        return this.#anyString(text);
      }
      bytes[at++] = code;
    }
    bytes[at++] = QUOTE;
    this.#at = at;
    return text;
  }

  #anyString(text: string): string | typeof STOPPED {
    if (!text.isWellFormed()) return this.#stop("surrogate");
    // A string over the limit is refused for its size alone, so its content can stay behind.
    if (text.length > this.#limits.bytes) {
      const length = Buffer.byteLength(text);
      this.#reserve(length).fill(0x20, this.#at, (this.#at += length));
      return STOPPED;
    }
    const quoted = JSON.stringify(text);
    const room = quoted.length < KEPT_BYTES / 8 ? 3 * quoted.length : Buffer.byteLength(quoted);
    const written = this.#reserve(room).write(quoted, this.#at);
    this.#at += written;
    return text;
  }

  #container(value: object): unknown {
    const isArray = Array.isArray(value);
    if (!isArray && !isPlain(value)) return this.#stop(typeName(value));
    if (this.#ancestors.includes(value)) return this.#stop("cycle");
    this.#byte(isArray ? 0x5b : 0x7b);
    if (this.#ancestors.push(value) > this.#limits.depth) return STOPPED;
    const copy = isArray ? this.#items(value) : this.#members(value as Record<string, unknown>);
    this.#ancestors.pop();
    if (copy !== STOPPED) this.#byte(isArray ? 0x5d : 0x7d);
    return copy;
  }

  #items(items: unknown[]): unknown {
    const copy: unknown[] = [];
    for (let index = 0; index < items.length; index++) {
      if (index > 0) this.#byte(COMMA);
      const item = this.#value(items[index]);
      if (item === STOPPED) return this.#stoppedAt(index);
      copy.push(item);
    }
    return copy;
  }

  #members(members: Record<string, unknown>): unknown {
    const copy: Record<string, unknown> = {};
    let isFirst = true;
    for (const key of Object.keys(members)) {
      const given = members[key];
      if (given === undefined) continue;
      if (!isFirst) this.#byte(COMMA);
      isFirst = false;
      if (this.#string(key) === STOPPED) return STOPPED;
      this.#byte(COLON);
      const value = this.#value(given);
      if (value === STOPPED) return this.#stoppedAt(key);
      if (key === "__proto__") {
        Object.defineProperty(copy, key, { value, writable: true, enumerable: true, configurable: true });
      } else {
        copy[key] = value;
      }
    }
    return copy;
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
  return new Walk(value, limits);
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
  return { json, copy: undefined, hasAmbiguousNumber: false, fault };
}

/** The addon's yes or no to JSON text; `undefined` if it takes a full check to say. */
export function isValidText(id: number, tool: number, text: Uint8Array | string): boolean | undefined {
  if (typeof text !== "string") return native.isValid(id, tool, text);
  if (!text.isWellFormed()) return undefined;
  if (3 * text.length > KEPT_BYTES) return native.isValid(id, tool, Buffer.from(text));
  if (idle === undefined || idle.length < 3 * text.length) idle = Buffer.allocUnsafeSlow(KEPT_BYTES);
  return native.isValid(id, tool, idle, idle.write(text));
}

export function textOf(json: Uint8Array): string {
  return (Buffer.isBuffer(json) ? json : Buffer.from(json.buffer, json.byteOffset, json.length)).toString();
}

/** The JSON of tools, a policy or a schema, from which nothing may silently drop out. */
export function encodeSetup(what: string, value: unknown): string {
  const { json, copy, fault } = encode(value, SETUP_LIMITS);
  if (copy !== STOPPED) return textOf(json);
  const cause = fault ? native.describeUnwritable(fault) : "it is too large or too deep";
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
