// A round trip over stdio, from the SDK's client to a server with and without `protect`, on each shape
// of call. The two take turns call by call, and the medians are compared. The low-level server checks
// nothing when it is bare.

import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { geometricMean, median, printTable, ROUNDS, shapes } from "./timing.mjs";

const KINDS = ["SDK 1", "SDK 2", "SDK 1, low level", "SDK 2, results"];
const WARM_UP_CALLS = 3000;
// Which core a server wakes on changes its time by a third, and stays so for a whole pass of one shape.
const PASSES = 9;
const all = shapes().filter(({ group }) => group === "call");

async function connect(kind, mode) {
  const args = [
    fileURLToPath(new URL("stdio-server.mjs", import.meta.url)),
    kind,
    mode,
    ...all.map(({ name }) => name),
  ];
  const client = new Client({ name: "benchmark", version: "1.0.0" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
  return client;
}

const call = (client, name, args) =>
  client.request({ method: "tools/call", params: { name, arguments: args } });

/** The median microseconds of each client. */
async function time(clients, name, inputs, count) {
  const times = clients.map(() => []);
  for (let round = 0; round < count; round++) {
    for (const turn of round % 2 ? [0, 1] : [1, 0]) {
      const start = performance.now();
      const result = await call(clients[turn], name, inputs[round % inputs.length]);
      times[turn].push(1000 * (performance.now() - start));
      if (result.isError) throw new Error(result.content[0].text);
    }
  }
  return times.map(median);
}

const percent = (ratio) => `${(100 * (ratio - 1)).toFixed(0)}%`;
const columns = {};
for (const kind of KINDS) {
  const clients = [await connect(kind, "bare"), await connect(kind, "guarded")];
  const [bare, slower, ratios] = [
    (columns[`${kind}: bare, µs`] = {}),
    (columns[`${kind}: slower by`] = {}),
    [],
  ];
  const [smallest] = all.toSorted((a, b) => a.calls[0].length - b.calls[0].length);
  await time(clients, smallest.name, [JSON.parse(smallest.calls[0])], WARM_UP_CALLS);
  const measured = [];
  for (const { name, calls } of all) {
    const inputs = calls.map((text) => JSON.parse(text));
    // The bare server cannot take every shape: zod refuses an integer that a double would round.
    const answer = (args) => call(clients[0], name, args).catch(() => ({ isError: true }));
    if ((await Promise.all(inputs.slice(0, 2 * ROUNDS).map(answer))).some((it) => it.isError)) continue;
    await time(clients, name, inputs, ROUNDS);
    measured.push({ name, inputs, passes: [] });
  }
  for (let pass = 0; pass < PASSES; pass++) {
    for (const { name, inputs, passes } of measured) passes.push(await time(clients, name, inputs, 2 * ROUNDS));
  }
  for (const { name, passes } of measured) {
    ratios.push(median(passes.map(([without, withGuard]) => withGuard / without)));
    [bare[name], slower[name]] = [median(passes.map(([without]) => without)), percent(ratios.at(-1))];
  }
  [slower["geometric mean"], slower.worst] = [percent(geometricMean(ratios)), percent(Math.max(...ratios))];
  await Promise.all(clients.map((client) => client.close()));
}
printTable("a round trip over stdio", columns);
