// The hooks of a low-level `Server`, of `@modelcontextprotocol/sdk` 1.x or `@modelcontextprotocol/server` 2.x.
//
// Version 1 has no middleware, and that of version 2.5 would leave earlier middleware unguarded and
// cannot ask for the list of tools. So the guard goes where each looks up the handler of a request.
// Every private member that is used is checked for first: an SDK that lacks one is an error.

import { CompileError } from "../errors.js";
import type { Models } from "../models/describe.js";
import { native } from "../native.js";
import type { Tool } from "../types.js";
import { type McpServer, McpServerRegistry, watchForRegistry } from "./mcp-server.js";
import {
  type AuthInfo,
  authOf,
  CLIENT_CAPABILITIES,
  type Context,
  copyOf,
  type Handler,
  type Request,
} from "./messages.js";
import type { Registry } from "./registry.js";
import { connectKeepingLines } from "./stdio.js";
import { around, type Method, requireMembers, unsupported } from "./wrap.js";

/** An `McpServer` or a low-level `Server`, of either SDK. */
export interface AnyServer {
  connect(transport: any): Promise<void>;
}

interface Capabilities {
  readonly elicitation?: unknown;
}

export interface LowLevelServer {
  _requestHandlers: Map<string, Handler>;
  /** From 2.5. */
  _resolveRequestHandler?(method: string): Handler | undefined;
  /** From 2.0. */
  _negotiatedWireCodec?: Method;
  _serverInfo?: { name?: string };
  _capabilities: { tools?: { listChanged?: boolean } };
  _clientCapabilities?: Capabilities;
  _servedModernEra?(): boolean;
  transport?: unknown;
  fallbackRequestHandler?: Handler;
  connect: Method;
  notification: Method;
  setRequestHandler: Method;
  registerCapabilities: Method;
}

const LIST_CHANGED = "notifications/tools/list_changed";

const guarded = new WeakSet<LowLevelServer>();

function requireSupported(low: LowLevelServer): void {
  requireMembers(low, "function", ["notification", "setRequestHandler", "registerCapabilities"]);
  requireMembers(low, "object", ["_requestHandlers", "_capabilities"]);
  // Neither SDK says its version. These members came with 1.16, whose server is that of 1.17, and with 2.0.
  const isOld =
    "buildContext" in low ? !low._negotiatedWireCodec : !("_pendingDebouncedNotifications" in low);
  if (isOld) throw unsupported("is of an older SDK");
  if (guarded.has(low)) throw new CompileError(native.setupMistake("already_protected"));
}

export class Sdk {
  readonly low: LowLevelServer;
  readonly isVersion2: boolean;
  /** For a `Server`, it is found when the tools are first listed, if there is one. */
  registry: Registry | undefined;
  /** The models of the tools from `defineTools`. */
  defined: ReadonlyMap<string, Models> | undefined;
  /** The token of a request. */
  authOf: (context: Context) => AuthInfo | undefined = authOf;
  /** The context that the `caller` option is given. */
  contextForCaller: (context: Context) => Context = (context) => context;
  readonly #high: McpServer | undefined;
  readonly #resolve: ((method: string) => Handler | undefined) | undefined;
  readonly #notify: Method;
  /** While it is set, a `tools/list` handler is watched for a registry. */
  #search: { isOnlyLooking: boolean } | undefined;

  constructor(server: object) {
    const { server: inner } = Object(server) as { server?: LowLevelServer };
    const low = (this.low = inner ?? (server as LowLevelServer));
    requireSupported(low);
    this.isVersion2 = low._negotiatedWireCodec !== undefined;
    this.#resolve = low._resolveRequestHandler?.bind(low);
    this.#notify = low.notification.bind(low);
    if (!inner) return;
    requireMembers(server, "function", ["sendToolListChanged", "setToolRequestHandlers"]);
    requireMembers(server, "object", ["_registeredTools"]);
    this.#high = server as McpServer;
  }

  get name(): string | undefined {
    return this.low._serverInfo?.name;
  }

  /** From 2026-07-28 there is no handshake, and the server cannot send the client a request. */
  get hasCapabilitiesPerRequest(): boolean {
    return this.low._servedModernEra?.() === true;
  }

  clientCapabilities(context: Context): Capabilities | undefined {
    return context.mcpReq?.envelope?.[CLIENT_CAPABILITIES] ?? this.low._clientCapabilities;
  }

  /** The context to read, add to and hand on. Version 2 makes its own with spreads: see `copyOf`. */
  ownContext(given: Context): Context {
    if (!this.isVersion2) return given;
    const context = copyOf(given);
    context.mcpReq = copyOf(context.mcpReq!);
    return context;
  }

  modelsOf(name: string): Models | undefined {
    return this.defined?.get(name) ?? this.registry?.modelsOf(name);
  }

  /** The registry that runs this tool's model and handler. */
  registryOf(name: string): Registry | undefined {
    return this.defined?.has(name) ? undefined : this.registry;
  }

