// Installs the packages in $PACKAGES as from a registry, with no Rust on the PATH.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, describe, test } from "node:test";
import {
  checkCommand,
  checkNodePackage,
  checkPythonPackage,
  NODE_EXAMPLE,
  nodeProject,
  project,
  pythonProject,
  run,
  temporaryFolder,
  UV,
} from "./examples.mjs";
import { checkProxy, SERVER } from "./proxy.mjs";
import { serve } from "./registry.mjs";

const { PACKAGES } = process.env;
const PATH = temporaryFolder({ after });
for (const name of ["node", "npm", "npx", "sh"])
  symlinkSync((await run("which", [name])).stdout.trim(), join(PATH, name));
const env = { ...process.env, PATH, PYTHONPATH: "", npm_config_update_notifier: "false" };
const registry = [`--registry=${await serve(PACKAGES)}`, `--cache=${temporaryFolder({ after })}`, "--noproxy=127.0.0.1"];
const wheels = ["--no-index", "--find-links", PACKAGES];

describe("the built packages", { concurrency: 2 }, () => {
  test("argwall from npm", async (t) => {
    const made = await nodeProject(t, env);
    const { npm, output, path } = made;
    await npm("install", "argwall", "--ignore-scripts", ...registry);
    const [name, ...others] = readdirSync(path("node_modules")).filter((each) => each.startsWith("argwall-"));
    assert.deepEqual(others, []);
    const [installed, platform] = [path(`node_modules/${name}`), name.slice("argwall-".length)];
    const binary = join(installed, `argwall.${platform}.node`);
    await checkNodePackage(made);

    // CommonJS has no top-level `await`.
    const wrapped = NODE_EXAMPLE.code.replace(/^(?:import .*\n)+/, "$&(async () => {") + "})();";
    writeFileSync(path("bundled.mjs"), wrapped);
    for (const [format, file] of Object.entries({ esm: "out/server.mjs", cjs: "out/server.cjs" }))
      await t.test(`bundled as ${format}`, async (t) => {
        const options = ["--bundle", "--minify", "--platform=node", `--format=${format}`, `--outfile=${file}`];
        await output(path("node_modules/.bin/esbuild"), "bundled.mjs", ...options);
        assert.equal(await output("node", file), NODE_EXAMPLE.output);

        const alone = project(t, env);
        cpSync(path(file), alone.path(basename(file)));
        await assert.rejects(alone.output("node", basename(file)), {
          stderr: new RegExp(`Error: argwall has no binary .* was bundled into .* Copy ${basename(binary)} into`),
        });
        cpSync(binary, alone.path(basename(binary)));
        assert.equal(await alone.output("node", basename(file)), NODE_EXAMPLE.output);
      });

    await t.test("the error names the cause", async () => {
      const fails = (stderr) => assert.rejects(output("node", "-e", "require('argwall')"), { stderr });
      const edit = (file, change) => writeFileSync(path(file), change(readFileSync(path(file), "utf8")));
      const manifest = "node_modules/argwall/package.json";

      edit("node_modules/argwall/bindings-node/dist/addon.js", (text) => text.replace(/VERSION = "/, "$&9"));
      await fails(/Error: argwall 9[\d.]+ cannot use .* which is of version \d/);
      writeFileSync(binary, "not a library");
      await fails(/Error: argwall found its binary, but cannot load it: .*\.node/);
      renameSync(installed, path("node_modules/argwall-win32-x64"));
      await fails(/Error: .* argwall-win32-x64 is installed, but not .* made for another platform/);
      rmSync(path("node_modules/argwall-win32-x64"), { recursive: true });
      await fails(new RegExp(`Error: .* ${name} is not installed.* --omit=optional`));
      edit(manifest, (text) => text.replace(name, "argwall-aix-ppc64"));
      await fails(/Error: .* binaries are made only for .*aix-ppc64/);
      edit(manifest, (text) => text.replace("optionalDependencies", "unused"));
      await fails(/Error: .* its build left no binary/);
      writeFileSync(path("node_modules/argwall/bindings-node/dist/argwall.aix-ppc64.node"), "");
      await fails(/Error: .* built from source on another platform, and holds only argwall.aix-ppc64.node/);
    });
  });

  test("argwall from a wheel", async (t) => {
    const made = await pythonProject(t, env);
    await made.pip("install", ...wheels, "--only-binary=:all:", "argwall", "argwall-cli");
    await checkPythonPackage(made);
    await checkCommand(made, made.path("venv/bin/argwall"));
  });

  test("uvx starts the proxy", (t) => {
    const uvx = [UV, "tool", "run", "--no-cache", "--no-build", "--python", process.env.PYTHON, ...wheels];
    return checkProxy(project(t, env), env, ...uvx, "--from", "argwall-cli", "argwall");
  });

  test("npx starts the proxy", async (t) => {
    const [made, npx] = [project(t, env), ["npx", "-y", ...registry, "argwall-cli"]];
    await checkCommand(made, ...npx);
    await checkProxy(made, env, ...npx);
  });

  test("the npm command passes a signal on, and says when its binary is missing", async (t) => {
    const { folder, output, path } = project(t, env);
    writeFileSync(path("package.json"), "{}");
    await output("npm", "install", "argwall-cli", "--no-audit", ...registry);
    const command = path("node_modules/.bin/argwall");
    const { version } = JSON.parse(readFileSync(path("node_modules/argwall-cli/package.json"), "utf8"));
    assert.equal(await output(command, "--version"), `argwall ${version}\n`);
    // The server shares this stderr, so it closes only once all three processes have ended.
    const launcher = spawn(command, ["proxy", "--", "node", SERVER, folder], { env });
    await once(launcher.stderr, "data");
    const stdin = launcher.stdin;
    // Node would close it as the launcher exits, which would end the proxy too.
    launcher.stdin = null;
    launcher.kill("SIGTERM");
    await once(launcher, "close");
    stdin.destroy();

    await output("npm", "install", "--omit=optional", "--no-audit", ...registry);
    await assert.rejects(output(command, "--version"), { code: 2, stderr: /is not installed.* --omit=optional/ });
  });
});
