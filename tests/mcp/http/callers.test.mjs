// Bearer tokens, and what is bound to the caller that they name.
/* oxlint-disable no-await-in-loop -- the cases share one server */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { AUDIENCE, ISSUER, KEYED, TRACE, call, encoded, eventually, folder, json, launch, listen, mock, rpc, said, serve, signer, stream, textOf, trusting } from "./support.mjs";

const PING = rpc(1, "ping");
const now = () => Math.floor(Date.now() / 1000);

test("a token that is not good reaches nothing", async (t) => {
  const [upstream, key] = [await mock(t), signer("RS256", "k")];
  const secret = { jwk: { kty: "oct", kid: "k", k: "c2VjcmV0" } };
  const proxy = await listen(t, upstream, trusting(t, key, secret));
  const [head, claims, signature] = key.token().split(".");
  const shared = `${encoded({ alg: "HS256", kid: "k" })}.${claims}`;
  const claimsThatFail = [{ exp: now() - 2 }, { exp: undefined }, { exp: "never" }, { nbf: now() + 600 }, { aud: "https://other.example/mcp" }, { aud: undefined }, { aud: [] }, { iss: "https://other.example" }, { iss: undefined }];
  const tokens = [
    ...claimsThatFail.map(key.token),
    `${encoded({ alg: "none" })}.${claims}.`,
    `${head}.${claims}.`,
    `${head}.${encoded({ iss: ISSUER, aud: AUDIENCE, exp: now() + 600, sub: "root" })}.${signature}`,
    ...["secret", JSON.stringify(key.jwk)].map((text) => `${shared}.${createHmac("sha256", text).update(shared).digest("base64url")}`),
    signer("RS256", "k").token(),
    "opaque",
  ];
  for (const authorization of [undefined, "Basic YTpi", key.token(), ...tokens.map((token) => `Bearer ${token}`)]) {
    for (const method of ["POST", "GET", "DELETE"]) {
      const { status, headers } = await proxy.ask(method === "POST" ? PING : undefined, { method, headers: { authorization } });
      assert.equal(status, 401, authorization);
      assert.match(headers["www-authenticate"], /^Bearer .*resource_metadata="https:\/\/tools.example\/.well-known\/oauth-protected-resource\/mcp"$/);
    }
  }
  assert.equal((await proxy.ask(PING, { path: `/mcp?access_token=${key.token()}` })).status, 401);
  assert.equal((await proxy.ask(PING, { headers: { authorization: [`Bearer ${key.token()}`, "Bearer x"] } })).status, 400);
  assert.deepEqual(upstream.seen, []);
  assert.ok(!JSON.stringify(proxy.events).includes(claims));

  const metadata = await proxy.ask(undefined, { method: "GET", path: "/.well-known/oauth-protected-resource/mcp" });
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [AUDIENCE, [ISSUER]]);
  assert.equal((await proxy.with(key.bearer({ aud: ["other", AUDIENCE] })).ask(PING)).status, 200);
  assert.equal(upstream.seen[0].headers.authorization, undefined);
});

test("clients are told which scopes to log in with", async (t) => {
  const proxy = await listen(t, await mock(t), [...trusting(t, signer()), "--login-scope", "openid", "--login-scope", "invoice:write"]);
  assert.match((await proxy.ask(PING)).headers["www-authenticate"], /, scope="openid invoice:write"$/);
  const metadata = await proxy.ask(undefined, { method: "GET", path: "/.well-known/oauth-protected-resource" });
  assert.deepEqual(metadata.scopes_supported, ["openid", "invoice:write"]);
});

test("each kind of key works, and a token gives the caller's scopes until it expires", async (t) => {
  const [upstream, keys] = [await mock(t), ["ES256", "ES384", "PS512", "EdDSA"].map((alg) => signer(alg))];
  const proxy = await listen(t, upstream, trusting(t, ...keys), { policy: "tools.admin.scopes = ['admin']" });
  const mayCall = async (bearer) => /tools\/call/.test(JSON.stringify(await proxy.with(bearer).ask(call(1, "admin"))));
  for (const key of keys) assert.ok(await mayCall(key.bearer({ scope: "read admin" })));
  assert.ok(await mayCall(keys[0].bearer({ scp: ["admin"] })));
  assert.ok(!(await mayCall(keys[0].bearer({ scope: "administrator" }))));

  const brief = proxy.with(keys[0].bearer({ exp: now() + 5 }));
  const opening = brief.get();
  stream((await upstream.held()).response);
  assert.equal(await (await opening).next(), undefined);
  await eventually(async () => (await brief.ask(PING)).status === 401);
});

