// Installs each package from a path and from a git URL, which needs Rust. A git URL sees only what is committed.

import { readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import {
  checkCommand,
  checkNodePackage,
  checkPythonPackage,
  nodeProject,
  project,
  pythonProject,
  ROOT,
} from "./examples.mjs";
import { checkProxy } from "./proxy.mjs";

const GIT = pathToFileURL(resolve(ROOT)).href;
// What is installed does not depend on the profile, and every build reuses the checkout's dependencies.
const env = {
  ...process.env,
  ARGWALL_PROFILE: "dev",
  MATURIN_PEP517_ARGS: "--profile dev",
  CARGO_TARGET_DIR: resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target"),
  PYTHONPATH: "",
};

async function checkTheCommand(made, command) {
  await checkCommand(made, command);
  await checkProxy(made, env, command);
}

const crates = { "a path": ["--path", join(ROOT, "cli")], "a git URL": ["--git", GIT, "argwall-cli"] };
for (const [name, source] of Object.entries(crates))
  test(`cargo install, from ${name}`, async (t) => {
    const made = project(t, env);
    await made.output("cargo", "install", "--locked", "--debug", "--root", ".", ...source);
    await checkTheCommand(made, made.path("bin/argwall"));
  });

const projects = {
  "a path": (folder) => join(ROOT, folder),
  "a git URL": (folder) => `git+${GIT}#subdirectory=${folder}`,
  async "an sdist"(folder, { output, path }) {
    const maturin = join(env.CARGO_TARGET_DIR, "package-tools/bin/maturin");
    await output(maturin, "sdist", "--manifest-path", join(ROOT, folder, "Cargo.toml"), "--out", path(folder));
    return path(join(folder, readdirSync(path(folder))[0]));
  },
};
for (const [name, source] of Object.entries(projects))
  test(`pip install, from ${name}`, async (t) => {
    const made = await pythonProject(t, env);
    for (const folder of ["bindings-python", "cli"]) await made.pip("install", "--no-cache-dir", await source(folder, made));
    await checkPythonPackage(made);
    await checkTheCommand(made, made.path("venv/bin/argwall"));
  });

test("npm install, from a tarball of the checkout", async (t) => {
  const made = await nodeProject(t, env);
  // npm names the scripts that it runs first.
  const tarball = (await made.npm("pack", ROOT)).trim().split("\n").at(-1);
  await made.npm("install", "--ignore-scripts", made.path(tarball));
  await checkNodePackage(made);
});

test("npm install, from a git URL", async (t) => {
  const made = await nodeProject(t, env);
  await made.npm("install", `git+${GIT}`);
  await checkNodePackage(made);
});

test("the crates build from their own archives", (t) => {
  const names = ["argwall-core", "argwall-compiler", "argwall", "argwall-cli", "argwall-c"];
  const packages = names.map((name) => `--package=${name}`);
  return project(t, env).output("cargo", "package", "--locked", `--manifest-path=${ROOT}Cargo.toml`, ...packages);
});
