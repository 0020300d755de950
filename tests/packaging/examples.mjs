// Projects outside the checkout, and the manual's examples as checks of what is installed in one.

import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { documentedExamples, ROOT, run, temporaryFolder, TSC } from "../../bindings-node/test/support/common.mjs";

export { ROOT, run, temporaryFolder };
export const [NODE_EXAMPLE] = documentedExamples();
export const { UV, PYTHON } = process.env;

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const blocks = (file, languages) =>
  Array.from(read(file).matchAll(new RegExp(`^\`\`\`(?:${languages})\n([^]*?)^\`\`\`$`, "gm")), (match) => match[1]);

/** An empty folder, and a way to run a program in it and get its output. */
export function project(t, env) {
  const folder = temporaryFolder(t);
  const output = async (program, ...args) =>
    (await run(program, args, { cwd: folder, env, timeout: 3_000_000 })).stdout;
  return { folder, output, path: (file) => join(folder, file) };
}

/** A project that has the SDK and a bundler, and not yet argwall. */
export async function nodeProject(t, env) {
  const made = project(t, env);
  const npm = (...args) => made.output("npm", ...args, "--no-audit", "--no-fund");
  for (const file of ["package.json", "package-lock.json"]) cpSync(join(ROOT, "tests/packaging", file), made.path(file));
  await npm("ci", "--ignore-scripts", "--prefer-offline");
  writeFileSync(made.path("example.mjs"), NODE_EXAMPLE.code);
  return { ...made, npm };
}

/** Likewise, with a virtual environment. */
export async function pythonProject(t, env) {
  const made = project(t, env);
  const python = made.path("venv/bin/python");
  await made.output(UV, "venv", "--seed", "--python", PYTHON, "venv");
  const [mcp] = read("bindings-python/requirements/mcp2.txt").match(/^mcp==.*/m);
  await made.output(UV, "pip", "install", "--python", python, mcp);
  return { ...made, python, pip: (...args) => made.output(python, "-m", "pip", ...args) };
}

export async function checkNodePackage({ output, path }) {
  for (const flag of [[], ["--disallow-code-generation-from-strings"]])
    assert.equal(await output("node", ...flag, "example.mjs"), NODE_EXAMPLE.output);
  assert.equal(await output("node", "-p", "new (require('argwall').Schema)({ type: 'string' }).isValid(1)"), "false\n");

  // The typings need nothing else installed, and are themselves free of errors.
  const typed = ["schemas.cts", "schemas.mts"];
  for (const file of typed) cpSync(join(ROOT, "bindings-node/test/types/schemas.cts"), path(file));
  await output("node", TSC, "--strict", "--noEmit", "--module", "node16", ...typed);
}

/** The package's README, and the ten-minute start. */
export async function checkPythonPackage({ output, path, python }) {
  cpSync(join(ROOT, "bindings-python/tests/readme_check.py"), path("readme_check.py"));
  await output(python, "readme_check.py");
  const texts = blocks("docs/start.md", "python|toml|text");
  for (const [at, file] of ["hotel.py", "argwall.toml", "try.py"].entries()) writeFileSync(path(file), texts[at]);
  assert.equal(await output(python, "try.py"), texts[3]);
}

/** The README's first command. */
export async function checkCommand({ output, path }, ...command) {
  for (const file of ["tools.json", "calls.jsonl"]) cpSync(join(ROOT, "examples", file), path(`examples/${file}`));
  const args = read("README.md").match(/ (check --tools .*)/)[1].split(" ");
  const [refusal] = blocks("README.md", "text");
  await assert.rejects(output(...command, ...args), ({ code, stdout }) => {
    for (const line of refusal.split("\n")) assert.ok(stdout.includes(line), `${line} is not in: ${stdout}`);
    return code === 1;
  });
}
