// One admitted call, as the handler's side sees it. It travels there on the SDK's context.

import type { Models } from "../models/describe.js";
import { type StepReport, PermitFlag } from "../native.js";
import type { OpenCall } from "../open-call.js";
import { isThenable } from "../step-report.js";
import { ToolError } from "../errors.js";
import type { Caller, Records } from "../types.js";
import type { Sender } from "./caller.js";
import { classOf, type Context, firstTextOf, isInputRequired } from "./messages.js";

export interface CheckedCall {
  /** The caller as the token or the `caller` option gave it; `undefined` if neither did. */
  readonly caller: Caller | undefined;
  /** The records that the policy's lookups found and its rules saw, by the lookup's name. */
  readonly records: Records;
}

/** Applies the policy to what the model has made of the arguments. It gives those for the handler. */
export type SecondLook = (call: ToolCall, converted: unknown, isAnswered?: boolean) => Promise<unknown>;

/** How a handler ended. */
export type HandlerEnd = { readonly result: unknown } | { readonly error: unknown };

const NO_RECORDS: Records = Object.freeze({});

/** A symbol, which survives the copies that the SDK and middleware make of a context. */
const SERVER_CALL = Symbol("argwall");

/** A run of a tool's handler that argwall has asked the server for. */
export class ServerCall {
  readonly name: string;
  readonly models: Models | undefined;
  readonly sender: Sender;
  records: Records = NO_RECORDS;
  hasStarted = false;
  /** What the handler gave or threw, before the SDK made anything of it. */
  end: HandlerEnd | undefined;
  /** What the server makes of an exception of the handler's. */
  classOf = classOf;

  constructor(name: string, models: Models | undefined, sender: Sender) {
    this.name = name;
    this.models = models;
    this.sender = sender;
  }

  /** Whether its handler threw, whatever the SDK or middleware has made of that. */
  get hasFailed(): boolean {
    const { end } = this;
    return end !== undefined && "error" in end && this.classOf(end.error) === "crash";
  }

  attachTo(context: object): void {
    (context as { [SERVER_CALL]?: ServerCall })[SERVER_CALL] = this;
  }

  /** Runs the handler, with the arguments that its model has made. */
  run(args: unknown, handler: (args: unknown) => unknown): unknown {
    this.hasStarted = true;
    this.end = undefined;
    let result: unknown;
    try {
      result = handler(args);
    } catch (error) {
      result = Promise.reject(error);
    }
    if (!isThenable(result)) return this.returned(result);
    return result.then(
      (value) => this.returned(value),
      (error: unknown) => this.threw(error),
    );
  }

  protected returned(result: unknown): unknown {
    this.end = { result };
    return result;
  }

  protected threw(error: unknown): Promise<never> {
    this.end = { error };
    return Promise.reject(error);
  }
}

/** A client's call that the gate has admitted. */
export class ToolCall extends ServerCall {
  /** The arguments as the first look left them. */
  readonly arguments: unknown;
  open: OpenCall;
  /** Set where the policy reads arguments that a model converts. */
  secondLook: SecondLook | undefined;
  /** Whether the second look has begun. */
  isLookedAt = false;
  /** The answer of a second look that refused or replayed the call, and so ended it. */
  refusal: StepReport | undefined;
  /** Whether the model is known to have refused the arguments. */
  wasRejected = false;
  /** The client has had its answer, a task's handle, and `open` is for the rest of the handler's work. */
  isInBackground = false;
  #lastRun: unknown;

  constructor(name: string, models: Models | undefined, sender: Sender, args: unknown, open: OpenCall) {
    super(name, models, sender);
    this.arguments = args;
    this.open = open;
  }

  override run(args: unknown, handler: (args: unknown) => unknown): unknown {
    if (this.#lastRun !== undefined && this.#mustNotRunAgain()) return this.#lastRun;
    const { secondLook } = this;
    if (secondLook === undefined) return (this.#lastRun = super.run(args, handler));
    this.isLookedAt = true;
    return (this.#lastRun = secondLook(this, args).then((checked) => super.run(checked, handler)));
  }

  /** Middleware may try a handler again, which under one key is only for more input or after nothing happened. */
  #mustNotRunAgain(): boolean {
    const { end } = this;
    if (this.refusal !== undefined) return true;
    if (!this.open.has(PermitFlag.runsOnce)) return false;
    if (end === undefined) return true;
    if ("error" in end) return !(end.error instanceof ToolError && end.error.nothingHappened);
    return !isInputRequired(end.result);
  }

  protected override returned(result: unknown): unknown {
    super.returned(result);
    if (!this.isInBackground || this.open.hasEnded) return result;
    return Promise.resolve(this.open.returned(result)).then((replacement) => replacement ?? result);
  }

  protected override async threw(error: unknown): Promise<never> {
    this.end = { error };
    if (!this.isInBackground || this.classOf(error) !== "crash" || this.open.hasEnded) throw error;
    const replacement = await this.open.threw(error, "crash", this.arguments);
    throw replacement ? new Error(firstTextOf(replacement)) : error;
  }
}

export function serverCallOf(context: Context | undefined): ServerCall | undefined {
  return (context as { [SERVER_CALL]?: ServerCall } | undefined)?.[SERVER_CALL];
}

/** In a handler of a protected server, given its `extra` or `ctx`: who calls, and what was looked up. */
export function checkedCall(context: object): CheckedCall {
  const call = serverCallOf(context);
  if (!call) throw new TypeError("checkedCall takes the context of a call to a protected server");
  return { caller: call.sender.caller(), records: call.records };
}
