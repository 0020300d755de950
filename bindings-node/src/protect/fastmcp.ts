// Guards the sessions of npm's `fastmcp`.
//
// A `FastMCP` makes a session, with a `Server` of the SDK, for each connection or request. It says so
// only after the session's first calls, or never, and all its members are private. But each session is
// handed the server's tools before it connects. So `protect` adds a marker to those, and the method
// that takes them guards any session that comes with one.

import { EventEmitter } from "node:events";
import { CompileError } from "../errors.js";
import type { Models } from "../models/describe.js";
import { native } from "../native.js";
import { tokenOf } from "./fastmcp-auth.js";
import type { Context, Handler } from "./messages.js";
import type { FollowedCall, Registry, SdkError } from "./registry.js";
import { type LowLevelServer, Sdk } from "./sdk.js";
import { type ServerCall, serverCallOf } from "./tool-call.js";
import { around, type Method, unsupported } from "./wrap.js";

/** A `FastMCP`. */
export interface AnyFastMcp {
  readonly options: { readonly name: string };
  readonly sessions: readonly unknown[];
  addTool(tool: any): void;
  start(options?: any): Promise<void>;
}

interface FastMcpTool {
  readonly name: string;
  readonly parameters?: unknown;
  readonly outputSchema?: unknown;
  readonly execute: Method;
  readonly [MARKER]?: Marker;
}

interface FastMcpSession {
  readonly server: LowLevelServer;
  setupToolHandlers(tools: readonly FastMcpTool[]): void;
  updateAuth?(auth: unknown): void;
}

interface Marker {
  guard(sdk: Sdk): void;
  /** What `authenticate` gave for the session that is being made. */
  auth: unknown;
}

const MARKER = Symbol("argwall");
const hookedPrototypes = new WeakSet<object>();
const protectedServers = new WeakSet<object>();
const registries = new WeakMap<FastMcpSession, SessionRegistry>();
const models = new WeakMap<FastMcpTool, Models>();

export function isFastMcp(server: unknown): server is AnyFastMcp {
  const { addTool, start } = Object(server) as Partial<AnyFastMcp>;
  return typeof addTool === "function" && typeof start === "function";
}

/**
 * The prototype of the sessions of the very copy of fastmcp that `server` is from, which an import could
 * miss. A session is an `EventEmitter`, so a spare server is stopped as it begins to make one.
 */
function sessionPrototype(server: AnyFastMcp): FastMcpSession {
  let base: object = server;
  for (let at: object | null = server; at; at = Object.getPrototypeOf(at))
    if (Object.hasOwn(at, "addTool")) base = at;
  const FastMcp = base.constructor as new (options: object) => AnyFastMcp;
  if (!String(FastMcp).includes(".canAccess")) throw unsupported("is of an older fastmcp");
  const emitter = EventEmitter as unknown as { init: Method };
  const [{ init }, seen]: [typeof emitter, object[]] = [emitter, []];
  let hasTimePassed = false;
  const options = {
    get name(): string {
      if (hasTimePassed) throw new Error("the spare server must not start");
      return "argwall";
    },
    version: "0.0.0",
  };
  emitter.init = function (this: object, ...args: unknown[]): unknown {
    seen.push(this);
    if ("setupToolHandlers" in this) throw new Error("the spare server must not start");
    return init.apply(this, args);
  };
  try {
    const spare = new FastMcp(options);
    if (seen.includes(spare)) spare.start({ transportType: "stdio" }).catch(() => {});
  } finally {
    [emitter.init, hasTimePassed] = [init, true];
  }
  const session = seen.find((made) => "setupToolHandlers" in made);
  if (!session) throw unsupported("makes its sessions in a way that argwall does not know");
  return Object.getPrototypeOf(session) as FastMcpSession;
}

function hookSessions(prototype: FastMcpSession): void {
  if (hookedPrototypes.has(prototype)) return;
  hookedPrototypes.add(prototype);
  const setUp = prototype.setupToolHandlers;
  prototype.setupToolHandlers = function (this: FastMcpSession, given): void {
    const marker = given.find((tool) => tool[MARKER])?.[MARKER];
    if (!marker && !registries.has(this)) return setUp.call(this, given);
    const registry = registries.get(this) ?? new SessionRegistry(this, setUp, marker!);
    registries.set(this, registry);
    if (marker) marker.auth = undefined;
    registry.setTools(given);
  };
}

