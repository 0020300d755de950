// All that argwall knows of the insides of `@modelcontextprotocol/sdk` 1.x and
// `@modelcontextprotocol/server` 2.x. It imports neither.
//
// Version 1 has no middleware, and that of version 2 would leave earlier middleware unguarded and
// cannot ask for the list of tools. So the guard goes where each looks up the handler of a request.
// Every private member that is used is checked for first: an SDK that lacks one is an error.

import { CompileError, ToolError } from "../errors.js";
import { masked } from "../log.js";
import type { Logger, Tool } from "../types.js";
import { type ErrorText, type Passage, passageOf } from "./passage.js";

/** An `McpServer` or a low-level `Server`, of either SDK. */
export interface AnyServer {
  connect(transport: any): Promise<void>;
}

export interface Request {
  readonly method: string;
  readonly params?: Record<string, unknown>;
}

export interface AuthInfo {
  readonly token: string;
  readonly clientId: string;
  readonly scopes: string[];
  readonly extra?: Record<string, unknown>;
}

/** A handler's second argument. Version 2 has `mcpReq` and `http`, and version 1 the others. */
export interface Context {
  readonly sessionId?: string;
  readonly mcpReq?: { signal: AbortSignal; inputResponses?: unknown; requestState(): unknown };
  readonly http?: { readonly authInfo?: AuthInfo; readonly req?: unknown };
  readonly signal?: AbortSignal;
  readonly authInfo?: AuthInfo;
  readonly requestInfo?: unknown;
}

export type Handler = (request: Request, context: Context) => Promise<any>;
type Method = (...args: any[]) => any;

interface LowLevel {
  _requestHandlers: Map<string, Handler>;
  _resolveRequestHandler?(method: string): Handler | undefined;
  _serverInfo?: { name?: string };
  use?: Method;
  fallbackRequestHandler?: Handler;
  notification: Method;
  setRequestHandler: Method;
  registerCapabilities: Method;
}

interface HighLevel {
  server: LowLevel;
  sendToolListChanged: Method;
  setToolRequestHandlers: Method;
  validateToolInput: Method;
  executeToolHandler: Method;
  validateToolOutput: Method;
  createToolError: Method;
  handleAutomaticTaskPolling?: Method;
}

const LOW_LEVEL = ["notification", "setRequestHandler", "registerCapabilities"];
const HIGH_LEVEL = [
  "sendToolListChanged",
  "setToolRequestHandlers",
  "validateToolInput",
  "executeToolHandler",
  "validateToolOutput",
  "createToolError",
];
const ERROR_BRANDS = Symbol.for("mcp.sdk.errorBrands");

/** Whether it is an SDK's `McpError` or `ProtocolError`, which is thrown for the client to read. */
export function isProtocolError(error: unknown): error is Error & { code: number } {
  if (!(error instanceof Error)) return false;
  const { code, [ERROR_BRANDS]: brands } = error as { code?: unknown; [ERROR_BRANDS]?: Set<string> };
  const isVersion1 = error.message.startsWith(`MCP error ${String(code)}: `) && error.name === "McpError";
  return Number.isSafeInteger(code) && (isVersion1 || brands?.has("mcp.ProtocolError") === true);
}

export function signalOf(context: Context): AbortSignal | undefined {
  return (context.mcpReq ?? context).signal;
}

/** Whether the request goes on with an earlier call, which asked for input. */
export function isContinuation({ mcpReq }: Context): boolean {
  return (mcpReq?.inputResponses ?? mcpReq?.requestState()) !== undefined;
}

/**
 * In Node 20, an object from a spread can have a hidden class of its own, and then each read of it
 * misses V8's caches. Objects from here share theirs.
 */
function copyOf<Value extends object>(value: Value): { -readonly [Key in keyof Value]: Value[Key] } {
  return Object.assign({}, value);
}

