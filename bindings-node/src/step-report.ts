// Reads what the addon says of a step.

import { decode, decodeChanged, decodeStored } from "./decode.js";
import { type Encoded, textOf } from "./encode.js";
import type { StepReport } from "./native.js";
import type { ErrorResult, Refused, Replayed } from "./types.js";

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

export function reportOf(step: number | StepReport): StepReport {
  return typeof step === "number" ? { call: step } : step;
}

/** The arguments for the handler of a call that was accepted. */
export function argumentsOf(report: StepReport | null, sent: Encoded): unknown {
  if (report?.changed !== undefined) return decodeChanged(report.changed, sent);
  return sent.copy ?? decode(textOf(sent));
}

export function refusalOf({ refusal, result, retryAfterMs, errorCode }: StepReport): Refused {
  const refused = JSON.parse(refusal!) as { -readonly [Key in keyof Refused]: Refused[Key] };
  refused.result = JSON.parse(result!) as ErrorResult;
  if (retryAfterMs !== undefined) refused.retryAfterMs = retryAfterMs;
  if (errorCode !== undefined) refused.errorCode = errorCode;
  return refused;
}

/** What `Guard` says of a call that was given no permit. */
export function replyOf(report: StepReport): Refused | Replayed {
  if (report.refusal !== undefined) return refusalOf(report);
  return { ok: false, kind: "replayed", result: decodeStored(report.result!) as Replayed["result"] };
}

/**
 * What a server's request handler returns or throws, to send the answer of `report`. A transport
 * could not send a BigInt, so a stored result gets none.
 */
export function answerOf({ result, errorCode, errorMessage }: StepReport): any {
  if (errorCode === undefined) return JSON.parse(result!);
  throw Object.assign(new Error(errorMessage), { code: errorCode });
}
