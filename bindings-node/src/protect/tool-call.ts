// One admitted call, as the handler's side sees it. It travels there on the SDK's context.

import type { Models } from "../models/describe.js";
import { type Outcome, PermitFlag } from "../native.js";
import { messageOf, type OpenCall } from "../open-call.js";
import { isThenable } from "../outcome.js";
import { ToolError } from "../errors.js";
import type { Caller, Records } from "../types.js";
import type { Sender } from "./caller.js";
import { type Context, firstTextOf, isProtocolError } from "./messages.js";

export interface CheckedCall {
  /** The caller as the token or the `caller` option gave it; `undefined` if neither did. */
  readonly caller: Caller | undefined;
  /** The records that the policy's lookups found and its rules saw, by the lookup's name. */
  readonly records: Records;
}

/** Applies the policy to what the model has made of the arguments. It gives those for the handler. */
export type SecondLook = (call: ToolCall, converted: unknown) => Promise<unknown>;

/** How a handler ended. */
export type HandlerEnd = { readonly result: unknown } | { readonly error: unknown };

const NO_RECORDS: Records = Object.freeze({});

/** A symbol, which survives the copies that the SDK and middleware make of a context. */
const TOOL_CALL = Symbol("argwall");

export class ToolCall {
  readonly name: string;
  readonly models: Models | undefined;
  readonly sender: Sender;
  /** The arguments as the first look left them. */
  readonly arguments: unknown;
  open: OpenCall;
  records: Records = NO_RECORDS;
  /** Set where the policy reads arguments that a model converts. */
  secondLook: SecondLook | undefined;
  /** The answer of a second look that refused the call, and so ended it. */
  refusal: Outcome | undefined;
  /** Whether the model is known to have refused the arguments. */
  wasRejected = false;
  hasStarted = false;
  /** What the handler gave or threw, before the SDK made anything of it. */
  end: HandlerEnd | undefined;
  /** The client has had its answer, a task's handle, and `open` is for the rest of the handler's work. */
  isInBackground = false;
  /** Whether the client can read only a task's handle, or an error. */
  expectsTask = false;
  /** Whether the server itself sends the text of this exception, as its author means it to. */
  isMeantForClient: (error: unknown) => boolean = isProtocolError;
  #lastRun: unknown;

  constructor(name: string, models: Models | undefined, sender: Sender, args: unknown, open: OpenCall) {
    this.name = name;
    this.models = models;
    this.sender = sender;
    this.arguments = args;
    this.open = open;
  }

  /** Whether it was refused, or its handler threw, whatever middleware has made of that. */
  get hasFailed(): boolean {
    const { end } = this;
    return (
      this.refusal !== undefined || (end !== undefined && "error" in end && !this.isMeantForClient(end.error))
    );
  }

  attachTo(context: object): void {
    (context as { [TOOL_CALL]?: ToolCall })[TOOL_CALL] = this;
  }

  /** Runs the handler, with the arguments that its model has made. */
  run(args: unknown, handler: (args: unknown) => unknown): unknown {
    if (this.hasStarted && this.#mustNotRunAgain()) return this.#lastRun;
    if (this.secondLook === undefined) return this.#start(args, handler);
    return this.secondLook(this, args).then((checked) => this.#start(checked, handler));
  }

  /** Middleware may try a handler again, which under one key is only for more input or after nothing happened. */
  #mustNotRunAgain(): boolean {
    const { end } = this;
    if (!this.open.has(PermitFlag.storesResult) || this.open.has(PermitFlag.isObserved)) return false;
    if (end === undefined) return true;
    if ("error" in end) return !(end.error instanceof ToolError && end.error.nothingHappened);
    return (end.result as { resultType?: unknown } | undefined)?.resultType !== "input_required";
  }

  #start(args: unknown, handler: (args: unknown) => unknown): unknown {
    this.hasStarted = true;
    this.end = undefined;
    let result: unknown;
    try {
      result = handler(args);
    } catch (error) {
      result = Promise.reject(error);
    }
    if (!isThenable(result)) return (this.#lastRun = this.#returned(result));
    return (this.#lastRun = result.then(
      (value) => this.#returned(value),
      (error: unknown) => this.#threw(error),
    ));
  }

  #returned(result: unknown): unknown {
    this.end = { result };
    if (!this.isInBackground || this.open.hasEnded) return result;
    return Promise.resolve(this.open.returned(result)).then((replacement) => replacement ?? result);
  }

  async #threw(error: unknown): Promise<never> {
    this.end = { error };
    if (!this.isInBackground || isProtocolError(error)) throw error;
    const replacement = this.open.hasEnded ? undefined : await this.open.threw(error);
    const text = replacement ? firstTextOf(replacement) : "Internal error";
    throw text === messageOf(error) || this.open.has(PermitFlag.showsErrors) ? error : new Error(text);
  }
}

export function toolCallOf(context: Context | undefined): ToolCall | undefined {
  return (context as { [TOOL_CALL]?: ToolCall } | undefined)?.[TOOL_CALL];
}

/** In a handler of a protected server, given its `extra` or `ctx`: who calls, and what was looked up. */
export function checkedCall(context: object): CheckedCall {
  const call = toolCallOf(context);
  if (!call) throw new TypeError("checkedCall takes the context of a call to a protected server");
  return { caller: call.sender.caller(), records: call.records };
}
