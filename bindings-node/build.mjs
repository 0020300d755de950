// Builds dist/: the addon with Cargo, and the JavaScript with tsc. ARGWALL_PROFILE names the Cargo
// profile; by default it is `release`. Arguments tell `cargo build` what to build, in place of this crate.
// `--javascript-to FOLDER` builds only the JavaScript, into that folder.

import { spawnSync } from "node:child_process";
import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const require = createRequire(import.meta.url);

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

function buildAddon(selection) {
  const profile = process.env.ARGWALL_PROFILE ?? "release";
  const format = "--message-format=json-render-diagnostics";
  return run("cargo", ["build", "--locked", "--profile", profile, format, ...selection])
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ reason, target }) => reason === "compiler-artifact" && target.name === "argwall_node")
    .flatMap(({ filenames }) => filenames)
    .find((file) => /\.(so|dylib|dll)$/.test(file));
}

function buildJavaScript(into) {
  const tsc = join(dirname(require.resolve("typescript/package.json")), "bin", "tsc");
  run(process.execPath, [tsc, "-p", ".", "--outDir", into]);
  // A copy for bundlers. In a bundle that is an ES module, CommonJS cannot load Node's own modules.
  const asModules = ["--module", "es2022", "--moduleResolution", "bundler", "--declaration", "false"];
  run(process.execPath, [tsc, "-p", ".", ...asModules, "--outDir", join(into, "esm")]);
  writeFileSync(join(into, "esm/package.json"), '{ "type": "module" }\n');
}

const args = process.argv.slice(2);
if (args[0] === "--javascript-to") {
  buildJavaScript(resolve(args[1]));
} else {
  const addon = buildAddon(args.length > 0 ? args : ["-p", "argwall-node"]);
  const dist = join(here, "dist");
  rmSync(dist, { recursive: true, force: true });
  buildJavaScript(dist);
  copyFileSync(addon, join(dist, `argwall.${require("./dist/platform.js").PLATFORM}.node`));
}
