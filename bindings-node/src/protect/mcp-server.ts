// The registry of an `McpServer`, of either SDK.
//
// An `McpServer` runs a tool's model and then its handler, and turns what either throws into text.
// No hook between the two exists in every version, so each handler is wrapped when it is first called.

import { translationOf } from "../models/describe.js";
import { messageOf } from "../thrown.js";
import { type Context, isProtocolError } from "./messages.js";
import type { FollowedCall, Registry, SdkError } from "./registry.js";
import { type ServerCall, serverCallOf } from "./tool-call.js";
import { around, type Method } from "./wrap.js";

/** Version 2 runs `executor`. Version 1 runs `callback`, or from 1.24 `handler`, which may start a task. */
export interface RegisteredTool {
  enabled: boolean;
  inputSchema?: unknown;
  outputSchema?: unknown;
  executor?: Method;
  handler?: Method | { createTask: Method };
  callback?: Method;
}

export type RegisteredTools = Record<string, RegisteredTool>;

export interface McpServer {
  _registeredTools: RegisteredTools;
  sendToolListChanged: Method;
  setToolRequestHandlers: Method;
  /** From 1.21. */
  createToolError?: Method;
  /** From 1.24. */
  validateToolInput?: Method;
}

/** The text of an error result that the SDK made, and the one that it made next. */
interface ErrorText {
  readonly text: string;
  /** What the model threw, where that was seen. */
  readonly thrown?: { readonly error: unknown };
  next?: ErrorText;
}

const INPUT_REFUSAL = /^(MCP error -32602: )?(Input validation error: )?Invalid arguments for tool /;
const OUTPUT_REFUSAL =
  /^(MCP error -32602: )?(Output validation error|Invalid structured content|Tool .* has an output schema)/;

/** What argwall last put in the place of each tool's handler. */
const latestWrapped = new WeakMap<RegisteredTool, object>();

export class McpServerRegistry implements Registry {
  readonly #tools: RegisteredTools;
  /** Whether every error result that the SDK makes is heard of. Before 1.21 it makes none of its own. */
  readonly #hearsErrors: boolean;
  /** Only calls under way hold on to earlier ones. */
  #lastError: ErrorText = { text: "" };
  /** The calls that pass through middleware, which may hand on a context of its own. */
  readonly #passing = new Map<ServerCall, unknown>();