  hasMiddleware(method: string, ownHandler: Handler): boolean {
    return this.#resolve !== undefined && ownHandler !== this.registeredHandler(method);
  }

  /** The handler that was set for a method. */
  registeredHandler(method: string): Handler | undefined {
    return Map.prototype.get.call(this.low._requestHandlers, method) as Handler | undefined;
  }

  /** The handler that the server itself has for a method, with any middleware. */
  ownHandler(method: string): Handler | undefined {
    return this.#resolve
      ? this.#resolve(method)
      : (this.#innerHandler(method) ?? this.low.fallbackRequestHandler);
  }

  #innerHandler(method: string): Handler | undefined {
    const handler = this.registeredHandler(method);
    const search = this.#search;
    if (!search || !handler) return handler;
    return (request, context) =>
      watchForRegistry(
        () => handler(request, context),
        search.isOnlyLooking,
        (tools) => (this.registry ??= new McpServerRegistry(tools)),
      );
  }

  /** For the `Server` of an `McpServer`, whose tools are known from another of its factory. */
  async findRegistry(request: Request, context: Context): Promise<void> {
    await Promise.allSettled([this.list({ ...request, method: "tools/list", params: {} }, context, true)]);
  }

  /** The server's own answer to a `tools/list`. */
  async list(request: Request, context: Context, isOnlyLooking = false): Promise<any> {
    this.#search = this.registry ? undefined : { isOnlyLooking };
    const list = this.ownHandler("tools/list");
    this.#search = undefined;
    if (!list) throw new Error("the server has no tools/list handler, so its schemas are unknown");
    return list(request, context);
  }

  /** Sends requests to `handlers`, whichever handlers the server has for their methods now or gets later. */
  intercept(handlers: ReadonlyMap<string, Handler>): void {
    const { low } = this;
    const resolve = (method: string): Handler | undefined => {
      const own = this.ownHandler(method);
      return own && (handlers.get(method) ?? own);
    };
    guarded.add(low);
    if (this.#high) this.registry = new McpServerRegistry(this.#high._registeredTools, this.#high);
    if (this.#resolve) low._resolveRequestHandler = resolve;
    low._requestHandlers.get = this.#resolve ? (method) => this.#innerHandler(method) : resolve;
  }

  /** Calls `listener` when the server's tools change, and sends each other notification through `edit`. */
  onNotification(listener: () => void, edit: (notification: Request) => Request): void {
    this.low.notification = (notification: Request, options: unknown) => {
      if (notification.method === LIST_CHANGED) listener();
      return this.#notify(edit(notification), options);
    };
    // This one runs even while the server is not connected.
    if (this.#high) around(this.#high, "sendToolListChanged", (send) => () => (listener(), send()));
  }

  /** Each time that it connects, the server declares that its list may change if `mayChange` says so. */
  onConnect(mayChange: () => boolean): void {
    const { low } = this;
    around(low, "connect", (connect) => (transport: object) => {
      const { tools } = low._capabilities;
      if (tools && tools.listChanged === undefined && mayChange()) {
        low._capabilities = { ...low._capabilities, tools: { ...tools, listChanged: true } };
      }
      return connectKeepingLines(low, transport, () => connect(transport));
    });
  }

  announceListChange(): void {
    // A client that has gone, or cannot be reached between its requests, has no list to renew.
    if (this.low.transport) this.#notify({ method: LIST_CHANGED }).catch(() => {});
  }

  /** Lists `tools` after the server's own, and sends calls to them to `call`. */
  addTools(tools: readonly Tool[], models: ReadonlyMap<string, Models>, call: Handler): void {
    const { low } = this;
    if (this.#high) this.#high.setToolRequestHandlers();
    else low.registerCapabilities({ tools: {} });
    this.defined = models;
    const [ownCall, ownList] = [this.registeredHandler("tools/call"), this.registeredHandler("tools/list")];

    // The SDK wraps a handler in its own checks, and in its shim for input requests.
    const install = (method: string, handler: Handler): Handler => {
      low.setRequestHandler(this.isVersion2 ? method : schemaOf(method), handler);
      return this.registeredHandler(method)!;
    };
    const newCall = install("tools/call", call);
    const newList = install("tools/list", async () => ({ tools }));
    low._requestHandlers.set("tools/call", (request, context) =>
      (models.has(request.params?.name as string) ? newCall : (ownCall ?? newCall))(request, context),
    );
    low._requestHandlers.set("tools/list", async (request, context) => {
      if (!ownList) return newList(request, context);
      const page = (await ownList(request, context)) as { tools: Tool[]; nextCursor?: unknown };
      return page.nextCursor === undefined ? { ...page, tools: [...page.tools, ...tools] } : page;
    });
  }
}

/** Version 1 names a method by a zod schema of its request. This is as much of one as any 1.x reads. */
function schemaOf(method: string): object {
  const parse = (data: unknown): unknown => data;
  return {
    shape: { method: { value: method } },
    parse,
    safeParse: (data: unknown) => ({ success: true, data }),
  };
}
