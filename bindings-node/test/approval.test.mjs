// Approval by a person: through the client in both revisions, or through the application's function.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { inputRequired } from "@modelcontextprotocol/server";
import { Guard, protect } from "argwall";
import { recorder, reply, textOf } from "./support/common.mjs";
import { listen } from "./support/http.mjs";
import { FASTMCP, inMemory, KINDS, OLDEST_KINDS } from "./support/sdks.mjs";

const policy = { store: "memory", tools: { pay: { approval: { when: "args.cents > 100" } } } };
const DENIED = /approv/i;

function shop(kind, name, paid, options, handler = () => reply("paid")) {
  const [{ server, add }, { z }] = [kind.make(name), kind];
  const input = z.object({ cents: z.number().max(9999), password: z.string().optional() });
  add("pay", input, (args, context) => (paid.push(args.cents), handler(context)));
  return protect(server, { policy, logger: recorder(), ...options });
}

/** A client whose person gives each of `actions` in turn. `asked` has what the person was shown. */
function person(sdk, revision, actions) {
  const [client, asked] = [sdk.client(revision, { elicitation: {} }), []];
  client.setRequestHandler(sdk.version === 1 ? ElicitRequestSchema : "elicitation/create", ({ params }) => {
    asked.push(params.message);
    const action = actions.shift() ?? assert.fail("the person has gone");
    return action === "accept" ? { action, content: {} } : { action };
  });
  return { client, asked };
}

async function exercise({ call }, asked, paid) {
  assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
  assert.match(textOf(await call("pay", { cents: 10_000 })), /^Invalid arguments/);
  assert.deepEqual(asked, []);
  assert.equal(textOf(await call("pay", { cents: 500, password: "hunter2" })), "paid");
  assert.match(asked[0], /^(?![^]*hunter2)[^]*pay[^]*500/);
  for (const cents of [500, 600]) assert.match(textOf(await call("pay", { cents })), DENIED);
  assert.deepEqual([asked.length, paid], [3, [1, 500]]);
}

for (const kind of [...KINDS, ...OLDEST_KINDS, FASTMCP]) {
  test(`${kind.label}: the client is sent a request`, async (t) => {
    const [paid, { client, asked }] = [[], person(kind.sdk, undefined, ["accept", "decline"])];
    await exercise(await inMemory(t, kind.sdk, shop(kind, t.name, paid), client), asked, paid);
    const { call } = await inMemory(t, kind.sdk, shop(kind, t.name, paid));
    assert.match(textOf(await call("pay", { cents: 500 })), DENIED, "with nobody to ask");
  });
}

for (const kind of [KINDS[2], KINDS[3]]) {
  const { sdk } = kind;

  test(`${kind.label}: the call is answered with a request for input`, async (t) => {
    const [paid, { client, asked }] = [[], person(sdk, "2026-07-28", ["accept", "decline", "cancel"])];
    const connect = await listen(t, sdk, () => shop(kind, t.name, paid));
    await exercise(await connect("north", client), asked, paid);
  });

  test(`${kind.label}: an approval that is reused, altered, made up or another caller's runs nothing`, async (t) => {
    const paid = [];
    const connect = await listen(t, sdk, () => shop(kind, t.name, paid));
    const [north, south] = await Promise.all(
      ["north", "south"].map((token) => connect(token, sdk.client("2026-07-28", { elicitation: {} }))),
    );
    const send = ({ client }, cents, more) =>
      client.request(
        { method: "tools/call", params: { name: "pay", arguments: { cents }, ...more } },
        { allowInputRequired: true },
      );
    const { requestState, inputRequests } = await send(north, 500);
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept", content: {} } };
    const approved = { requestState, inputResponses };
    const madeUp = {
      requestState: requestState.replace(/.$/, (digit) => (digit === "0" ? "1" : "0")),
      inputResponses,
    };
    for (const [who, cents, more] of [
      [north, 501, approved],
      [south, 500, approved],
      [north, 500, madeUp],
    ]) {
      assert.equal((await send(who, cents, more)).isError, true);
    }
    assert.equal(textOf(await send(north, 500, approved)), "paid");
    assert.equal((await send(north, 500, approved)).isError, true);
    assert.deepEqual(paid, [500]);
  });

  test(`${kind.label}: an approved handler may ask questions of its own`, async (t) => {
    const handler = ({ mcpReq }) => {
      if (mcpReq.inputResponses)
        return reply(`${mcpReq.requestState()} ${Object.keys(mcpReq.inputResponses)}`);
      const sure = inputRequired.elicit({
        message: "Sure?",
        requestedSchema: { type: "object", properties: {} },
      });
      return inputRequired({ inputRequests: { sure }, requestState: "own.state" });
    };
    const { client, asked } = person(sdk, "2026-07-28", ["accept", "accept"]);
    const { call } = await (await listen(t, sdk, () => shop(kind, t.name, [], {}, handler)))("north", client);
    assert.equal(textOf(await call("pay", { cents: 500 })), "own.state sure");
    assert.deepEqual([asked.length, asked[1]], [2, "Sure?"]);
  });
}

test("the application's function is asked in the client's place, and only `true` approves", async (t) => {
  const [kind, paid, answers] = [KINDS[0], [], [true, "yes"]];
  const asked = [];
  const approve = async (request) => (
    asked.push(request),
    answers.shift() ?? assert.fail("the chat is down")
  );
  const { client } = person(kind.sdk, undefined, []);
  const { call } = await inMemory(t, kind.sdk, shop(kind, t.name, paid, { approve }), client);
  assert.equal(textOf(await call("pay", { cents: 500, password: "hunter2" })), "paid");
  for (const cents of [500, 600]) assert.match(textOf(await call("pay", { cents })), DENIED);
  assert.deepEqual(
    [asked.length, paid, asked[0].tool, asked[0].caller.id, asked[0].arguments.cents],
    [3, [500], "pay", "local", 500],
  );
  assert.doesNotMatch(JSON.stringify(asked), /hunter2/);
});

test("`Guard.admit` asks the function too", async () => {
  const tools = [{ name: "pay", inputSchema: { properties: { cents: { type: "integer" } } } }];
  const admit = (approve) =>
    new Guard(tools, { policy, approve, logger: recorder() }).admit("pay", { cents: 500 }, { id: "u1" });
  const permit = await admit(() => true);
  assert.deepEqual(permit.arguments, { cents: 500 });
  await permit.finish(reply("paid"));
  for (const approve of [() => false, undefined]) assert.equal((await admit(approve)).kind, "denied");
});