/** Has `guard` called for each session of `server`, before the session connects. */
export function guardSessions(server: AnyFastMcp, guard: (sdk: Sdk) => void): void {
  if (protectedServers.has(server)) throw new CompileError(native.setupMistake("already_protected"));
  if (server.sessions.length > 0)
    throw new CompileError("a FastMCP must be protected before it has a session");
  hookSessions(sessionPrototype(server));
  protectedServers.add(server);
  const marker: Marker = { guard, auth: undefined };
  const canAccess = (auth: unknown): boolean => {
    marker.auth = auth;
    // A session that is being made takes it at once. One that is there already only has new tools.
    queueMicrotask(() => (marker.auth = undefined));
    return true;
  };
  server.addTool({ name: "argwall-marker", canAccess, execute() {}, [MARKER]: marker });
}

/** The tools of one session. */
class SessionRegistry implements Registry {
  readonly #session: FastMcpSession;
  readonly #setUp: FastMcpSession["setupToolHandlers"];
  readonly #sdk: Sdk;
  #tools = new Map<string, FastMcpTool>();
  #given: readonly FastMcpTool[] = [];
  #count = 0;

  constructor(session: FastMcpSession, setUp: FastMcpSession["setupToolHandlers"], marker: Marker) {
    [this.#session, this.#setUp, this.#sdk] = [session, setUp, new Sdk(session.server)];
    let { auth } = marker;
    if (session.updateAuth)
      around(session, "updateAuth", (update) => (given: unknown) => update((auth = given)));
    this.#sdk.registry = this;
    this.#sdk.authOf = (context) => tokenOf(auth, context);
    this.#sdk.contextForCaller = (context) => ({ ...context, session: auth });
    marker.guard(this.#sdk);
  }

  setTools(given: readonly FastMcpTool[]): void {
    const tools = given.filter((tool) => !tool[MARKER]);
    [this.#given, this.#count] = [given, given.length];
    this.#tools = new Map(tools.toReversed().map((tool) => [tool.name, tool]));
    this.#setUp.call(this.#session, tools);
    const [list, forAll] = [
      this.#sdk.registeredHandler("tools/list")!,
      this.#sdk.registeredHandler("tools/call")!,
    ];
    this.#session.server._requestHandlers.set("tools/list", (request, context) =>
      (this.#takeUpAdded() ? this.#sdk.registeredHandler("tools/list")! : list)(request, context),
    );
    this.#session.server._requestHandlers.set("tools/call", (request, context) => {
      const [call, tool] = [serverCallOf(context), this.#tools.get(request.params?.name as string)];
      return (call && tool ? this.#handlerFor(call, tool) : forAll)(request, context);
    });
  }

  /** Early versions add a tool to the very array that their sessions have, and tell them nothing. */
  #takeUpAdded(): boolean {
    const hasGrown = this.#given.length !== this.#count;
    if (hasGrown) this.setTools(this.#given);
    return hasGrown;
  }

  /** `execute` is told nothing of its request, so the session makes a handler for this one call. */
  #handlerFor(call: ServerCall, tool: FastMcpTool): Handler {
    const execute = (args: unknown, context: Context): unknown => {
      call.attachTo(context);
      return Promise.resolve(call.run(args, (checked) => tool.execute(checked, context)));
    };
    const handlers = this.#session.server._requestHandlers;
    const before = ["tools/list", "tools/call"].map(
      (method) => [method, this.#sdk.registeredHandler(method)!] as const,
    );
    this.#setUp.call(this.#session, [Object.create(tool, { execute: { value: execute } }) as FastMcpTool]);
    const handler = this.#sdk.registeredHandler("tools/call")!;
    for (const [method, own] of before) handlers.set(method, own);
    return handler;
  }

  names(): string[] {
    return [...this.#tools.keys()];
  }

  key(): string {
    return JSON.stringify(this.names());
  }

  modelsOf(name: string): Models | undefined {
    this.#takeUpAdded();
    const tool = this.#tools.get(name);
    if (tool && !models.has(tool)) {
      models.set(tool, {
        inputSchema: tool.parameters,
        outputSchema: tool.outputSchema,
        convertsResult: true,
      });
    }
    return tool && models.get(tool);
  }

  follow(call: ServerCall): FollowedCall {
    call.classOf = (error) => (isUserError(error) ? "sdk_tool_error" : "crash");
    const readError = (text: string): SdkError | undefined => {
      const start = `Tool '${call.name}' `;
      if (call.hasStarted) {
        if (text.startsWith(`${start}structured output validation failed`)) return { cause: "output" };
        return text.startsWith(`${start}execution failed`)
          ? { cause: "exception", error: text, isBeforeHandler: false }
          : undefined;
      }
      if (text.startsWith(`MCP error -32602: ${start}parameter validation failed`)) return { cause: "input" };
      return { cause: "exception", error: text, isBeforeHandler: true };
    };
    return { readError, stop() {} };
  }
}

function isUserError(error: unknown): boolean {
  for (let at = error instanceof Error ? error : null; at; at = Object.getPrototypeOf(at)) {
    if (at.constructor?.name === "UserError") return true;
  }
  return false;
}
