// The requests, contexts and errors of `@modelcontextprotocol/sdk` 1.x and `@modelcontextprotocol/server`
// 2.x. argwall imports neither.

import { stringify } from "../encode.js";
import type { RequestOptions } from "../native.js";
import type { ClassBySdk } from "../thrown.js";

export interface Request {
  readonly id?: string | number;
  readonly method: string;
  readonly params?: Record<string, unknown>;
}

export interface AuthInfo {
  readonly token: string;
  readonly clientId?: string | undefined;
  readonly scopes?: readonly string[] | undefined;
  readonly extra?: Record<string, unknown> | undefined;
}

interface HttpRequest {
  readonly url?: string | URL;
  readonly headers: Iterable<[string, string]> | Record<string, unknown>;
}

type Send = (request: Request, resultSchema: object, options: object) => Promise<unknown>;

/** A handler's second argument. Version 2 has `mcpReq` and `http`, and version 1 the others. */
export interface Context {
  readonly sessionId?: string;
  readonly mcpReq?: {
    readonly id: string | number;
    readonly signal: AbortSignal;
    readonly envelope?: Record<string, any>;
    readonly inputResponses?: Record<string, unknown>;
    requestState(): unknown;
    readonly send: Send;
  };
  readonly http?: { readonly authInfo?: AuthInfo; readonly req?: HttpRequest };
  readonly signal?: AbortSignal;
  readonly sendRequest?: Send;
  readonly authInfo?: AuthInfo;
  readonly requestInfo?: HttpRequest;
}

export type Handler = (request: Request, context: Context) => Promise<any>;

const ERROR_BRANDS = Symbol.for("mcp.sdk.errorBrands");
export const CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

/** Whether it is an SDK's `McpError` or `ProtocolError`, which is thrown for the client to read. */
export function isProtocolError(error: unknown): error is Error & { code: number } {
  if (!(error instanceof Error)) return false;
  const { code, [ERROR_BRANDS]: brands } = error as { code?: unknown; [ERROR_BRANDS]?: Set<string> };
  const isVersion1 = error.message.startsWith(`MCP error ${String(code)}: `) && error.name === "McpError";
  return Number.isSafeInteger(code) && (isVersion1 || brands?.has("mcp.ProtocolError") === true);
}

export function classOf(error: unknown): ClassBySdk {
  return isProtocolError(error) ? "protocol" : "crash";
}

export function signalOf(context: Context): AbortSignal | undefined {
  return (context.mcpReq ?? context).signal;
}

export function authOf(context: Context): AuthInfo | undefined {
  return context.http?.authInfo ?? context.authInfo;
}

export function httpRequestOf(context: Context): HttpRequest | undefined {
  return context.http?.req ?? context.requestInfo;
}

/** Headers that change from one request of a client to the next. */
export const PER_REQUEST_HEADER =
  /^(content-length|mcp-(method|name|param-.*)|trace(parent|state)|baggage|x-(request|amzn-trace)-id)$/;

export function headersOf(context: Context): [name: string, value: unknown][] {
  const headers = httpRequestOf(context)?.headers ?? [];
  return Symbol.iterator in headers ? [...headers] : Object.entries(headers);
}

/** Whether the request came over HTTP or with a token, and so not from a server's one local caller. */
export function isRemote(context: Context): boolean {
  return (context.http ?? context.requestInfo ?? context.authInfo) !== undefined;
}

/** Whether the request goes on with an earlier call, which asked for input. */
export function hasEarlierRound({ mcpReq }: Context): boolean {
  return mcpReq !== undefined && (mcpReq.inputResponses ?? mcpReq.requestState()) !== undefined;
}

/** What a call carries besides its name and arguments, if anything. */
export function optionsOf({ params }: Request, { mcpReq }: Context): RequestOptions | undefined {
  const trace = (params?._meta as { traceparent?: unknown } | undefined)?.traceparent;
  const capabilities: { extensions?: unknown } | undefined = mcpReq?.envelope?.[CLIENT_CAPABILITIES];
  const task = params?.task;
  if (trace === undefined && task === undefined && !capabilities?.extensions) return undefined;
  return {
    traceparent: typeof trace === "string" ? trace : undefined,
    task: task === undefined ? undefined : stringify(task),
    meta: capabilities && stringify({ [CLIENT_CAPABILITIES]: capabilities }),
  };
}

/**
 * In Node 20, an object from a spread can have a hidden class of its own, and then each read of it
 * misses V8's caches. Objects from here share theirs.
 */
export function copyOf<Value extends object>(value: Value): { -readonly [Key in keyof Value]: Value[Key] } {
  return Object.assign({}, value);
}

export function withArguments(request: Request, args: unknown): Request {
  const checked = copyOf(request);
  // The client chose these names, and `copyOf` would take a `__proto__` among them for the prototype.
  checked.params = { ...request.params };
  checked.params.arguments = args;
  return checked;
}

export function isErrorResult(result: unknown): boolean {
  return (result as { isError?: unknown } | undefined)?.isError === true;
}

export function isInputRequired(result: unknown): result is { requestState?: string } {
  return (result as { resultType?: unknown } | undefined)?.resultType === "input_required";
}

export function firstTextOf(result: unknown): string {
  return String((result as { content?: { text?: unknown }[] }).content?.[0]?.text);
}
