// The bytes of JSON text, in a buffer that is used again and again.

import { native, WriteFailure } from "./native.js";

const QUOTE = 0x22;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
/** For a longer string, a call to the addon costs less than a loop here. */
const SHORT_STRING = 48;
/** What the addon wants beyond the end of a string. */
const SPARE_BYTES = 512;
const MOST_NUMBER_BYTES = 24;
/** A larger buffer is not kept. */
export const MOST_REUSED_BYTES = 1 << 20;

/** Up to `MOST_REUSED_BYTES` it is a power of two, so that a buffer that could be kept never overshoots. */
function roundUp(count: number): number {
  return count > MOST_REUSED_BYTES ? count + (count >>> 1) : 1 << (32 - Math.clz32(count - 1));
}

/**
 * Names recur, so the bytes of recent ones are kept, each in the place that its hash gives. They are
 * moved as three doubles, which ASCII never makes NaN: with no loop, no branch is mispredicted.
 */
const NAME_PLACES = 512;
const NAME_BYTES = 24;
const names = Array.from({ length: NAME_PLACES }, () => "");
const nameWords = new Float64Array(3 * NAME_PLACES);

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

export class Writer {
  bytes = Buffer.allocUnsafeSlow(16 << 10);
  #view = viewOf(this.bytes);
  /** How many of `bytes` are written. */
  length = 0;
  /** `bytes.length`, which is slower to read. */
  #room = this.bytes.length;

  /** Makes room for `count` more bytes. */
  reserve(count: number): Buffer {
    if (this.length + count > this.#room) this.#grow(count);
    return this.bytes;
  }

  #grow(count: number): void {
    const larger = Buffer.allocUnsafeSlow(roundUp(this.length + count));
    this.bytes.copy(larger, 0, 0, this.length);
    this.bytes = larger;
    this.#view = viewOf(larger);
    this.#room = larger.length;
  }

  byte(byte: number): void {
    this.reserve(1)[this.length++] = byte;
  }

  ascii(text: string): void {
    const bytes = this.reserve(text.length);
    let at = this.length;
    for (let index = 0; index < text.length; index++) bytes[at++] = text.charCodeAt(index);
    this.length = at;
  }

  /** Writes an integer of 32 bits, with no string made of it. */
  integer(value: number): void {
    const bytes = this.reserve(11);
    let at = this.length;
    if (value < 0) bytes[at++] = 0x2d;
    let rest = Math.abs(value) >>> 0;
    for (let left = rest; left >= 10; left = (left / 10) >>> 0) at++;
    this.length = at + 1;
    do {
      const tens = (rest / 10) >>> 0;
      bytes[at--] = 0x30 + rest - 10 * tens;
      rest = tens;
    } while (rest > 0);
  }

  /** Writes a number that is no integer, not always in JavaScript's spelling. False if it is not finite. */
  fraction(value: number): boolean {
    const written = native.writeFraction(value, this.reserve(MOST_NUMBER_BYTES), this.length);
    this.length += written ?? 0;
    return written !== undefined;
  }

  /** Writes a string in its quotes. It writes nothing, and gives false, if it has a lone surrogate. */
  string(text: string): boolean {
    const count = text.length;
    if (count > SHORT_STRING) return this.#anyString(text);
    const bytes = this.reserve(count + 2);
    let at = this.length;
    bytes[at++] = QUOTE;
    for (let index = 0; index < count; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7f || code === QUOTE || code === BACKSLASH) return this.#anyString(text);
      bytes[at++] = code;
    }
    bytes[at++] = QUOTE;
    this.length = at;
    return true;
  }

  /** `string`, and a colon. */
  name(name: string): boolean {
    const count = name.length;
    if (count === 0 || count + 3 > NAME_BYTES) return this.#newName(name, -1);
    const ends = 131 * name.charCodeAt(0) + 29 * name.charCodeAt(count - 1);
    const place = (ends + 7 * name.charCodeAt(count >> 1) + count) & (NAME_PLACES - 1);
    if (names[place] !== name) return this.#newName(name, place);
    this.reserve(NAME_BYTES);
    const at = this.length;
    this.#view.setFloat64(at, nameWords[3 * place]!, true);
    this.#view.setFloat64(at + 8, nameWords[3 * place + 1]!, true);
    this.#view.setFloat64(at + 16, nameWords[3 * place + 2]!, true);
    this.length = at + count + 3;
    return true;
  }

  #newName(name: string, place: number): boolean {
    const at = this.length;
    if (!this.string(name)) return false;
    this.byte(COLON);
    if (place < 0 || this.length - at !== name.length + 3) return true;
    // What an earlier text left behind might be anything, a NaN too.
    const bytes = this.reserve(NAME_BYTES);
    for (let index = this.length; index < at + NAME_BYTES; index++) bytes[index] = 0;
    for (let word = 0; word < 3; word++) {
      nameWords[3 * place + word] = this.#view.getFloat64(at + 8 * word, true);
    }
    names[place] = name;
    return true;
  }

  #anyString(text: string): boolean {
    // A character takes from one byte to six. Most take one.
    for (let room = text.length + (text.length >> 2) + SPARE_BYTES; ; room *= 2.5) {
      const bytes = this.reserve(Math.ceil(room));
      const written = native.writeString(text, text.length, bytes, this.length + 1);
      if (written === undefined) throw new RangeError("there is not enough memory to read a string");
      if (written === WriteFailure.loneSurrogate) return false;
      if (written === WriteFailure.noRoom) continue;
      bytes[this.length] = QUOTE;
      this.length += 1 + written;
      this.byte(QUOTE);
      return true;
    }
  }
}

let idle: Writer | undefined;

/** An empty writer. It is the taker's alone, since a getter may itself check a call. */
export function takeWriter(): Writer {
  const writer = idle ?? new Writer();
  idle = undefined;
  writer.length = 0;
  return writer;
}

/** What it holds lasts until the next `takeWriter`. */
export function returnWriter(writer: Writer): void {
  if (writer.bytes.length <= MOST_REUSED_BYTES) idle = writer;
}
