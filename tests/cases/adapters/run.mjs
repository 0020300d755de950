// Runs the scenarios against one server program. README.md has the options and the formats.
/* oxlint-disable no-await-in-loop -- scenarios and their steps run in order */
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createPublicKey, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { python, typescript } from "./clients.mjs";

const text = { type: "string" };
const { values: options, positionals: server } = parseArgs({
  allowPositionals: true,
  options: { can: { ...text, default: "" }, over: text, revision: { ...text, default: "2025-11-25" }, python: text, only: text },
});
const ISSUER = "https://issuer.example";
// As text: Node 20 can deadlock when it exports a generated key object as a JWK.
const keys = generateKeyPairSync("ec", {
  namedCurve: "P-256",
  publicKeyEncoding: { type: "spki", format: "pem" },
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
});
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

function token(claims, audience) {
  const now = Math.floor(Date.now() / 1000);
  const payload = { iss: ISSUER, aud: audience, iat: now, exp: now + 600, jti: randomUUID(), scope: "", ...claims };
  const signed = `${encoded({ alg: "ES256", typ: "JWT", kid: "1" })}.${encoded(payload)}`;
  const signature = sign("sha256", Buffer.from(signed), { key: keys.privateKey, dsaEncoding: "ieee-p1363" });
  return `${signed}.${signature.toString("base64url")}`;
}

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

async function listening(port, child) {
  while (child.exitCode === null && child.signalCode === null) {
    const socket = connect(port, "127.0.0.1");
    const isOpen = await once(socket, "connect").then(Boolean, () => false);
    socket.destroy();
    if (isOpen) return;
    await sleep(30);
  }
  assert.fail("the server ended before it listened");
}

/** One start of the server, with a client for each caller. */
class Run {
  log = "";
  answers = [];
  #clients = new Map();

  constructor(scenario, folder) {
    [this.scenario, this.folder, this.policy] = [scenario, folder, join(folder, "argwall.toml")];
  }

  #note = (chunk) => (this.log += chunk);

  writePolicy(lines) {
    fs.writeFileSync(`${this.policy}.new`, `${lines.join("\n")}\n`);
    fs.renameSync(`${this.policy}.new`, this.policy);
  }

