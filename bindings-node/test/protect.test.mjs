// `protect` on each kind of server, in memory.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { checkedCall, CompileError, counters, metrics, protect, ToolError } from "argwall";
import { z } from "zod";
import { deferred, recorder, reply, temporaryFolder, textOf } from "./support/common.mjs";
import { inMemory, KINDS, OLDEST_KINDS, SDKS } from "./support/sdks.mjs";
import { load } from "./versions/oldest/load.mjs";

const centsOf = (zod) => zod.object({ cents: zod.number().int().min(1).max(100) });
const Cents = centsOf(z);
const KEYED = { store: "memory", tools: { pay: { idempotency: { key: "key" } } } };
const MASKED = /^Internal error \(reference (\w{16})\)/;

/** A connected server with the one tool `pay`. `seen` has the arguments of each run of its handler. */
async function start(
  t,
  kind,
  options,
  handler = () => reply("paid"),
  input = centsOf(kind.z),
  output = undefined,
) {
  const [{ server, add }, logger, seen] = [kind.make(), recorder(), []];
  protect(server, { logger, ...options });
  add("pay", input, (args, context) => (seen.push(args), handler(args, context)), output);
  return { ...(await inMemory(t, kind.sdk, server)), server, add, seen, events: logger.events };
}

for (const kind of [...KINDS, ...OLDEST_KINDS]) {
  const { sdk, z } = kind;
  const Cents = centsOf(z);
  describe(kind.label, () => {
    test("a refused call never reaches the handler, and its event has no values", async (t) => {
      const { call, seen, events } = await start(t, kind);
      const result = await call("pay", { cents: 31337, dry_run: true });
      assert.equal(result.isError, true);
      assert.match(textOf(result), /cents: must be an integer from 1 to 100; received 31337/);
      assert.match(textOf(result), /dry_run: unknown field/);
      assert.match(textOf(await call("pay")), /cents: required/);
      assert.deepEqual(seen, []);
      assert.deepEqual([events[0].level, events[0].kind, events[0].tool], ["warn", "invalid", "pay"]);
      assert.deepEqual(events[0].problems.map(({ path }) => path).toSorted(), ["/cents", "/dry_run"]);
      assert.deepEqual(Object.keys(events[0].problems[0]), ["path", "code"]);
    });

    test("the handler gets the checked arguments, the caller and the records", async (t) => {
      const policy = {
        tools: { pay: { confirm: true, lookups: { payee: { by: "to", visible: "payee.open" } } } },
      };
      const lookups = {
        payee: async (id, { tenant }) => ({ id, tenant, open: true, since: new Date(0), big: 2n ** 64n }),
      };
      const input = z.object({ to: z.string(), tags: z.array(z.string()) });
      let checked;
      const handler = (_, context) => ((checked = checkedCall(context)), reply("paid"));
      const { call, seen } = await start(
        t,
        kind,
        { policy, lookups, caller: async () => ({ tenant: "north" }) },
        handler,
        input,
      );
      assert.equal(textOf(await call("pay", { to: "p1", tags: '["a"]', confirm: true })), "paid");
      assert.deepEqual(seen, [{ to: "p1", tags: ["a"] }]);
      assert.deepEqual(checked, {
        caller: { tenant: "north" },
        records: { payee: await lookups.payee("p1", { tenant: "north" }) },
      });
    });

    test("tools/list is filtered and described", async (t) => {
      const rules = [{ check: "args.cents % 5 == 0", message: "whole nickels only" }];
      const tools = { pay: { confirm: true, rules }, drop: { allow: false }, audit: { scopes: ["admin"] } };
      const { add, list, call } = await start(t, kind, { policy: { tools } });
      for (const name of ["drop", "audit", "help"]) add(name, Cents, () => reply(name));
      const listed = await list();
      assert.deepEqual(
        listed.map(({ name }) => name),
        ["pay", "help"],
      );
      assert.match(listed[0].description, /whole nickels only/);
      assert.deepEqual(listed[0].inputSchema.required, ["cents", "confirm"]);
      assert.match(textOf(await call("drop", { cents: 1 })), /denied/);
    });

    test("a late tool and a changed one are guarded, and rates carry on", async (t) => {
      const { add, call } = await start(t, kind, { policy: { tools: { pay: { rate: "1/h" } } } });
      assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
      add("late", Cents, () => reply("late"));
      assert.match(textOf(await call("late", { cents: 0 })), /^Invalid arguments for late/);
      assert.equal(textOf(await call("late", { cents: 50 })), "late");
      add("late", z.object({ cents: z.number().max(9) }), () => reply("late"));
      assert.match(textOf(await call("late", { cents: 50 })), /^Invalid arguments for late/);
      assert.match(textOf(await call("pay", { cents: 1 })), /rate|too many/i);
    });

    test("an exception is logged without the call's secrets", async (t) => {
      const input = z.object({ user: z.string(), password: z.string() });
      const handler = ({ user, password }) => assert.fail(`${user} cannot use ${password}`);
      const { call, events } = await start(t, kind, {}, handler, input);
      for (const password of ["hunter2", "hunter2".repeat(2000)]) {
        await call("pay", { user: "ada", password });
        assert.match(events.pop().detail, /ada cannot use \*\*\*/);
      }
    });

    test("an exception is logged and masked; deliberate errors pass", async (t) => {
      const thrown = [
        new Error("hunter2", { cause: "deep" }),
        "hunter2",
        undefined,
        new ToolError("Card declined."),
      ];
      const handler = ({ cents }) =>
        Promise.reject([...thrown, new sdk.ProtocolError(-32602, "No such card.")][cents - 1]);
      const { call, events } = await start(t, kind, {}, handler);
      for (const cents of [1, 2, 3]) {
        const result = await call("pay", { cents });
        assert.doesNotMatch(JSON.stringify(result), /hunter2/);
        assert.equal(MASKED.exec(textOf(result))[1], events.at(-1).reference);
      }
      assert.match(events[0].detail, /hunter2[^]*deep/);
      const declined = await call("pay", { cents: 4 });
      assert.deepEqual([declined.isError, textOf(declined)], [true, "Card declined."]);
      assert.match(await call("pay", { cents: 5 }).then(textOf, String), /No such card/);
    });

    test("a retry after a timeout makes one invoice", async (t) => {
      const [started, release, ended] = [deferred(), deferred(), deferred()];
      const logger = { ...recorder(), debug: ended.resolve };
      const policy = { ...KEYED, store: `sqlite:${join(temporaryFolder(t), "state.db")}` };
      const handler = () => (started.resolve(), release.promise);
      const { call, seen } = await start(t, kind, { policy, logger }, handler);
      const timeout = new AbortController();
      const first = call("pay", { cents: 1, key: "k" }, { signal: timeout.signal });
      await started.promise;
      timeout.abort();
      await assert.rejects(first);
      assert.match(textOf(await call("pay", { cents: 1, key: "k" })), /still running/);
      release.resolve(reply("invoice 1"));
      assert.equal((await ended.promise).kind, "ok");
      assert.match(textOf(await call("pay", { cents: 1, key: "k" })), /^invoice 1\nReplayed/);
      assert.equal((await call("pay", { cents: 2, key: "k" })).isError, true);
      assert.equal(seen.length, 1);
    });

    test("a call that gives up when cancelled has an unknown outcome", async (t) => {
      const [started, ended] = [deferred(), deferred()];
      const handler = async (_, context) => {
        started.resolve();
        await once(sdk.signalOf(context), "abort");
        sdk.signalOf(context).throwIfAborted();
      };
      const logger = { ...recorder(), warn: ended.resolve, error: ended.resolve };
      const { call, seen } = await start(t, kind, { policy: KEYED, logger }, handler);
      const cancel = new AbortController();
      const first = call("pay", { cents: 1, key: "k" }, { signal: cancel.signal });
      await started.promise;
      cancel.abort();
      await assert.rejects(first);
      assert.equal((await ended.promise).kind, "cancelled");
      assert.match(textOf(await call("pay", { cents: 1, key: "k" })), /unknown/);
      assert.equal(seen.length, 1);
    });

    test("only an error after which nothing happened frees its key", async (t) => {
      const handler = ({ cents }) => Promise.reject(new ToolError("No.", { nothingHappened: cents === 1 }));
      const { call, seen } = await start(t, kind, { policy: KEYED }, handler);
      for (const cents of [1, 1, 2, 2]) await call("pay", { cents, key: `k${cents}` });
      assert.deepEqual(seen, [{ cents: 1 }, { cents: 1 }, { cents: 2 }]);
    });

    test("a result that breaks its outputSchema says that the tool did run", async (t) => {
      const handler = () => ({ ...reply("paid"), structuredContent: { id: 7 } });
      const { call } = await start(t, kind, {}, handler, Cents, z.object({ id: z.string() }));
      const result = await call("pay", { cents: 1 });
      assert.match(textOf(result), /did run[^]*id: must be a string/);
      assert.equal(result.structuredContent, undefined);
    });

    test("a failing lookup, caller or logger never lets a call through unchecked", async (t) => {
      const fail = () => Promise.reject(new Error("hunter2"));
      const policy = { tools: { pay: { lookups: { payee: { by: "cents" } } } } };
      for (const options of [
        { policy, lookups: { payee: fail } },
        { caller: fail },
        { caller: () => "u1" },
      ]) {
        const { call, seen, events } = await start(t, kind, options);
        assert.doesNotMatch(textOf(await call("pay", { cents: 1 })), /hunter2/);
        assert.deepEqual([seen, events.at(-1).kind], [[], "unavailable"]);
      }
      const stderr = t.mock.method(console, "error", () => {});
      const { call } = await start(t, kind, {
        logger: { ...recorder(), warn: () => assert.fail("the log is full") },
      });
      assert.match(textOf(await call("pay", { cents: 0 })), /^Invalid arguments/);
      assert.match(stderr.mock.calls[0].arguments[1], /"kind":"invalid"/);
    });

    test("a table that matches no tool holds back only the tool that it may mean", async (t) => {
      const { add, call, seen, events } = await start(t, kind, {
        policy: { tools: { pays: { confirm: true } } },
      });
      add("help", z.object({}), () => reply("help"));
      assert.match(textOf(await call("pay", { cents: 1 })), /^(?!.*pays).*unavailable/);
      assert.equal(textOf(await call("help", {})), "help");
      assert.deepEqual(seen, []);
      assert.match(events[0].detail, /`pays` matches no tool/);
    });

    test(
      "a tool whose schema does not compile is refused alone, and compiled once",
      { skip: !z.meta },
      async (t) => {
        const { add, call, events } = await start(t, kind);
        add("broken", z.object({ a: z.string() }).meta({ $ref: "#/nowhere" }), () => reply("ran"));
        assert.match(textOf(await call("broken", { a: "" })), /unavailable/);
        await assert.rejects(call("nothing", {}), { code: -32602 });
        assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
        assert.equal(events.filter((event) => event.kind === "fault").length, 1);
      },
    );

    test("errors are shown where the policy or `shownErrors` says so", async (t) => {
      class NotFound extends Error {}
      const handler = ({ cents }) =>
        Promise.reject(cents === 1 ? new NotFound("No such payee.") : new Error("hunter2"));
      const answer = (call, cents) => call("pay", { cents }).then(textOf, ({ message }) => message);
      const named = await start(t, kind, { shownErrors: [NotFound] }, handler);
      assert.equal(await answer(named.call, 1), "No such payee.");
      assert.match(await answer(named.call, 2), MASKED);
      const shown = await start(t, kind, { policy: { errors: "shown" } }, handler);
      assert.match(await answer(shown.call, 2), /^(MCP error -32603: )?hunter2$/);
      assert.match(shown.events[0].detail, /hunter2\n +at /);
    });

    test("events have the request's id and trace, and counters and metrics count", async (t) => {
      const { client, call, server, events } = await start(t, kind);
      const trace = "0af7651916cd43dd8448eb211c80319c";
      await client.callTool({
        name: "pay",
        arguments: {},
        _meta: { traceparent: `00-${trace}-b7ad6b7169203331-01` },
      });
      await call("pay", { cents: 1 });
      assert.deepEqual([events[0].traceId, Number(events[0].requestId) > 0], [trace, true]);
      assert.deepEqual(
        counters(server).map(({ tool, kind, count }) => [tool, kind, count]),
        [
          ["pay", "invalid", 1],
          ["pay", "ok", 1],
        ],
      );
      assert.match(metrics(server), /^argwall_calls_total\{tool="pay",kind="invalid"\} 1$/m);
      assert.match(metrics(), /^argwall_calls_total\{tool="pay",kind="ok"\} \d+$/m);
    });

    test("a changed policy file is taken up, the client is told, and rates carry on", async (t) => {
      const policy = join(temporaryFolder(t), "argwall.toml");
      writeFileSync(policy, 'tools.pay.rate = "1/h"\n');
      const { client, call, list } = await start(t, kind, { policy });
      assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
      const told = deferred();
      const alive = setInterval(() => {}, 1000);
      t.after(() => clearInterval(alive));
      client.fallbackNotificationHandler = async ({ method }) => told.resolve(method);
      writeFileSync(policy, 'tools.pay = { rate = "1/h", confirm = true }\n');
      // An old enough file is known to be whole.
      utimesSync(policy, new Date(Date.now() - 5000), new Date(Date.now() - 5000));
      assert.equal(await told.promise, "notifications/tools/list_changed");
      assert.ok((await list())[0].inputSchema.required.includes("confirm"));
      assert.match(textOf(await call("pay", { cents: 1, confirm: true })), /rate|too many/i);
    });

    test("audit mode logs a refusal and lets the call through", async (t) => {
      const policy = { mode: "audit", tools: { pay: { rules: [{ check: "args.cents > 5" }] } } };
      const { call, events } = await start(t, kind, { policy });
      assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
      assert.deepEqual([events[0].kind, events[0].audited], ["invalid", true]);
    });

    test("local servers share state only under `sharedAs`", async (t) => {
      const policy = { tools: { pay: { rate: "1/h" } } };
      const isRefused = async (sharedAs) =>
        (await (await start(t, kind, { policy, sharedAs })).call("pay", { cents: 1 })).isError;
      assert.deepEqual([await isRefused(), await isRefused()], [undefined, undefined]);
      assert.deepEqual([await isRefused(kind.label), await isRefused(kind.label)], [undefined, true]);
    });

    test("a replay has the numbers that were stored, in a form that can be sent", async (t) => {
      const structuredContent = { nanos: 1.8e18 };
      const { call } = await start(t, kind, { policy: KEYED }, () => ({
        ...reply("paid"),
        structuredContent,
      }));
      await call("pay", { cents: 1, key: "k" });
      assert.deepEqual((await call("pay", { cents: 1, key: "k" })).structuredContent, structuredContent);
    });

    // Before 1.24 only the transport reads a result.
    test("an exception from reading a result is masked", { skip: kind.label.includes("1.17") }, async (t) => {
      const handler = () => ({
        get content() {
          throw new Error("hunter2");
        },
      });
      const { call, events } = await start(t, kind, {}, handler);
      assert.match(textOf(await call("pay", { cents: 1 })), MASKED);
      assert.match(events[0].detail, /hunter2/);
    });

    test("an error result stands while other calls throw", async (t) => {
      const handler = ({ cents }) =>
        cents % 2 ? assert.fail("hunter2") : { ...reply("No."), isError: true };
      const { call } = await start(t, kind, {}, handler);
      const results = await Promise.all([1, 2, 3, 4, 5].map((cents) => call("pay", { cents })));
      assert.deepEqual(
        results.map((result) => textOf(result).slice(0, 3)),
        ["Int", "No.", "Int", "No.", "Int"],
      );
    });

    if (!kind.isHigh) return;

    test("a result that fails a refinement is not given to a retry", async (t) => {
      const output = z.object({ id: z.string().refine((id) => id !== "hunter2", "is private") });
      const handler = () => ({ ...reply("paid"), structuredContent: { id: "hunter2" } });
      const { call, seen } = await start(t, kind, { policy: KEYED }, handler, Cents, output);
      for (let attempt = 0; attempt < 2; attempt++) {
        const result = await call("pay", { cents: 1, key: "k" });
        assert.match(textOf(result), /did run/);
        assert.doesNotMatch(JSON.stringify(result), /hunter2/);
      }
      assert.equal(seen.length, 1);
    });

    test("a refinement still runs, frees the key, and is masked if it throws", async (t) => {
      const isEven = (cents) => (cents === 13 ? assert.fail("hunter2") : cents % 2 === 0);
      const input = z.object({ cents: z.number().refine(isEven, "must be even") });
      const { call, seen, events } = await start(t, kind, { policy: KEYED }, undefined, input);
      assert.match(await call("pay", { cents: 1, key: "k" }).then(textOf, String), /must be even/);
      // Before 1.21, nothing shows that the exception is the model's, so its outcome is unknown.
      assert.match(
        textOf(await call("pay", { cents: 13, key: kind === OLDEST_KINDS[0] ? "l" : "k" })),
        MASKED,
      );
      assert.match(events.find((event) => event.kind === "exception").detail, /hunter2/);
      assert.equal(textOf(await call("pay", { cents: 2, key: "k" })), "paid");
      assert.deepEqual(seen, [{ cents: 2 }]);
    });

    test("a tool that is disabled from the start is no mistake in the policy", async (t) => {
      const { add, call, events } = await start(t, kind, {
        policy: { tools: { pays: { fields: { cents: { secret: true } } } } },
      });
      add("pays", Cents, () => reply("ran")).disable();
      assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
      await assert.rejects(call("pays", { cents: 1 }), { code: -32602 });
      assert.deepEqual(
        events.map((event) => event.kind),
        ["unknown_tool"],
      );
    });

    test("a tool that the policy names can be disabled later", async (t) => {
      const { server, call } = await start(t, kind, { policy: { tools: { extra: { rate: "5/min" } } } });
      const extra = server.registerTool("extra", {}, () => reply("extra"));
      assert.equal(textOf(await call("extra", {})), "extra");
      extra.disable();
      assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
      await assert.rejects(call("extra", {}), { code: -32602 });
    });
  });
}

