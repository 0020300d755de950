// Builds dist/: the addon with Cargo, and the JavaScript with tsc. ARGWALL_PROFILE names the Cargo
// profile; by default it is `release`. Arguments tell `cargo build` what to build, in place of this crate.

import { spawnSync } from "node:child_process";
import { copyFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));

/** Runs a program, and gives its output. Nothing goes to stdout, where `npm pack` names its tarball. */
function run(program, args) {
  const options = { cwd: here, stdio: ["ignore", "pipe", "inherit"], encoding: "utf8", maxBuffer: 1 << 28 };
  const { error, status, stdout } = spawnSync(program, args, options);
  if (status === 0) return stdout;
  const isRustMissing = program === "cargo" && error?.code === "ENOENT";
  if (isRustMissing)
    console.error("Building argwall needs Rust, but `cargo` was not found: see https://rustup.rs");
  else if (error || program !== "cargo") console.error(error ?? stdout);
  process.exit(1);
}

const profile = process.env.ARGWALL_PROFILE ?? "release";
const format = "--message-format=json-render-diagnostics";
const selection = process.argv.length > 2 ? process.argv.slice(2) : ["-p", "argwall-node"];
const library = run("cargo", ["build", "--locked", "--profile", profile, format, ...selection])
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .filter(({ reason, target }) => reason === "compiler-artifact" && target.name === "argwall_node")
  .flatMap(({ filenames }) => filenames)
  .find((file) => /\.(so|dylib|dll)$/.test(file));

const manifest = createRequire(import.meta.url).resolve("typescript/package.json");
rmSync(join(here, "dist"), { recursive: true, force: true });
run(process.execPath, [join(dirname(manifest), "bin", "tsc"), "-p", "."]);
copyFileSync(library, join(here, "dist", `argwall.${process.platform}-${process.arch}.node`));
