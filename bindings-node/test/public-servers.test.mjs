// Four servers from npm, unmodified and offline, answer the same guarded as bare.

import assert from "node:assert/strict";
import { mkdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { temporaryFolder, textOf } from "./support/common.mjs";
import { SDKS, session } from "./support/sdks.mjs";

const ada = { name: "Ada", entityType: "person", observations: ["née Byron 😀"] };
const knows = { from: "Ada", to: "Ada", relationType: "knows" };

/** Each one's arguments, and calls that succeed. */
const servers = (folder) => ({
  everything: [
    ["stdio"],
    [
      ["echo", { message: "Zürich\n" }],
      ["get-sum", { a: 0.1, b: 1e21 }],
      ["get-structured-content", { location: "Chicago" }],
      ["get-annotated-message", { messageType: "debug" }],
      ["get-resource-links", {}],
      ["get-tiny-image"],
      ["trigger-long-running-operation", { duration: 0.01, steps: 1 }],
    ],
  ],
  filesystem: [
    [folder],
    [
      ["create_directory", { path: join(folder, "é") }],
      ["write_file", { path: join(folder, "é/a.txt"), content: "one\r\ntwo\n" }],
      ["edit_file", { path: join(folder, "é/a.txt"), edits: [{ oldText: "two", newText: "[2]" }] }],
      ["read_text_file", { path: "é/a.txt", head: 2 }],
      ["read_multiple_files", { paths: [join(folder, "é/a.txt"), join(folder, "none")] }],
      ["move_file", { source: join(folder, "é/a.txt"), destination: join(folder, "b.txt") }],
      ["list_directory_with_sizes", { path: folder }],
      ["directory_tree", { path: folder }],
      ["search_files", { path: folder, pattern: "*.txt" }],
    ],
  ],
  memory: [
    [],
    [
      ["create_entities", { entities: [ada] }],
      ["create_relations", { relations: [knows] }],
      ["add_observations", { observations: [{ entityName: "Ada", contents: ["null", "{}"] }] }],
      ["search_nodes", { query: "byron" }],
      ["delete_relations", { relations: [knows] }],
      ["read_graph", {}],
    ],
  ],
  "sequential-thinking": [
    [],
    [
      [
        "sequentialthinking",
        { thought: "One.", nextThoughtNeeded: true, thoughtNumber: 1, totalThoughts: 2 },
      ],
      [
        "sequentialthinking",
        { thought: "Two.", nextThoughtNeeded: "False", thoughtNumber: "2", totalThoughts: "2" },
      ],
    ],
  ],
});

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function play(t, name, folder, isGuarded) {
  const [args, calls] = servers(folder)[name];
  rmSync(folder, { recursive: true });
  mkdirSync(folder);
  const program = here(`versions/newest/node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  const transport = new SDKS[0].Stdio({
    command: process.execPath,
    args: [...(isGuarded ? ["--import", here("support/protect-all.mjs")] : []), program, ...args],
    env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
    stderr: "ignore",
  });
  const { call, list } = await session(t, SDKS[0], transport);
  const answers = [await list()];
  for (const [tool, given] of calls) answers.push(await call(tool, given));
  const invented = await call(calls[0][0], { ...calls[0][1], dry_run: true });
  assert.equal(/dry_run: unknown field/.test(textOf(invented)), isGuarded);
  return answers;
}

describe("public servers", { concurrency: 2 }, () => {
  for (const name of Object.keys(servers(""))) {
    test(name, async (t) => {
      const folder = realpathSync(temporaryFolder(t));
      const bare = await play(t, name, folder, false);
      assert.deepEqual(
        bare.filter((answer) => answer.isError),
        [],
      );
      assert.deepEqual(await play(t, name, folder, true), bare);
    });
  }
});