test("a store that cannot be opened is reported at the start, and costs only its tools", async (t) => {
  const reported = deferred();
  const policy = { ...KEYED, store: `sqlite:${join(temporaryFolder(t), "no/such/folder.db")}` };
  const { add, call } = await start(t, KINDS[0], {
    policy,
    logger: { ...recorder(), error: reported.resolve },
  });
  assert.match((await reported.promise).detail, /the store cannot be used/);
  add("help", z.object({}), () => reply("help"));
  assert.match(textOf(await call("pay", { cents: 1, key: "k" })), /unavailable/);
  assert.equal(textOf(await call("help", {})), "help");
});

test("records outlive a server, in a store beside the policy's file", async (t) => {
  const folder = temporaryFolder(t);
  const policy = join(folder, "argwall.toml");
  writeFileSync(policy, 'tools.pay.idempotency.key = "key"\n');
  const pay = async (kind) =>
    textOf(await (await start(t, kind, { policy })).call("pay", { cents: 1, key: "k" }));
  assert.equal(await pay(KINDS[0]), "paid");
  assert.match(await pay(KINDS[2]), /^paid\nReplayed/);
  assert.ok(existsSync(join(folder, "argwall.db")));
});

for (const sdk of SDKS) {
  test(`SDK ${sdk.version}: handlers set after protect are guarded, and listed once`, async (t) => {
    const server = protect(new sdk.Server({ name: "t", version: "1" }, { capabilities: { tools: {} } }), {
      logger: recorder(),
    });
    const list = t.mock.fn(() => ({ tools: [{ name: "pay", inputSchema: z.toJSONSchema(Cents) }] }));
    server.fallbackRequestHandler = async () => reply("paid");
    server.setRequestHandler(sdk.methods.list, list);
    const { call } = await inMemory(t, sdk, server);
    assert.equal((await call("pay", { cents: 0 })).isError, true);
    assert.equal(textOf(await call("pay", { cents: 1 })), "paid");
    assert.equal(list.mock.callCount(), 1);
  });

  test(`SDK ${sdk.version}: with no end to its list of tools, a server runs none`, async (t) => {
    const [{ server, add }, logger] = [
      KINDS.find((kind) => kind.sdk === sdk && !kind.isHigh).make(),
      recorder(),
    ];
    add("pay", Cents, () => reply("paid"));
    server.setRequestHandler(sdk.methods.list, () => ({ tools: [], nextCursor: "again" }));
    const { call } = await inMemory(t, sdk, protect(server, { logger }));
    assert.equal((await call("pay", { cents: 1 })).isError, true);
    assert.match(logger.events[0].detail, /does not end/);
  });
}

