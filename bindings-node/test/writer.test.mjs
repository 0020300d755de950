// The bytes that values are checked as, against the engine's own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { encode, textOf } from "../dist/encode.js";
import { encodeResult } from "../dist/encode-result.js";

const LIMITS = { bytes: 1 << 24, depth: 128 };
const agree = (value) => assert.equal(textOf(encode(value, LIMITS)), JSON.stringify(value));

test("every character, alone and in a run", () => {
  const points = Array.from({ length: 0x10000 }, (_, point) => point).concat(0x10000, 0x1f600, 0x10ffff);
  const characters = points.map((point) => String.fromCodePoint(point)).filter((text) => text.isWellFormed());
  agree(characters);
  agree(characters.join(""));
});

test("an escape, a pair or half of one, at each place around the ends of blocks", () => {
  for (let before = 0; before < 132; before++) {
    for (const after of [0, 1, 63, 64]) {
      const around = (middle) => "a".repeat(before) + middle + "z".repeat(after);
      for (const middle of ["", '"', "\0\\", "é\n", "\u0122", "\u8022", "😀", "😀😀"]) {
        agree(around(middle));
      }
      for (const middle of ["\ud83d", "\ude00", "\ude00\ud83d", "\ud83d😀", "😀\ude00"]) {
        assert.equal(encode(around(middle), LIMITS).fault.cause, "surrogate");
      }
    }
  }
});

test("strings that outgrow their buffer", () => {
  for (const count of [3000, 100_000, 600_000]) agree(["before", "\x01".repeat(count), "€".repeat(count), 1]);
});

test("integers of every length", () => {
  const powers = Array.from({ length: 23 }, (_, power) => 10 ** power).concat(2 ** 31, 2 ** 32);
  agree([-0, 0.5, powers.flatMap((power) => [power - 1, power, 1 - power, -power, -1 - power])]);
});

test("names that recur, or share a place with another", () => {
  const names = Array.from({ length: 26 }, (_, count) =>
    ["a", "b", "é", '"', "\x7f"].map((mark) => `x${mark}`.padEnd(count, "y").slice(0, count)),
  ).flat();
  for (const name of [...names, ...names]) agree([{ [name]: "ÿ".repeat(30) }, { [name]: 1, next: 2 }]);
});

test("inherited members are not written", () => {
  agree(Object.assign(Object.create(Object.assign(Object.create(null), { inherited: 1 })), { own: 2 }));
});

test("a result is written without its own content, and its fractions keep their digits", () => {
  const inner = { content: ["kept", null, true, {}, [], -0, 2 ** 31, 1e21], absent: undefined };
  const written = encodeResult({ content: [{ type: "text" }], structuredContent: inner, isError: false });
  assert.equal(textOf(written), JSON.stringify({ structuredContent: inner, isError: false }));

  const fractions = [Number.MIN_VALUE, -2.2250738585072014e-308, -0.000012345678901234568, 2 ** 52 - 0.5];
  for (let step = 1; step < 20_000; step++) fractions.push(Math.sin(step) * 10 ** ((step % 40) - 30));
  const digits = (json) => json.split(",").map((text) => text.replace(/e.*|\D/g, "").replace(/^0+/, ""));
  const text = textOf(encodeResult(fractions));
  assert.deepEqual([JSON.parse(text), digits(text)], [fractions, digits(JSON.stringify(fractions))]);
});

test("a result that the engine would change or refuse is left to it", () => {
  const [cycle, list] = [{}, Object.assign([1], { toJSON: () => "list" })];
  cycle.again = [cycle, cycle];
  const hidden = Object.defineProperty({}, "toJSON", { value: () => 1 });
  const values = [new Date(0), NaN, -Infinity, [undefined], () => 1, Object(1), 1n, "\ud800", new Map()];
  for (const value of [...values, cycle, list, hidden])
    assert.equal(encodeResult({ structuredContent: { value } }), undefined);
});
