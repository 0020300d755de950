// On stdio the guard reads a call's arguments from the very line that the transport parsed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StdioServerTransport as Version2Transport } from "@modelcontextprotocol/server/stdio";
import { counters, protect } from "argwall";
import { z } from "zod";
import { recorder, reply, textOf } from "./support/common.mjs";
import { KINDS } from "./support/sdks.mjs";

const Scale = z.object({ by: z.number().max(9), note: z.string().optional() });
const params = (args, name = "scale") => `"params" : {"name":"${name}","arguments":${args}}`;

/** A server that checks nothing itself, with the tool `scale`, on streams. */
async function start(version = 1) {
  const [input, output, logger] = [new PassThrough(), new PassThrough(), recorder()];
  const { server, add } = KINDS.find(({ sdk, isHigh }) => sdk.version === version && !isHigh).make("lines");
  add("scale", Scale, ({ by }) => reply(`${by}`));
  const Transport = version === 1 ? StdioServerTransport : Version2Transport;
  await protect(server, { logger }).connect(new Transport(input, output));
  const answers = createInterface(output)[Symbol.asyncIterator]();
  const line = (members, id = "1") => `{"jsonrpc":"2.0","id":${id},"method":"tools/call",${members}}\n`;
  const next = async () => {
    const answer = JSON.parse((await answers.next()).value);
    return "id" in answer ? answer : next();
  };
  const send = async (members, id) => {
    input.write(line(members, id));
    const { result, error } = await next();
    return error?.message ?? textOf(result);
  };
  return { server, add, input, line, next, send, events: logger.events };
}

for (const [index, kind] of KINDS.entries()) {
  test(`${kind.label}: on stdio, the line itself is checked, and numbers as the handler gets them`, async (t) => {
    const program = fileURLToPath(new URL("support/shop.mjs", import.meta.url));
    const server = spawn(process.execPath, [program, String(index)], { stdio: ["pipe", "pipe", "ignore"] });
    t.after(() => server.kill());
    const answers = createInterface(server.stdout)[Symbol.asyncIterator]();
    const line = (method, params) => `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}\r\n`;
    const next = async () => JSON.parse((await answers.next()).value).result;
    const share = (params) => (
      server.stdin.write(line("tools/call", `{"name":"share",${params}}`)),
      next().then(textOf)
    );
    server.stdin.write(
      line(
        "initialize",
        '{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"c","version":"1"}}',
      ),
    );
    await next();
    assert.equal(await share('"arguments":{"part":0.30000000000000004}'), "0.30000000000000004");
    assert.match(await share('"arguments":{"part":5,"part":0.5}'), /not valid JSON[^]*part/);
    assert.match(await share('"arguments":{"part":0.5},"arguments":{"part":5}'), /^Invalid arguments/);
    assert.equal(await share('"arguments":{"part":5},"arguments":{"part":0.5}'), "0.5");
    for (const part of ["0.99999999999999999999", "1e-400"]) {
      assert.match(
        await share(`"arguments":{"note":"\\"1\\\\","part":${part}}`),
        /Invalid arguments for (tool )?share/,
      );
    }
  });
}

test("no number reaches a handler as Infinity", async () => {
  const { send } = await start();
  for (let shift = 0; shift < 70; shift++) {
    const scale = (by) => send(params(`{"note":"${"x".repeat(shift)}","by":${by}}`));
    for (const by of ["-1e400", "-1.5E+0999", `-${"9".repeat(400)}`])
      assert.match(await scale(by), /Infinity\. Send/);
    assert.equal(await scale("1e-07"), "1e-7");
  }
});

test("only a message's own arguments are checked, whatever else looks like them", async () => {
  const { send } = await start();
  const decoys = [
    (args) => `"_meta":{"arguments":${args}}`,
    (args) => `"_meta":{${params(args)}}`,
    (args) => String.raw`"_meta":{"x\"arguments":${args}}`,
    (args) => String.raw`"_meta":{"x\\":{"\u0061rguments":${args}}}`,
    (args) => `"_meta":{"x":["arguments",${args}]}`,
    (args) => `"_meta":{"x":${JSON.stringify(`"arguments":${args}`)}}`,
  ];
  const keys = ['"arguments":', '"arguments"\t: ', '"argu\\u006Dents":', '"argument\\u0073":'];
  for (const [decoy, key] of decoys.flatMap((one) => keys.map((spelling) => [one, spelling]))) {
    for (const order of ["push", "unshift"]) {
      const call = (own, other) => {
        const members = ['"name":"scale"', key + own];
        members[order](decoy(other));
        return send(`"params":{${members.join()}}`);
      };
      assert.equal(await call('{"by":1}', '{"by":10}'), "1");
      assert.match(await call('{"by":10}', '{"by":1}'), /^Invalid arguments/);
      assert.match(await call('{"by":1,"by":2}', '{"by":1}'), /not valid JSON/);
    }
  }
  assert.match(await send(`${params('{"by":1}')},${params('{"by":10}')}`), /^Invalid arguments/);
  assert.equal(await send(`${params('{"by":10}')},${params('{"by":1}')}`), "1");
  assert.match(await send(`${params('{"by":1}')},"params":{"name":"scale"}`), /^Invalid arguments/);
});