test("middleware that answers calls itself is guarded too", async (t) => {
  const { server, add } = KINDS[2].make();
  add("pay", Cents, () => reply("paid"));
  server.server.use("tools/call", async () => reply("cached"));
  const { call } = await inMemory(t, SDKS[1], protect(server, { logger: recorder() }));
  assert.equal((await call("pay", { cents: 0 })).isError, true);
  assert.equal(textOf(await call("pay", { cents: 1 })), "cached");
});

test("an exception is masked behind middleware that makes a new context", async (t) => {
  const { server, call, events } = await start(t, KINDS[2], {}, () => assert.fail("hunter2"));
  server.server.use("tools/call", (request, { mcpReq }, next) => next(request, { mcpReq }));
  assert.match(textOf(await call("pay", { cents: 1 })), MASKED);
  assert.match(events[0].detail, /hunter2/);
});

test("middleware that retries a handler does not run a key twice", async (t) => {
  const { server, call, seen } = await start(t, KINDS[2], { policy: KEYED }, () => assert.fail("hunter2"));
  server.server.use(
    "tools/call",
    async (request, context, next) => (await next(request, context), next(request, context)),
  );
  assert.match(textOf(await call("pay", { cents: 1, key: "k" })), MASKED);
  assert.equal(seen.length, 1);
});