export function withArguments(request: Request, args: unknown): Request {
  const checked = copyOf(request);
  // The client chose these names, and `copyOf` would take a `__proto__` among them for the prototype.
  checked.params = { ...request.params };
  checked.params.arguments = args;
  return checked;
}

function around<Target>(target: Target, name: keyof Target, wrap: (original: Method) => Method): void {
  target[name] = wrap((target[name] as Method).bind(target)) as Target[keyof Target];
}

function requireMethods(target: object, names: readonly string[]): void {
  const missing = names.find((name) => typeof (target as Record<string, unknown>)[name] !== "function");
  if (missing === undefined) return;
  throw new CompileError(
    `argwall cannot guard this server, which has no \`${missing}\`. It takes an McpServer or a ` +
      "Server of @modelcontextprotocol/sdk 1.x (tested with 1.32) or " +
      "@modelcontextprotocol/server 2.x (tested with 2.6).",
  );
}

const guarded = new WeakSet<LowLevel>();

/** The hooks of one server. */
export class Sdk {
  readonly isVersion2: boolean;
  /** How many times an `McpServer` has refused a call's arguments. It does not say whose. */
  inputRefusals = 0;
  /** Whether middleware has been seen to hide the start of a handler, by making a new context. */
  mayMissStarts = false;
  /** Only calls under way hold on to earlier ones. */
  #lastError: ErrorText = { text: undefined, next: undefined };
  readonly #low: LowLevel;
  readonly #high: HighLevel | undefined;
  /** The handler that the server itself has for a method, with any middleware. */
  readonly ownHandler: (method: string) => Handler | undefined;