test("keys are rotated, from a URL or a file", async (t) => {
  const [upstream, old, fresh, file] = [await mock(t), signer(), signer(), `${folder(t)}/jwks.json`];
  let [published, fetches] = [undefined, 0];
  const publish = (set) => writeFileSync(file, (published = typeof set === "string" ? set : JSON.stringify({ keys: [set.jwk] })));
  const { origin } = await serve(t, (_, response) => (fetches++, response.end(published)));
  for (const jwks of [origin, file]) {
    publish(old);
    const proxy = await listen(t, upstream, ["--jwks", jwks, "--issuer", ISSUER, "--audience", AUDIENCE]);
    const [before, after] = [old, fresh].map((key) => proxy.with(key.bearer())).map((client) => async () => (await client.ask(PING)).status);
    assert.equal(await before(), 200);
    publish("<html>");
    assert.deepEqual(new Set(await Promise.all(Array.from({ length: 30 }, after))), new Set([401]));
    assert.equal(await before(), 200);
    publish(fresh);
    assert.deepEqual([await after(), await before()], [200, 401]);
  }
  assert.ok(fetches < 10);
});

test("a session is its caller's alone", async (t) => {
  const [upstream, key] = [await mock(t, { hasSessions: true }), signer()];
  const proxy = await listen(t, upstream, trusting(t, key));
  for (const [owner, other] of [[{}, { sub: "bob" }], [{ tenant: "north" }, { tenant: "south" }], [{ org_id: "north" }, { org_id: "south" }], [{ sub: undefined }, { sub: undefined }]]) {
    const session = await proxy.with(key.bearer(owner)).session();
    const count = upstream.seen.length;
    for (const method of ["POST", "GET", "DELETE"]) {
      assert.equal((await session.with(key.bearer(other)).ask(method === "POST" ? PING : undefined, { method })).status, 404, JSON.stringify(owner));
    }
    assert.equal(upstream.seen.length, count);
    assert.equal((await ("sub" in owner ? session : session.with(key.bearer({ ...owner, scope: "more" }))).ask(PING)).status, 200);
  }
});

async function redis(t) {
  const { server } = await serve(t);
  const { port } = server.address();
  await once(server.close(), "close");
  const child = spawn("redis-server", ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder(t)]);
  t.after(() => child.kill());
  let output = "";
  child.stdout.on("data", (chunk) => (output += chunk));
  await eventually(() => output.includes("Ready to accept"));
  return { ARGWALL_STORE: `redis://127.0.0.1:${port}` };
}

test("two replicas on Redis run a key once, and share sessions and tasks", async (t) => {
  const crashed = ({ message, response, answer }) => message.method === "tasks/result" && json(response, answer({ ...said(TRACE), isError: true }));
  const listed = ({ message, response, answer }) => message.method === "tasks/list" && json(response, answer({ tasks: [{ taskId: "t" }] }));
  const [upstream, key, env] = [await mock(t, { hasSessions: true, intercept: (asked) => crashed(asked) || listed(asked) }), signer(), await redis(t)];
  const replicas = await Promise.all([1, 2].map(() => listen(t, upstream, trusting(t, key), { policy: KEYED, env })));
  const { id } = await replicas[0].with(key.bearer()).session();
  const [a, b] = replicas.map((replica) => replica.with({ ...key.bearer(), "mcp-session-id": id }));

  const answers = await Promise.all(Array.from({ length: 100 }, (_, n) => [a, b][n % 2].ask(call(n, "echo", { key: `k${n % 5}` }))));
  assert.ok(answers.every((answer) => /tools\/call|running/.test(textOf(answer))));
  assert.equal(upstream.calls().length, 5);
  assert.equal(textOf(await a.ask(call(1, "echo", { key: "k0" }))), textOf(await b.ask(call(1, "echo", { key: "k0" }))));
  assert.equal((await b.with(key.bearer({ sub: "bob" })).ask(PING)).status, 404);

  const starting = a.ask(call(1, "hold", { key: "task" }, { task: {} }));
  await upstream.held().then(({ response, answer }) => json(response, answer({ task: { taskId: "t", status: "working" } })));
  await starting;
  const [fetch, list] = [rpc(2, "tasks/result", { taskId: "t" }), rpc(3, "tasks/list")];
  assert.match(textOf(await b.ask(fetch)), /^Internal error/);
  assert.equal((await b.ask(list)).result.tasks.length, 1);
  const bob = await replicas[1].with(key.bearer({ sub: "bob" })).session();
  assert.deepEqual((await bob.ask(list)).result.tasks, []);
  await bob.ask(rpc(4, "tasks/cancel", { taskId: "t" }), { headers: { "mcp-name": "t" } });
  const { message, headers } = upstream.seen.at(-1);
  assert.deepEqual([message.params.taskId, headers["mcp-name"]], ["argwall-unknown", "argwall-unknown"]);
});

test("a bad set-up serves nothing", async (t) => {
  const { url } = await mock(t);
  const cases = [
    [["--listen", "0.0.0.0:0", url], /not a loopback address.*--allow-unauthenticated/s],
    [["--listen", "0", "--jwks", "keys.json", url], /--issuer/],
    [["--listen", "0", ...trusting(t), url], /no public RSA/],
    [["--listen", new URL(url).port, url], /cannot listen/],
    [["--listen", "0", "--token-from", "ARGWALL_UNSET", url], /is not set/],
    [["--listen", "0", "--", "true"], /needs the server's URL/],
  ];
  for (const [options, phrase] of cases) {
    const { exited, events } = launch(t, options);
    assert.equal((await exited)[0], 2);
    assert.match(events.map(({ detail }) => detail).join(" "), phrase);
  }
});