test("an error result of middleware passes, and keeps its key", async (t) => {
  const { server, call } = await start(t, KINDS[2], { policy: KEYED });
  const answer = t.mock.fn(async () => ({ ...reply("Not now."), isError: true }));
  server.server.use("tools/call", answer);
  assert.equal(textOf(await call("pay", { cents: 1, key: "k" })), "Not now.");
  await call("pay", { cents: 1, key: "k" });
  assert.equal(answer.mock.callCount(), 1);
});

test("a server cannot tell the compiler to check another schema than it lists", async (t) => {
  const { server } = KINDS[1].make();
  const tool = { name: "pay", inputSchema: z.toJSONSchema(Cents), "x-argwall": { inputSchema: {} } };
  server.setRequestHandler(SDKS[0].methods.list, () => ({ tools: [tool] }));
  const { call } = await inMemory(t, SDKS[0], protect(server, { logger: recorder() }));
  assert.match(textOf(await call("pay", { cents: 0 })), /^Invalid arguments/);
});

test("a model that the SDK cannot list still runs, and is guarded", async (t) => {
  const input = z.object({ when: z.coerce.date(), cents: z.int().max(9) });
  const { call, list } = await start(t, KINDS[2], {}, ({ when }) => reply(String(when.getTime())), input);
  assert.equal(textOf(await call("pay", { when: "1970-01-01", cents: 1 })), "0");
  assert.match(textOf(await call("pay", { when: "1970-01-01", cents: 10 })), /^Invalid arguments for pay/);
  await assert.rejects(list(), /Internal error/);
});

test("a mistake in the set-up throws", async () => {
  const { McpServer: TooOld } = await load("sdk-too-old/server/mcp.js");
  const server = () => KINDS[2].make().server;
  const refuses = (given, options, message) =>
    assert.throws(
      () => protect(given, options),
      (error) => error instanceof CompileError && message.test(error.message),
    );
  refuses({ connect() {} }, {}, /cannot guard this server/);
  refuses(Object.assign(server(), { setToolRequestHandlers: undefined }), {}, /no `setToolRequestHandlers`/);
  refuses(new TooOld({ name: "t", version: "1" }), {}, /older SDK.*1\.17 or later/);
  refuses(server(), { shownErrors: ["TypeError"] }, /classes of exception/);
  refuses(protect(server()), {}, /already protected/);
  refuses(server(), "argwall.toml", /expected an object with any of `policy`/);
  refuses(server(), { polcy: {} }, /unknown key "polcy"/);
  refuses(server(), { policy: "nowhere.toml" }, /cannot read the policy/);
  refuses(server(), { policy: { tools: { pay: { idempotency: {} } } } }, /must name its `store`/);
  refuses(server(), { policy: { tools: { pay: { lookups: { payee: { by: "to" } } } } } }, /has no function/);
});