  async start(isGuarded) {
    const { policy, caller, pages, needs } = this.scenario;
    const setup = { policy: isGuarded ? this.policy : null, pages };
    this.writePolicy(policy);
    if (options.over === "http" || needs?.includes("http")) {
      setup.port = await freePort();
      this.url = `http://127.0.0.1:${setup.port}/mcp`;
      Object.assign(setup, { jwks: join(this.folder, "jwks.json"), issuer: ISSUER, audience: this.url });
      const key = { ...createPublicKey(keys.publicKey).export({ format: "jwk" }), kid: "1", alg: "ES256", use: "sig" };
      fs.writeFileSync(setup.jwks, JSON.stringify({ keys: [key] }));
    } else {
      setup.caller = caller;
    }
    const [[command, ...args], env] = [server, { ...process.env, SCENARIO: join(this.folder, "scenario.json") }];
    delete env.ARGWALL_STORE;
    fs.writeFileSync(env.SCENARIO, JSON.stringify(setup));
    this.command = { command, args, env };
    if (!this.url) return;
    this.child = spawn(command, args, { env, stdio: ["pipe", "ignore", "pipe"], detached: true });
    this.child.stderr.on("data", this.#note);
    await listening(setup.port, this.child);
  }

  #client(name) {
    if (!this.#clients.has(name)) {
      const { callers, caller } = this.scenario;
      const claims = callers?.[name] ?? { sub: caller?.id ?? "local", tenant: caller?.tenant, scope: caller?.scopes?.join(" ") ?? "" };
      const target = [this.url ? { url: this.url, token: token(claims, this.url) } : this.command, options.revision, this.#note];
      this.#clients.set(name, options.python ? python(options.python, ...target) : typescript(...target));
    }
    return this.#clients.get(name);
  }

  async take(step) {
    if (step.together) return Promise.all(step.together.map((inner) => this.take(inner)));
    if (step.policy) this.writePolicy(step.policy);
    if (step.policy || step.waitMs) return sleep(step.waitMs ?? 2000);
    const client = await this.#client(step.as);
    const answer = await (step.list ? client.list() : client.call(step.call, step.with ?? {}, step.cancelAfterMs));
    this.answers.push(answer);
    try {
      return expect(step, answer);
    } catch (error) {
      throw new Error(`${JSON.stringify(step)}\ngave ${JSON.stringify(answer)}`, { cause: error });
    }
  }

  async stop() {
    await Promise.allSettled([...this.#clients.values()].map(async (client) => (await client).close()));
    if (this.child?.exitCode !== null || this.child.signalCode) return;
    // A moment for its last events.
    await sleep(100);
    process.kill(-this.child.pid, "SIGKILL");
    await once(this.child, "close");
  }
}

function expect(step, answer) {
  const shown = step.list
    ? answer.tools.map((tool) => tool.name)
    : (answer.error?.message ?? answer.content?.map((block) => block.text).join("\n") ?? "");
  if ("text" in step) assert.deepEqual([shown, answer.error, answer.isError === true], [step.text, undefined, false]);
  if ("refused" in step) assert.ok(answer.isError === true && shown.includes(step.refused));
  if ("code" in step) assert.equal(answer.error.code, step.code);
  for (const part of step.has ?? []) assert.ok(shown.includes(part));
  for (const part of step.lacks ?? []) assert.ok(!shown.includes(part));
  for (const [name, fields] of Object.entries(step.fields ?? {})) {
    const { required, properties } = answer.tools.find((tool) => tool.name === name).inputSchema;
    for (const field of fields) assert.ok(required.includes(field) && field in properties);
  }
}

/** Gives every answer. */
async function play(scenario, isGuarded) {
  const run = new Run(scenario, fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "argwall-"))));
  fs.mkdirSync(join(run.folder, "files"));
  try {
    try {
      await run.start(isGuarded);
      for (const step of scenario.steps) await run.take(step);
    } finally {
      await run.stop();
    }
    for (const [part, count] of Object.entries(isGuarded ? (scenario.logs ?? {}) : {})) {
      const found = run.log.split(part).length - 1;
      assert.ok(count === true ? found > 0 : found === count, `the log has "${part}" ${found} times`);
    }
    return run.answers;
  } catch (error) {
    throw new Error(`${error.message}\n--- the server's standard error:\n${run.log.slice(-4000)}`, { cause: error });
  } finally {
    fs.rmSync(run.folder, { recursive: true });
  }
}

setTimeout(() => assert.fail("timed out"), 300_000).unref();
const can = new Set(options.can.split(",").flatMap((what) => (what === "only-pages" ? [what, "pages"] : what)));
const folder = join(import.meta.dirname, "scenarios");
const names = fs.readdirSync(folder).map((file) => file.replace(".json", ""));
assert.ok(options.only === undefined || names.includes(options.only), `the scenarios are ${names.join(", ")}`);
for (const name of options.only ? [options.only] : names) {
  const scenario = JSON.parse(fs.readFileSync(join(folder, `${name}.json`), "utf8"));
  const lacking = can.has("only-pages") && !scenario.pages ? "tools" : scenario.needs?.find((need) => !can.has(need));
  if (lacking) {
    console.log(`skipped ${name}: it needs ${lacking}`);
    continue;
  }
  try {
    const answers = await play(scenario, true);
    if (scenario.sameAsBare) assert.deepEqual(answers, await play(scenario, false));
    console.log(`ok ${name}`);
  } catch (error) {
    console.log(`FAILED ${name}: ${error.message}`);
    process.exitCode = 1;
  }
}
