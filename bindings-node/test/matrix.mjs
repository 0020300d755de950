// Runs the adapter scenarios on the last release of every supported minor version of each SDK, and on
// some of fastmcp. It installs each under target/. Arguments pick the packages whose specifiers hold them.
/* oxlint-disable no-await-in-loop -- one version at a time */

import { copyFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, run } from "./support/common.mjs";
import { runScenarios } from "./support/scenarios.mjs";

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

// Each version runs an McpServer. The versions take turns at the two zods, the two revisions and the
// low-level Server, which that McpServer is built on.
const MATRIX = [
  ...range(17, 32).map((minor) => ({
    packages: [`@modelcontextprotocol/sdk@1.${minor}`, minor < 23 ? "zod@3" : "zod@4"],
    runs: [
      { kind: "sdk", zod: minor > 23 && minor % 2 ? "zod/v3" : "zod" },
      ...(minor % 5 === 2 ? [{ kind: "sdk-low" }] : []),
    ],
  })),
  ...range(0, 6).map((minor) => ({
    packages: [`@modelcontextprotocol/server@2.${minor}`, "zod@4"],
    runs: [
      { kind: "server", revision: minor % 2 ? "2026-07-28" : "2025-11-25" },
      ...(minor % 4 === 0 ? [{ kind: "server-low", revision: "2026-07-28" }] : []),
    ],
  })),
  // Before 3.15 it cannot be told to listen on loopback alone.
  {
    packages: ["fastmcp@3.14", "@modelcontextprotocol/sdk@1.17", "zod@3"],
    runs: [{ kind: "fastmcp", hasHttp: false }],
  },
  ...["3.25", "3.35", "4.0", "4"].map((version) => ({
    packages: [`fastmcp@${version}`, "zod@4"],
    runs: [{ kind: "fastmcp" }],
  })),
];

const wanted = process.argv.slice(2);
for (const { packages, runs } of MATRIX) {
  if (wanted.length > 0 && !wanted.some((part) => packages[0].includes(part))) continue;
  const folder = join(ROOT, "target/node-matrix");
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "private": true }\n');
  copyFileSync(new URL("versions/newest/load.mjs", import.meta.url), join(folder, "load.mjs"));
  await run("npm", ["install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", ...packages], { cwd: folder });
  const outcomes = await Promise.allSettled(runs.map((options) => runScenarios({ folder, ...options })));
  for (const [index, { status, reason }] of outcomes.entries()) {
    console.log(
      status === "fulfilled" ? "ok" : "FAILED",
      packages[0],
      ...Object.values(runs[index]),
      reason?.message ?? "",
    );
    if (reason) process.exitCode = 1;
  }
}