  constructor(server: AnyServer) {
    const given = Object(server) as Partial<HighLevel> & LowLevel;
    const low = (this.#low = given.server ?? given);
    this.#high = given.server && (given as unknown as HighLevel);
    this.isVersion2 = low.use !== undefined || low._resolveRequestHandler !== undefined;
    requireMethods(low, this.isVersion2 ? [...LOW_LEVEL, "_resolveRequestHandler"] : LOW_LEVEL);
    requireMethods(Object(low._requestHandlers) as object, ["get"]);
    if (this.#high) requireMethods(this.#high, HIGH_LEVEL);
    if (guarded.has(low)) throw new CompileError("this server is already protected");
    this.ownHandler =
      low._resolveRequestHandler?.bind(low) ??
      ((method) => this.#registered(method) ?? low.fallbackRequestHandler);
  }

  get name(): string | undefined {
    return this.#low._serverInfo?.name;
  }

  /** The context to read, add to and hand on. Version 2 makes its own with spreads: see `copyOf`. */
  ownContext(given: Context): Context {
    if (!this.isVersion2) return given;
    const context = copyOf(given);
    context.mcpReq = copyOf(context.mcpReq!);
    return context;
  }

  #registered(method: string): Handler | undefined {
    return Map.prototype.get.call(this.#low._requestHandlers, method) as Handler | undefined;
  }

  /** Sends tool requests to `call` and `list`, whichever handlers the server has now or gets later. */
  intercept(call: Handler, list: Handler): void {
    const resolve = (method: string): Handler | undefined => {
      const own = this.ownHandler(method);
      return own && (method === "tools/call" ? call : method === "tools/list" ? list : own);
    };
    guarded.add(this.#low);
    if (this.isVersion2) this.#low._resolveRequestHandler = resolve;
    else this.#low._requestHandlers.get = resolve;
  }

  onToolsChanged(listener: () => void): void {
    around(this.#low, "notification", (notify) => (notification: Request, options: unknown) => {
      if (notification.method === "notifications/tools/list_changed") listener();
      return notify(notification, options);
    });
    if (!this.#high) return;
    // This one runs even while the server is not connected.
    around(this.#high, "sendToolListChanged", (send) => () => (listener(), send()));
  }

  /** An `McpServer` turns an exception into its text. This catches it first. */
  catchExceptions(logger: Logger): void {
    const high = this.#high;
    if (!high) return;
    const mask = (error: unknown): never => {
      throw isProtocolError(error) || error instanceof ToolError ? error : masked(logger, error);
    };
    const run = (original: Method) => (tool: unknown, args: unknown, context: Context) => {
      const passage = passageOf(context);
      if (passage) {
        passage.stage = "started";
        passage.thrown = undefined;
      } else {
        this.mayMissStarts = true;
      }
      return original(tool, args, context).then(
        (result: unknown) => {
          if (!passage) return result;
          passage.errorBefore = this.#lastError;
          return (passage.result = result);
        },
        (error: unknown) => {
          // A call that has ended may have left its handler running, as a task.
          if (!passage || passage.isOver || isProtocolError(error)) return mask(error);
          passage.thrown = { error };
          throw error instanceof ToolError ? error : new Error("Internal error");
        },
      );
    };
    around(high, "executeToolHandler", run);
    if (high.handleAutomaticTaskPolling) around(high, "handleAutomaticTaskPolling", run);
    around(high, "createToolError", (create) => (text: unknown) => {
      this.#lastError = this.#lastError.next = { text, next: undefined };
      return create(text);
    });
    // A refinement or a transform can throw too.
    around(
      high,
      "validateToolInput",
      (validate) => (tool, args, name) =>
        validate(tool, args, name).catch((error: unknown) => {
          this.inputRefusals++;
          return mask(error);
        }),
    );
    around(high, "validateToolOutput", (validate) => (tool, result, name) => {
      const validated = validate(tool, result, name);
      if (!tool.outputSchema) return validated;
      return validated.catch(mask).catch((error: Error) => {
        if (Object(result) === result) refusedResults.set(result, error.message);
        throw error;
      });
    });
  }

  /** Lists `tools` after the server's own, and sends calls to them to `call`. */
  addTools(tools: readonly Tool[], call: Handler): void {
    const low = this.#low;
    if (this.#high) this.#high.setToolRequestHandlers();
    else low.registerCapabilities({ tools: {} });
    const [ownCall, ownList] = [this.#registered("tools/call"), this.#registered("tools/list")];
    const names = new Set<unknown>(tools.map((tool) => tool.name));

    // The SDK wraps a handler in its own checks, and in its shim for input requests.
    const install = (method: string, handler: Handler): Handler => {
      low.setRequestHandler(this.isVersion2 ? method : schemaOf(method), handler);
      return this.#registered(method)!;
    };
    const newCall = install("tools/call", call);
    const newList = install("tools/list", async () => ({ tools }));
    low._requestHandlers.set("tools/call", (request, context) =>
      (names.has(request.params?.name) ? newCall : (ownCall ?? newCall))(request, context),
    );
    low._requestHandlers.set("tools/list", async (request, context) => {
      if (!ownList) return newList(request, context);
      const page = (await ownList(request, context)) as { tools: Tool[]; nextCursor?: unknown };
      return page.nextCursor === undefined ? { ...page, tools: [...page.tools, ...tools] } : page;
    });
  }
}

/** Results that an `McpServer` has refused for breaking their tool's `outputSchema`, with its words. */
export const refusedResults = new WeakMap<object, string>();

/** The text of `result`, if the SDK made it of something that was thrown after the handler returned. */
export function laterError({ errorBefore }: Passage, result: unknown): string | undefined {
  const text: unknown = (result as { content?: { text?: unknown }[] }).content?.[0]?.text;
  for (let made = errorBefore?.next; made !== undefined; made = made.next) {
    if (made.text === text) return String(text);
  }
  return undefined;
}

/** Version 1 names a method by a zod schema of its request. This is as much of one as it reads. */
function schemaOf(method: string): object {
  return { shape: { method: { value: method } }, safeParse: (data: unknown) => ({ success: true, data }) };
}
