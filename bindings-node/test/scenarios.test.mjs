// The scenarios that every adapter must pass, on the oldest and the newest of each SDK. `matrix.mjs` has
// the versions between.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { runScenarios } from "./support/scenarios.mjs";

const RUNS = [
  ["oldest", { kind: "sdk" }],
  ["oldest", { kind: "server", zod: "zod4", revision: "2026-07-28" }],
  // It cannot be told to listen on loopback alone.
  ["oldest", { kind: "fastmcp", hasHttp: false }],
  ["newest", { kind: "sdk" }],
  ["newest", { kind: "sdk-low" }],
  ["newest", { kind: "server" }],
  ["newest", { kind: "server-low", revision: "2026-07-28" }],
  ["newest", { kind: "fastmcp" }],
];

describe("the adapter scenarios", { concurrency: 4 }, () => {
  for (const [age, options] of RUNS) {
    test(`the ${age} ${options.kind}`, async () => {
      const folder = fileURLToPath(new URL(`versions/${age}`, import.meta.url));
      assert.match(await runScenarios({ folder, ...options }), /^ok calls$/m);
    });
  }
});
