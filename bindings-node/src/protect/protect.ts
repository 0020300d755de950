// Connects a server's `tools/call` and `tools/list` to a gate.

import { admit, argumentsOf, isThenable, lookUp, refusalOf, Running, type Settled } from "../call.js";
import { encode, stringify } from "../encode.js";
import { ToolError } from "../errors.js";
import { describe, log, logAll, masked } from "../log.js";
import { type Circumstances, End, native } from "../native.js";
import { type Host, readHost, readSetup } from "../setup.js";
import { refuseIssues } from "../standard.js";
import type { Caller, Options, Records } from "../types.js";
import { callerOfToken, isRemote, withSession } from "./caller.js";
import { Catalog } from "./catalog.js";
import { PASSAGE, type Passage } from "./passage.js";
import {
  type AnyServer,
  type Context,
  isContinuation,
  isProtocolError,
  laterError,
  refusedResults,
  type Request,
  Sdk,
  signalOf,
  withArguments,
} from "./sdk.js";
import { stateFor } from "./state.js";

type MaybeCaller = Caller | null | undefined;

export interface ProtectOptions extends Options {
  /**
   * Who is calling, or a function of the SDK's request context that says so. By default it is the
   * subject, scopes and claims of the verified token.
   */
  caller?: Caller | ((context: any) => MaybeCaller | Promise<MaybeCaller>) | undefined;
  /**
   * Servers that give the same name here, and the same policy, share rates and records on any
   * transport. By default, servers of one name and policy share them over HTTP.
   */
  sharedAs?: string | undefined;
}

/** A caller, and its JSON. */
interface Identity {
  readonly caller: Caller | undefined;
  readonly json: string | undefined;
}

const NOBODY: Identity = { caller: undefined, json: undefined };
/** A gate refuses a caller that is no object as `unavailable`. */
const UNREADABLE: Identity = { caller: undefined, json: "false" };
const NO_RECORDS: Records = Object.freeze({});

class Protection {
  readonly #sdk: Sdk;
  readonly #host: Host;
  readonly #catalog: Catalog;
  readonly #caller: ProtectOptions["caller"];