  /** With no `server`, only its low-level `Server` was given to `protect`. */
  constructor(tools: RegisteredTools, server?: McpServer) {
    this.#tools = server?._registeredTools ?? tools;
    this.#hearsErrors = server !== undefined;
    if (server?.createToolError) {
      around(server, "createToolError", (create) => (text: string) => (this.#note({ text }), create(text)));
    }
    if (server?.validateToolInput) {
      around(server, "validateToolInput", (validate) => (tool: unknown, args: unknown, name: unknown) => {
        const validated: Promise<unknown> = validate(tool, args, name);
        validated.then(undefined, this.#noteThrown);
        return validated;
      });
    }
  }

  #note(made: ErrorText): void {
    this.#lastError = this.#lastError.next = made;
  }

  readonly #noteThrown = (error: unknown): void => this.#note({ text: messageOf(error), thrown: { error } });

  names(): string[] {
    return Object.keys(this.#tools);
  }

  key(): string {
    return JSON.stringify(this.names().filter((name) => this.#tools[name]!.enabled));
  }

  modelsOf(name: string): RegisteredTool | undefined {
    const tool = Object.hasOwn(this.#tools, name) ? this.#tools[name] : undefined;
    return tool?.enabled ? tool : undefined;
  }

  follow(call: ServerCall, context: Context, hasMiddleware: boolean): FollowedCall {
    const tool = call.models as RegisteredTool;
    const errorsBefore = this.#lastError;
    const running = tool.executor ?? tool.handler ?? tool.callback!;
    if (latestWrapped.get(tool) !== running) this.#wrap(tool);
    if (hasMiddleware) this.#passing.set(call, context.mcpReq?.id);
    return {
      readError: (text) => this.#readError(call, text, errorsBefore, hasMiddleware),
      stop: () => void (hasMiddleware && this.#passing.delete(call)),
    };
  }

  #wrap(tool: RegisteredTool): void {
    const member = tool.executor ? "executor" : tool.handler ? "handler" : "callback";
    const own = tool[member]!;
    const wrap = (handler: Method, holder: unknown): Method => {
      return (...given: unknown[]) => {
        // A tool with no model may be given its context alone.
        const context = given.at(-1) as Context | undefined;
        // If the application has wrapped this in turn, a newer wrapper is around both.
        const call = latestWrapped.get(tool) === wrapped ? this.#callOf(tool, context) : undefined;
        if (call === undefined) return handler.apply(holder, given);
        if (given.length < 2) return call.run(undefined, () => handler.call(holder, context));
        return call.run(given[0], (args) => handler.call(holder, args, context));
      };
    };
    // The handlers of a task are one object, which the servers of a factory may share.
    const wrapped: Method =
      typeof own === "function"
        ? wrap(own, tool)
        : Object.create(own, { createTask: { value: wrap(own.createTask, own) } });
    latestWrapped.set(tool, (tool[member] = wrapped));
  }

  /** With none, the application itself is calling the handler. */
  #callOf(tool: RegisteredTool, context: Context | undefined): ServerCall | undefined {
    const known = serverCallOf(context);
    // A handler may call another tool's with its own context.
    if (known) return known.models === tool ? known : undefined;
    const waiting = [...this.#passing].filter(([call]) => call.models === tool && !call.hasStarted);
    const [call] =
      waiting.find(([, id]) => id === context?.mcpReq?.id) ?? (waiting.length === 1 ? waiting[0]! : []);
    if (!call && waiting.length > 0)
      throw new Error("middleware has replaced the context and its `mcpReq.id`");
    if (context) call?.attachTo(context);
    return call;
  }

  #readError(
    call: ServerCall,
    text: string,
    errorsBefore: ErrorText,
    hasMiddleware: boolean,
  ): SdkError | undefined {
    let made = errorsBefore.next;
    while (made !== undefined && made.text !== text) made = made.next;
    const tool = call.models as RegisteredTool;
    if (call.hasStarted) {
      if (OUTPUT_REFUSAL.test(text)) return { cause: "output" };
      const isByTheSdk = this.#hearsErrors
        ? made !== undefined
        : !hasMiddleware && typeof tool.handler !== "object";
      return isByTheSdk ? { cause: "exception", error: text, isBeforeHandler: false } : undefined;
    }
    if (made?.thrown) {
      const { error } = made.thrown;
      return isProtocolError(error)
        ? { cause: "input" }
        : { cause: "exception", error, isBeforeHandler: true };
    }
    // Middleware may have sent the call to another tool, whose handler then made this text.
    if (INPUT_REFUSAL.test(text) && (!hasMiddleware || text.includes(` for tool ${call.name}: `)))
      return { cause: "input" };
    if (made && !hasMiddleware && text.startsWith("MCP error ")) return { cause: "input" };
    const mayBeException = this.#hearsErrors ? made : translationOf(tool.inputSchema)?.hasFunctions !== false;
    return mayBeException
      ? { cause: "exception", error: text, isBeforeHandler: !!made && !hasMiddleware }
      : undefined;
  }
}

function isRegistry(value: unknown): value is RegisteredTools {
  const first = Object.values(Object(value) as object)[0] as Record<string, unknown> | undefined;
  return (
    typeof first?.enabled === "boolean" &&
    typeof first.update === "function" &&
    typeof first.remove === "function"
  );
}

/**
 * Runs `list`, a `tools/list` handler, and tells `found` of the registry that it reads, if it is an
 * `McpServer`'s. The server's `Server` has no other way back to it. With `isOnlyLooking`, the handler
 * is shown no tools, so that it has nothing to convert.
 */
export function watchForRegistry<Result>(
  list: () => Result,
  isOnlyLooking: boolean,
  found: (tools: RegisteredTools) => void,
): Result {
  const { entries } = Object;
  Object.entries = (value: object): [string, unknown][] => {
    Object.entries = entries;
    if (!isRegistry(value)) return entries(value);
    found(value);
    return isOnlyLooking ? [] : entries(value);
  };
  try {
    return list();
  } finally {
    Object.entries = entries;
  }
}
