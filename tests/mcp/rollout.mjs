// Follows docs/rollout.md, block by block, with an official client and server.
// Usage: node rollout.mjs ARGWALL FOLDER
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { eventually } from "./http/support.mjs";

const [argwall, cwd] = [process.argv[2], realpathSync(process.argv[3])];
const [files, policy] = [join(cwd, "files"), join(cwd, "argwall.toml")];
const guide = readFileSync(join(import.meta.dirname, "../../docs/rollout.md"), "utf8");
const blocks = [...guide.matchAll(/```\w+\n(.*?)\n```/gs)].map(([, block]) => block);
const [init, observe, proxy, report, reported, allow, rule, enforce, scrape, scraped, ...unused] = blocks;
assert.deepEqual(unused, []);

// The server is the installed one, the folder is the test's, and the system chooses the port.
const server = join(import.meta.dirname, "../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const standIns = { argwall: [], npx: process.execPath, "-y": [], "@modelcontextprotocol/server-filesystem": server, "/srv/files": files, 9464: "0" };
const words = (command) => command.split(" ").flatMap((word) => standIns[word] ?? word);
const run = (command) => execFileSync(argwall, words(command), { cwd, encoding: "utf8", stdio: "pipe" });
const log = () => readFileSync(join(cwd, "events.log"), "utf8");

function edit(from, to) {
  const text = readFileSync(policy, "utf8");
  assert.ok(text.includes(from), from);
  writeFileSync(policy, text.replace(from, to));
}

mkdirSync(files);
writeFileSync(join(files, "a.txt"), "hello");
run(init);
edit(`# ${observe}`, observe);

const client = new Client({ name: "test", version: "1" });
let changes = 0;
client.setNotificationHandler("notifications/tools/list_changed", () => void changes++);
await client.connect(new StdioClientTransport({ command: argwall, args: words(proxy), cwd, stderr: "ignore" }));
const call = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;
const harmless = () => call("read_text_file", { path: join(files, "a.txt"), encoding: "utf8" });
const outside = () => call("read_text_file", { path: policy });

assert.deepEqual([await harmless(), await harmless(), await harmless()], ["hello", "hello", "hello"]);
assert.match(await outside(), /^Access denied/);
assert.equal(run(report).slice(0, reported.length), reported);

edit("[tools.read_text_file]\n", `[tools.read_text_file]\n${allow}\n`);
edit("[tools.edit_file]\n", `${rule}\n\n[tools.edit_file]\n`);
await sleep(2000);
assert.equal(changes, 0);

edit(observe, enforce);
await eventually(() => changes > 0);
assert.equal(await harmless(), "hello");
assert.match(await outside(), /^Invalid arguments/);
await call("write_file", { path: join(files, "a.sh"), content: "" });
assert.ok(existsSync(join(files, "a.sh")) && log().includes("no_scripts"));

const address = new URL(JSON.parse(log().split("\n")[0]).detail);
const metrics = await (await fetch(scrape.split(" ").at(-1).replace("9464", address.port))).text();
for (const line of scraped.split("\n")) assert.ok(metrics.split("\n").includes(line), metrics);

renameSync(join(cwd, "events.log"), join(cwd, "events.log.1"));
await sleep(1000);
await outside();
assert.match(log(), /"kind":"invalid"/);
await client.close();
