// Installs the package outside the checkout, in each way that the guide gives, and runs its example.

import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { documentedExamples, ROOT, run, temporaryFolder, TSC } from "./support/common.mjs";

// Every build reuses the checkout's compiled dependencies.
const env = { ...process.env, CARGO_TARGET_DIR: resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target") };
const npm = (cwd, ...args) =>
  run("npm", [...args, "--no-audit", "--no-fund", "--prefer-offline"], { cwd, env, timeout: 1_500_000 });
const [example] = documentedExamples();

/** A new project with argwall installed from `source`, in which the example has been run. */
async function install(t, source, ...flags) {
  const cwd = temporaryFolder(t);
  writeFileSync(join(cwd, "package.json"), "{}");
  await npm(cwd, "install", source, ...flags);
  assert.deepEqual(
    readdirSync(join(cwd, "node_modules")).filter((name) => name[0] !== "."),
    ["argwall"],
  );
  for (const name of ["@modelcontextprotocol", "zod"])
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  writeFileSync(join(cwd, "example.mjs"), example.code);
  for (const flag of [[], ["--disallow-code-generation-from-strings"]]) {
    assert.equal((await run(process.execPath, [...flag, "example.mjs"], { cwd })).stdout, example.output);
  }
  return cwd;
}

test("a tarball from npm pack", async (t) => {
  const folder = temporaryFolder(t);
  await npm(ROOT, "pack", "--pack-destination", folder);
  const cwd = await install(t, join(folder, readdirSync(folder)[0]), "--ignore-scripts");

  // The typings need nothing else installed, and are themselves free of errors.
  mkdirSync(join(cwd, "types"));
  for (const extension of ["cts", "mts"])
    cpSync(join(ROOT, "bindings-node/test/types/schemas.cts"), join(cwd, `types/schemas.${extension}`));
  await run(
    process.execPath,
    [TSC, "--strict", "--noEmit", "--module", "node16", "types/schemas.cts", "types/schemas.mts"],
    { cwd },
  );

  const program = ["-p", "new (require('argwall').Schema)({ type: 'string' }).isValid(1)"];
  assert.equal((await run(process.execPath, program, { cwd })).stdout, "false\n");
  rmSync(
    join(cwd, `node_modules/argwall/bindings-node/dist/argwall.${process.platform}-${process.arch}.node`),
  );
  await assert.rejects(run(process.execPath, program, { cwd }), {
    stderr: /cannot load its binary[^]*npm pack/,
  });
});

test("a git URL", (t) => install(t, `git+${pathToFileURL(ROOT)}`));
