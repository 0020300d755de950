// Paths, and small tools that several tests use.

import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const TSC = join(ROOT, "node_modules/typescript/bin/tsc");

/** Runs a program to its end. It rejects, with the output, unless the program succeeds. */
export function run(program, args, options) {
  const running = promisify(execFile)(program, args, {
    cwd: ROOT,
    timeout: 240_000,
    maxBuffer: 1 << 28,
    ...options,
  });
  return running.catch((error) =>
    Promise.reject(Object.assign(error, { message: error.message + error.stdout })),
  );
}

/** A folder of outside test data. If it is absent the test is skipped, except in CI. */
export function outsideData(t, name) {
  const folder = resolve(ROOT, process.env.ARGWALL_DATA ?? "../shared", name);
  if (existsSync(folder)) return folder;
  if (process.env.CI) throw new Error(`${folder} is missing`);
  t.skip(`${name} is not in ARGWALL_DATA`);
  return undefined;
}

export function temporaryFolder(t, parent = tmpdir()) {
  const folder = mkdtempSync(join(parent, "argwall-"));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A logger that keeps its events. */
export function recorder() {
  const events = [];
  const keep = (level) => (event) => events.push({ level, ...event });
  return { events, info: keep("info"), warn: keep("warn"), error: keep("error") };
}

export function deferred() {
  const handle = {};
  handle.promise = new Promise((fulfil) => (handle.resolve = fulfil));
  return handle;
}

export const reply = (text) => ({ content: [{ type: "text", text }] });
export const textOf = (result) => result.content.map((block) => block.text).join("\n");

/** Each example of a page, with what it prints. */
export function documentedExamples(file = "docs/node.md") {
  const page = readFileSync(join(ROOT, file), "utf8");
  const examples = page.matchAll(/^```(js|ts)\n([^]*?)^```\n\n```text\n([^]*?)^```$/gm);
  return Array.from(examples, ([, language, code, output]) => ({ language, code, output }));
}
