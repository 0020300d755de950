// Tells the gate how a call ended, from what the handler and the SDK were seen to do.

import { stringify } from "../encode.js";
import { ToolError } from "../errors.js";
import { describe, logAll, logFault } from "../log.js";
import { End, native } from "../native.js";
import { errorResultOf, isTaskHandle, jsonIfAny, OpenCall, type Replacement } from "../open-call.js";
import { answerOf } from "../step-report.js";
import type { Host } from "../setup.js";
import { messageOf, thrownOf } from "../thrown.js";
import type { ErrorResult } from "../types.js";
import { classOf, firstTextOf, isErrorResult, isProtocolError } from "./messages.js";
import type { FollowedCall } from "./registry.js";
import type { HandlerEnd, ToolCall } from "./tool-call.js";

/** Ends a call that the server answered with a result which is no error. */
export function endWithResult(call: ToolCall, host: Host, result: unknown): Replacement {
  const { open } = call;
  if (call.models === undefined || call.end !== undefined || !isTaskHandle(result))
    return open.returned(result, call.arguments);
  // Middleware has made a task of the call, and its handler has yet to end.
  const next = native.followUp(open.number);
  if (next !== null) [call.open, call.isInBackground] = [new OpenCall(next, host), true];
  return open.returned(result);
}

/** Ends a call whose handler or server gave an error. Gives the result that replaces that, if one does. */
export function endWithError(
  call: ToolCall,
  host: Host,
  served: HandlerEnd,
  followed: FollowedCall | undefined,
  isCancelled: boolean,
): Promise<ErrorResult | undefined> {
  return new FailedCall(call, host, served, isCancelled).finish(followed);
}

class FailedCall {
  readonly #call: ToolCall;
  readonly #host: Host;
  /** What the server's own `tools/call` handler gave or threw. */
  readonly #served: HandlerEnd;
  readonly #isCancelled: boolean;

  constructor(call: ToolCall, host: Host, served: HandlerEnd, isCancelled: boolean) {
    [this.#call, this.#host, this.#served, this.#isCancelled] = [call, host, served, isCancelled];
  }

  async finish(followed: FollowedCall | undefined): Promise<ErrorResult | undefined> {
    const [{ open, end, wasRejected, hasStarted }, served] = [this.#call, this.#served];
    if (this.#call.hasFailed) return this.#threw((end as { error: unknown }).error);
    if (wasRejected)
      return "error" in served ? this.#threwBeforeHandler(served.error) : open.end(End.rejected);
    const text = "error" in served ? messageOf(served.error) : firstTextOf(served.result);
    const isHandlersOwn = hasStarted && (end === undefined || "error" in end || isErrorResult(end.result));
    const sdkError = isHandlersOwn ? undefined : followed?.readError(text);
    if (sdkError?.cause === "input") return this.#refusedInput(text);
    if (sdkError?.cause === "output") return this.#refusedOutput((end as { result: unknown }).result, text);
    if (sdkError?.cause === "exception") {
      const error = "error" in served ? served.error : sdkError.error;
      return sdkError.isBeforeHandler ? this.#threwBeforeHandler(error) : this.#threw(error);
    }
    if ("error" in served) return this.#threw(served.error);
    return this.#isCancelled ? open.end(End.cancelled) : open.returned(served.result);
  }

  async #threw(error: unknown): Promise<ErrorResult | undefined> {
    const { open } = this.#call;
    const isAbort = typeof error === "string" || (error instanceof Error && error.name === "AbortError");
    if (this.#isCancelled && isAbort) return open.end(End.cancelled);
    return open.threw(error, classOf(error), this.#call.arguments);
  }

  /** A refinement or a transform threw. Nothing happened, so a retry may run. */
  async #threwBeforeHandler(error: unknown): Promise<ErrorResult | undefined> {
    const { open } = this.#call;
    const thrown = thrownOf(error, classOf(error), this.#host);
    if (native.isMeantForModel(thrown))
      return open.threw(new ToolError(thrown.text, { nothingHappened: true }), "crash");
    const args = jsonIfAny(this.#call.arguments);
    const masked = isProtocolError(error) ? {} : native.mask(open.number, args, describe(error));
    logAll(this.#host.logger, masked.events);
    await open.end(End.rejected);
    return masked.result === undefined ? undefined : answerOf(masked);
  }

  async #refusedInput(text: string): Promise<ErrorResult | undefined> {
    const { open } = this.#call;
    const shown = native.withoutSecrets(open.number, stringify(this.#call.arguments), text);
    await open.end(End.rejected);
    return shown === text ? undefined : errorResultOf(shown);
  }

  /** The SDK's refusal of a result does not tell the model that the tool did run. */
  async #refusedOutput(result: unknown, text: string): Promise<ErrorResult | undefined> {
    const { open, name } = this.#call;
    if (this.#call.models?.convertsResult !== true && open.wouldReplace(result)) return open.returned(result);
    // What JSON Schema cannot say, such as a refinement, must still keep the result from a retry.
    logFault(this.#host.logger, text, name);
    const refusal = JSON.parse(native.refuseResult(name)) as ErrorResult;
    return (await open.returned(refusal)) ?? refusal;
  }
}
