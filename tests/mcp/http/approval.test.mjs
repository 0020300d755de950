// Approval by a person: through official clients in both forms and on both transports, and through a program.
/* oxlint-disable no-await-in-loop -- the cases share one server */
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { META, MODERN, call, eventually, folder, json, listen, mock, rpc, signer, textOf, trusting } from "./support.mjs";

const POLICY = "tools.echo.approval = { when = 'args.n > 1' }\ntools.hold.approval = true";
const ELICITS = { ...META, "io.modelcontextprotocol/clientCapabilities": { elicitation: {} } };

test("an official client is asked, in each revision and on each transport", async (t) => {
  const [policy, scenario] = ["argwall.toml", "scenario.json"].map((name) => `${folder(t)}/${name}`);
  writeFileSync(policy, "tools.pay.approval = true");
  writeFileSync(scenario, JSON.stringify({ policy }));
  const server = [`${import.meta.dirname}/../scenario-server.mjs`, process.env.ARGWALL];
  const upstream = await mock(t, { hasSessions: true, intercept: ({ method, response }) => method === "GET" && response.writeHead(405).end() });
  const { url } = await listen(t, upstream, [], { policy: POLICY });
  const stdio = () => new StdioClientTransport({ command: process.execPath, args: server, env: { SCENARIO: scenario }, stderr: "ignore" });
  const pay = { name: "pay", arguments: { cents: 2 } };
  for (const [transport, asked, options] of [
    [stdio(), pay, {}],
    [stdio(), pay, { versionNegotiation: { mode: { pin: MODERN } } }],
    [new StreamableHTTPClientTransport(new URL(url)), { name: "echo", arguments: { n: 2 } }, {}],
  ]) {
    const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, ...options });
    const actions = ["decline", "accept"];
    client.setRequestHandler("elicitation/create", ({ params }) => (assert.match(params.message, /2/), { action: actions.shift(), content: {} }));
    await client.connect(transport);
    t.after(() => client.close());
    assert.equal((await client.callTool(asked)).isError, true);
    assert.match((await client.callTool(asked)).content[0].text, /receipt 1|tools\/call/);
    assert.deepEqual(actions, []);
  }
  assert.equal(upstream.calls().length, 1);
});

test("in a session, only its own caller's answer counts, and other calls go on meanwhile", async (t) => {
  const [upstream, key] = [await mock(t, { hasSessions: true }), signer()];
  const proxy = await listen(t, upstream, trusting(t, key), { policy: POLICY });
  const [ada, bob] = await Promise.all(["ada", "bob"].map((sub) => proxy.with(key.bearer({ sub })).session(undefined, { elicitation: {} })));
  const { next } = await ada.open(call(1, "echo", { n: 2 }));
  const yes = { jsonrpc: "2.0", id: (await next()).id, result: { action: "accept" } };
  assert.equal((await bob.ask(yes)).status, 202);
  assert.match(textOf(await ada.ask(call(2, "echo", { n: 1 }))), /tools\/call/);
  await ada.ask(rpc(undefined, "notifications/cancelled", { requestId: 1 }));
  assert.deepEqual([(await next()).params, await next()], [{ requestId: yes.id }, undefined]);
  await ada.ask(yes);

  const mute = await proxy.with(key.bearer()).session();
  assert.equal((await mute.ask(call(1, "echo", { n: 2 }))).result.isError, true);
  assert.deepEqual([upstream.calls().length, upstream.seen.filter(({ body }) => body.includes("accept"))], [1, []]);
});

test("in 2026-07-28 an approval that is reused, altered, forged or another caller's runs nothing", async (t) => {
  const [upstream, key] = [await mock(t), signer()];
  const proxy = await listen(t, upstream, trusting(t, key), { policy: POLICY });
  const ask = async (sub, name, args, more) => (await (await proxy.with(key.bearer({ sub })).modern(call(1, name, args, { _meta: ELICITS, ...more }))).next()).result;
  async function approved(name, args) {
    const { requestState, inputRequests } = await ask("ada", name, args);
    return { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: { action: "accept" } } };
  }
  const yes = await approved("echo", { n: 2 });
  const forged = { ...yes, requestState: `${yes.requestState}0` };
  for (const [sub, n, round] of [["bob", 2, yes], ["ada", 3, yes], ["ada", 2, forged]]) {
    assert.equal((await ask(sub, "echo", { n }, round)).isError, true);
  }
  assert.deepEqual(upstream.calls(), []);
  const once = await approved("echo", { n: 2 });
  const results = await Promise.all([1, 2, 3].map(() => ask("ada", "echo", { n: 2 }, once)));
  assert.equal(results.filter(({ isError }) => !isError).length, 1);
  assert.deepEqual(Object.keys(upstream.calls()[0].message.params).toSorted(), ["_meta", "arguments", "name"]);

  // An approved call goes on to ask the server's own question, and the person is not asked again.
  const asking = ask("ada", "hold", {}, await approved("hold", {}));
  await upstream.held().then(({ response, answer }) => json(response, answer({ resultType: "input_required", requestState: "own.state" })));
  ask("ada", "hold", {}, { requestState: (await asking).requestState, inputResponses: { city: 1 } }).catch(() => {});
  const { requestState, inputResponses } = (await upstream.held()).message.params;
  assert.deepEqual([requestState, inputResponses], ["own.state", { city: 1 }]);
});

test("a program gets the call as JSON, and its status decides", async (t) => {
  const [upstream, home] = [await mock(t), folder(t)];
  const script = `#!/bin/sh\ncat > "${home}/asked"\ngrep -q '"n": *4' "${home}/asked" && echo $$ > "${home}/pid" && exec sleep 100\ngrep -q '"n": *2' "${home}/asked"\n`;
  writeFileSync(`${home}/approve it`, script, { mode: 0o755 });
  const proxy = await listen(t, upstream, ["--approve-command", `${home}/approve it`, "--caller", '{"id":"ada"}'], { policy: POLICY });
  assert.match(textOf(await proxy.ask(call(1, "echo", { n: 2, text: "$(date)" }))), /tools\/call/);
  const asked = JSON.parse(readFileSync(`${home}/asked`, "utf8"));
  assert.deepEqual([asked.caller.id, asked.tool, asked.arguments], ["ada", "echo", { n: 2, text: "$(date)" }]);
  assert.equal((await proxy.ask(call(1, "echo", { n: 3 }))).result.isError, true);

  const opening = proxy.open(call(1, "echo", { n: 4 }));
  await eventually(() => existsSync(`${home}/pid`) && readFileSync(`${home}/pid`, "utf8").endsWith("\n"));
  opening.leave();
  const pid = Number(readFileSync(`${home}/pid`, "utf8"));
  await eventually(() => {
    try {
      return !process.kill(pid, 0);
    } catch {
      return true;
    }
  });
  assert.equal(upstream.calls().length, 1);
});
