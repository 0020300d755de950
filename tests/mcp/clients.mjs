// Official clients against real servers, with and without the proxy.
// Usage: node clients.mjs SCENARIO ARGWALL FOLDER
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, realpathSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [scenario, argwall] = process.argv.slice(2);
const folder = realpathSync(process.argv[4]);
const here = (path) => join(import.meta.dirname, path);
const official = (name) => here(`../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
setTimeout(() => assert.fail("timed out"), 150_000).unref();

function launch(server, proxyOptions) {
  const direct = [process.execPath, ...server];
  const [command, ...args] = proxyOptions ? [argwall, "proxy", ...proxyOptions, "--", ...direct] : direct;
  return { command, args, stderr: "ignore" };
}

async function connect2(parameters, options) {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(new StdioClientTransport(parameters));
  return client;
}

async function assertRefused(client, name, args, pattern) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, pattern);
}

// Uses most of the protocol through version 1 of the SDK, and returns all that came back.
// `target` is a URL or a command.
async function tour(target, isGuarded) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  const types = await import("@modelcontextprotocol/sdk/types.js");
  const capabilities = { sampling: {}, elicitation: {}, roots: {} };
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
    role: "assistant",
    model: "none",
    content: { type: "text", text: "sampled" },
  }));
  client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "decline" }));
  client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [] }));
  const progress = [];
  client.setNotificationHandler(types.ProgressNotificationSchema, ({ params }) => progress.push(params));
  await client.connect(target instanceof URL ? new StreamableHTTPClientTransport(target) : new StdioClientTransport(target));

  const call = (name, args, more) => client.callTool({ name, arguments: args, ...more });
  const heard = [await call("echo", { message: "before any list: é\n" }), await client.listTools()];
  const resources = await client.listResources();
  heard.push(
    client.getServerCapabilities(),
    resources,
    await client.ping(),
    await client.readResource({ uri: resources.resources[0].uri }),
    await client.listPrompts(),
    await client.getPrompt({ name: "simple-prompt" }),
    await Promise.all([1, 2, 3].map((a) => call("get-sum", { a, b: 0.5 }))),
    await call("get-tiny-image"),
    await call("get-structured-content", { location: "Chicago" }),
    await call("trigger-sampling-request", { prompt: "hello" }),
    await call("trigger-elicitation-request", {}),
    await call("trigger-long-running-operation", { duration: 0.1, steps: 2 }, { _meta: { progressToken: 7 } }),
    progress,
  );
  assert.equal(progress.length, 2);
  assert.doesNotMatch(JSON.stringify(heard), /"isError":true/);

  const research = (args) => ({ name: "simulate-research-query", arguments: args, task: { ttl: 60_000 } });
  const startTask = (args) => client.request({ method: "tools/call", params: research(args) }, types.CreateTaskResultSchema);
  const { task } = await startTask({ topic: "walls" });
  heard.push((await client.experimental.tasks.cancelTask(task.taskId)).status);
  if (isGuarded) {
    await assertRefused(client, "get-sum", { a: "1", b: 2 }, /- a: must be a number/);
    await assertRefused(client, "echo", { message: "x", loud: true }, /- loud: unknown field/);
    await assert.rejects(call("ecoh", {}), { code: -32602, message: /echo/ });
    await assert.rejects(startTask({}), { code: -32602, message: /- topic: required/ });
  }
  await client.close();
  return heard;
}

// Uses every tool of the filesystem server but the one that gives times, in a folder made afresh.
async function fileTour(proxyOptions) {
  const root = join(folder, "tour");
  rmSync(root, { recursive: true, force: true });
  mkdirSync(root);
  const client = await connect2(launch([official("filesystem"), root], proxyOptions));
  const [path, moved] = [join(root, "new/a.txt"), join(root, "b.txt")];
  const calls = {
    create_directory: { path: join(root, "new") },
    write_file: { path, content: "one\ntwo é\n" },
    edit_file: { path, edits: [{ oldText: "one", newText: "1" }] },
    read_file: { path },
    read_text_file: { path, head: 1 },
    read_media_file: { path },
    read_multiple_files: { paths: [path, moved] },
    move_file: { source: path, destination: moved },
    list_directory: { path: root },
    list_directory_with_sizes: { path: join(root, "new"), sortBy: "size" },
    directory_tree: { path: root },
    search_files: { path: root, pattern: "*.txt" },
    list_allowed_directories: {},
  };
  const heard = [await client.listTools()];
  for (const [name, args] of Object.entries(calls)) heard.push(await client.callTool({ name, arguments: args }));
  assert.doesNotMatch(JSON.stringify(heard), /"isError":true/);
  await client.close();
  return heard;
}

const scenarios = {
  async everything() {
    const server = [official("everything"), "stdio"];
    const [direct, proxied] = await Promise.all([tour(launch(server)), tour(launch(server, []), true)]);
    assert.deepEqual(proxied, direct);
  },

  async everythingOverHttp() {
    const server = spawn(process.execPath, ["--import", here("on-loopback.mjs"), official("everything"), "streamableHttp"]);
    const url = await new Promise((resolve) => createInterface(server.stdout).on("line", (line) => line.startsWith("http") && resolve(line)));
    const proxy = spawn(argwall, ["proxy", "--listen", "0", url]);
    try {
      const [listening] = await once(createInterface(proxy.stderr), "line");
      const [direct, ...proxied] = await Promise.all([
        tour(new URL(url)),
        tour(new URL(JSON.parse(listening).detail), true),
        tour({ command: argwall, args: ["proxy", url], stderr: "ignore" }, true),
      ]);
      assert.deepEqual(proxied, [direct, direct]);
    } finally {
      for (const child of [proxy, server]) child.kill("SIGKILL");
    }
  },

  async filesystem() {
    assert.deepEqual(await fileTour([]), await fileTour());

    mkdirSync(join(folder, "open"));
    const policy = join(folder, "argwall.toml");
    writeFileSync(policy, "tools.move_file.allow = false\ntools.write_file.fields.path.path.roots = ['open']");
    const client = await connect2(launch([official("filesystem"), folder], ["--policy", policy]));
    const names = (await client.listTools()).tools.map((tool) => tool.name);
    assert.ok(names.includes("write_file") && !names.includes("move_file"));

    const path = join(folder, "open/a.txt");
    await client.callTool({ name: "write_file", arguments: { path: "a.txt", content: "kept" } });
    assert.equal(readFileSync(path, "utf8"), "kept");
    const read = await client.callTool({ name: "read_text_file", arguments: { path } });
    assert.deepEqual(read.structuredContent, { content: "kept" });

    await assertRefused(client, "write_file", { path: "../b.txt", content: "" }, /- path: /);
    await assertRefused(client, "write_file", { path, content: "lost", dry_run: true }, /unknown field/);
    await assertRefused(client, "move_file", { source: path, destination: join(folder, "b.txt") }, /move_file/);
    assert.ok(!existsSync(join(folder, "b.txt")));
    assert.equal(readFileSync(path, "utf8"), "kept");
    await client.close();
  },

  async revisions() {
    const clients = {
      "2025-06-18": { supportedProtocolVersions: ["2025-06-18"] },
      "2025-11-25": {},
      "2026-07-28": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
    };
    for (const [revision, options] of Object.entries(clients)) {
      const client = await connect2(launch([here("careless.mjs")], []), options);
      assert.equal(client.getNegotiatedProtocolVersion(), revision);
      await assertRefused(client, "accepts", { n: 6 }, /- n: must be an integer from 1 to 5/);
      const result = await client.callTool({ name: "accepts", arguments: { n: 5 } });
      assert.equal(result.content[0].text, "good");
      assert.equal((await client.listTools()).tools.length, 6);
      await client.close();
    }
  },
};

await scenarios[scenario]();