  constructor(sdk: Sdk, options: ProtectOptions, tables: string | undefined) {
    this.#sdk = sdk;
    this.#host = readHost(options, ["caller", "sharedAs"]);
    this.#caller = options.caller;
    const state = stateFor(readSetup(options, this.#host, tables, true), sdk.name, options.sharedAs);
    this.#catalog = new Catalog(sdk, state, this.#host.logger);
    sdk.catchExceptions(this.#host.logger);
  }

  /** It is a promise only if the `caller` option is async. */
  #identify(context: Context): Identity | Promise<Identity> {
    const option = this.#caller;
    if (option === undefined && !isRemote(context)) return NOBODY;
    const read = (given: MaybeCaller): Identity => {
      if (typeof (given ?? {}) !== "object" || Array.isArray(given)) return UNREADABLE;
      const caller = withSession(given ?? undefined, context);
      return caller === undefined ? NOBODY : { caller, json: stringify(caller) };
    };
    const fail = (error: unknown): Identity => {
      log(this.#host.logger, "error", { kind: "fault", detail: describe(error) });
      return UNREADABLE;
    };
    try {
      const given = typeof option === "function" ? option(context) : (option ?? callerOfToken(context));
      return isThenable(given)
        ? Promise.resolve(given as Promise<MaybeCaller>)
            .then(read)
            .catch(fail)
        : read(given);
    } catch (error) {
      return fail(error);
    }
  }

  async list(request: Request, context: Context): Promise<unknown> {
    const identity = await this.#identify(context);
    const isFirst = request.params?.cursor === undefined;
    const current = isFirst ? undefined : this.#catalog.current(context);
    const { gate, first } = current ? { gate: current } : await this.#catalog.learn(request, context);
    try {
      const page = isFirst ? first : await this.#catalog.page(request, context);
      const asked = page && stringify({ tools: page.tools, cacheScope: null });
      const listed =
        asked && identity !== UNREADABLE && native.listPage(gate.handle.id, asked, identity.json);
      if (!listed) throw new Error("the tools cannot be listed, for a fault that was logged earlier");
      const { tools, cacheScope } = JSON.parse(listed) as { tools: unknown; cacheScope: unknown };
      return cacheScope && this.#sdk.isVersion2 ? { ...page, tools, cacheScope } : { ...page, tools };
    } catch (error) {
      throw isProtocolError(error) ? error : masked(this.#host.logger, error);
    }
  }

  // Most calls need to wait for nothing but their handler, and each `await` would cost them time.
  async call(request: Request, given: Context): Promise<unknown> {
    const context = this.#sdk.ownContext(given);
    const { params } = request;
    const name = typeof params?.name === "string" ? params.name : "";
    let identity = this.#identify(context);
    const awaitsCaller = isThenable(identity);
    if (isThenable(identity)) identity = await identity;
    let gate = this.#catalog.current(context);
    const awaitsTools = !gate?.names.has(name);
    if (gate === undefined || awaitsTools) gate = (await this.#catalog.learn(request, context)).gate;

    const { caller, json } = identity;
    const continuation = isContinuation(context);
    const sent = encode(params?.arguments ?? {}, gate.handle);
    const more: Circumstances | undefined =
      json || continuation || sent.fault ? { caller: json, continuation, fault: sent.fault } : undefined;
    const started = admit(gate.handle.id, name, sent, !isRemote(context), more);
    let outcome: Settled = isThenable(started) ? await started : started;
    logAll(this.#host.logger, outcome.events);
    if (outcome.lookups) outcome = await lookUp(this.#host, outcome, caller);
    if (outcome.call === undefined) {
      // A transport could not send a BigInt, so a stored result gets none.
      if (outcome.errorCode === undefined) return JSON.parse(outcome.result!);
      throw Object.assign(new Error(refusalOf(outcome).message), { code: outcome.errorCode });
    }

    const running = new Running(outcome, this.#host.logger, true);
    const signal = signalOf(context);
    // Only a wait gives a cancellation time to arrive, and a signal is slow to read.
    if ((awaitsCaller || awaitsTools || outcome !== started) && signal?.aborted) {
      await running.end(End.rejected);
      throw signal.reason;
    }
    const passage: Passage = {
      caller,
      records: outcome.records ?? NO_RECORDS,
      stage: "unseen",
      result: undefined,
      thrown: undefined,
      errorBefore: undefined,
      isOver: false,
    };
    (context as { [PASSAGE]?: Passage })[PASSAGE] = passage;
    const inputRefusals = this.#sdk.inputRefusals;
    let result: unknown;
    try {
      const checked = withArguments(request, argumentsOf(outcome, sent));
      result = await this.#sdk.ownHandler("tools/call")!(checked, context);
    } catch (error) {
      passage.thrown ??= { error };
    }
    passage.isOver = true;
    const wasRefused = this.#sdk.inputRefusals > inputRefusals && !this.#sdk.mayMissStarts;
    if (passage.stage === "unseen" && wasRefused && !passage.thrown) passage.stage = "validating";
    const replacement = this.#finish(name, running, passage, result, signal);
    return (isThenable(replacement) ? await replacement : replacement) ?? result;
  }

  #finish(name: string, running: Running, passage: Passage, result: unknown, signal?: AbortSignal): unknown {
    const isError = (result as { isError?: unknown } | undefined)?.isError === true;
    const neverRan = passage.stage === "validating";
    if (passage.thrown) return this.#fail(running, passage.thrown.error, neverRan, signal?.aborted === true);
    if (!isError) return running.returned(result);
    if (neverRan) return running.end(End.rejected);
    if (signal?.aborted) return running.end(End.cancelled);
    const text = laterError(passage, result);
    if (text === undefined) return running.returned(result);
    if (refusedResults.get(passage.result as object) !== text) return running.threw(text);
    return this.#refuseResult(name, running, passage.result, text);
  }

  /** The SDK's refusal of a result does not tell the model that the tool did run. */
  async #refuseResult(name: string, running: Running, result: unknown, message: string): Promise<unknown> {
    if (running.wouldReplace(result)) return running.returned(result);
    // What JSON Schema cannot say, such as a refinement, must still keep the result from a retry.
    const objection = refusalOf(refuseIssues(name, [{ message }], true)).result;
    return (await running.returned(objection)) ?? objection;
  }

  async #fail(running: Running, error: unknown, neverRan: boolean, isCancelled: boolean): Promise<unknown> {
    const isAbort = error instanceof Error && error.name === "AbortError";
    if (isCancelled && (isAbort || typeof error === "string")) return running.end(End.cancelled);
    if (!isProtocolError(error)) {
      if (!neverRan) return running.threw(error);
      const { message } = error instanceof ToolError ? error : masked(this.#host.logger, error);
      return running.threw(new ToolError(message, { nothingHappened: true }));
    }
    await (neverRan ? running.end(End.rejected) : running.end(End.serverError, undefined, error.code));
    throw error;
  }
}

/** @internal `protect`, with further policy tables. */
export function attach(server: AnyServer, options: ProtectOptions, tables?: string): Sdk {
  const sdk = new Sdk(server);
  const protection = new Protection(sdk, options, tables);
  sdk.intercept(protection.call.bind(protection), protection.list.bind(protection));
  return sdk;
}

/**
 * Guards every tool that `server` has or will have, and returns it. With an `McpServer`, pass that
 * and not its `server` member, behind which exceptions have already become text.
 * @throws {CompileError} for a mistake in the policy, or a server that cannot be hooked.
 */
export function protect<Server extends AnyServer>(server: Server, options: ProtectOptions = {}): Server {
  attach(server, options);
  return server;
}