for (const version of [1, 2]) {
  test(`SDK ${version}: a line that the transport skips is not checked in a call's place`, async () => {
    const { add, input, line, next } = await start(version);
    add("open", z.looseObject({ by: z.number().max(9).optional() }), ({ by }) => reply(`${by}`));
    for (const skipped of ['"arguments":', '"arguments":{"by":1}', '{"params":', '"', "", "\r"]) {
      input.write(`${skipped}\n${line(params('{"by":10}', "open"))}`);
      assert.match(textOf((await next()).result), /^Invalid arguments for open[^]*by: /);
      input.write(`${skipped}\n${line(params('{"by":2}', "open"))}`);
      assert.equal(textOf((await next()).result), "2");
    }
  });
}

test("each of the lines that arrive together is checked as its own", async () => {
  const { input, line, next } = await start();
  const sent = ['{"by":1,"by":2}', '{"by":3}', '{"by":10}', '{"by":4,"by":5}', '{"by":6}'];
  input.write(sent.map((args, id) => line(params(args), id)).join(""));
  const texts = [];
  for (const _ of sent) {
    const { id, result } = await next();
    texts[id] = textOf(result).match(/not valid JSON|Invalid|^\d$/)[0];
  }
  assert.deepEqual(texts, ["not valid JSON", "3", "Invalid", "not valid JSON", "6"]);
});

test("a tool that has been called is checked by its new schema once that changes", async () => {
  const { add, send } = await start();
  assert.equal(await send(params('{"by":5}')), "5");
  add("scale", z.object({ by: z.number().lt(1) }), ({ by }) => reply(`${by}`));
  for (const by of ["5", "5", "0.99999999999999999999"])
    assert.match(await send(params(`{"by":${by}}`)), /^Invalid arguments/);
  assert.equal(await send(params('{"by":0.5}')), "0.5");
});

test("names are read whole at any length", async () => {
  const { add, send } = await start();
  const names = Array.from({ length: 20 }, (_, more) => `${"n".repeat(120 + more)}😀`);
  for (const [by, name] of names.entries()) add(name, z.object({ by: z.literal(by) }), () => reply(name));
  for (const [by, name] of names.entries()) assert.equal(await send(params(`{"by":${by}}`, name)), name);
});

test("a result is checked as the client will read it", async () => {
  const { add, send } = await start();
  const cases = [
    [true, "x".repeat(100_000)],
    [false, "x".repeat(100_001)],
    [true, new Date(0)],
    [true, 0.3],
    [false, 0.1 + 0.2],
    [false, NaN],
    [false, undefined],
    [false, { toJSON: () => 1 }],
  ];
  const give = ({ by }) => ({ ...reply("given"), structuredContent: { content: cases[by][1] } });
  add("give", Scale, give, z.object({ content: z.string().max(100_000).or(z.number().max(0.3)) }));
  for (const [by, [isValid]] of cases.entries())
    assert.match(await send(params(`{"by":${by}}`, "give")), isValid ? /^given$/ : /did run/);
});

test("a call that was valid as sent keeps its id, trace and start until it ends", async () => {
  const { server, add, send, events } = await start();
  add("slow", Scale, () => setTimeout(30).then(() => Promise.reject(new Error("late"))));
  const trace = "0af7651916cd43dd8448eb211c80319c";
  const meta = `"_meta":{"traceparent":"00-${trace}-b7ad6b7169203331-01"}`;
  for (const id of ["7", "-9007199254740991", '"a-1"']) await send(params('{"by":1}', "slow"), id);
  await send(`"params":{"name":"slow","arguments":{"by":1},${meta}}`, "8");
  assert.deepEqual(
    events.map(({ requestId, traceId, durationUs }) => [requestId, traceId, durationUs > 20_000]),
    [
      ["7", undefined, true],
      ["-9007199254740991", undefined, true],
      ["a-1", undefined, true],
      ["8", trace, true],
    ],
  );
  assert.deepEqual(
    counters(server).map(({ tool, kind, count }) => [tool, kind, count]),
    [["slow", "exception", 4]],
  );
});
