#!/usr/bin/env node
// Runs this platform's binary, and ends as it does. The binary inherits the streams, so no message passes through Node.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { name, optionalDependencies } = require("./package.json");
const { find, PLATFORM, whyNotInstalled } = require("./platform.js");

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

const binary = find(require, `${name}-${PLATFORM}`);
if (!binary) {
  const why = whyNotInstalled(name, Object.keys(optionalDependencies), require);
  fail(`${name} has no binary for ${PLATFORM}: ${why}.`);
}

const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"])
  process.on(signal, () => {
    // On Windows the console tells the child itself, and `kill` would give it no time to stop its server.
    if (process.platform !== "win32") child.kill(signal);
  });
child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
