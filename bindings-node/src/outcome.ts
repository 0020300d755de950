// Reads what the addon says of a step.

import { decode, decodeChanged, decodeStored } from "./decode.js";
import { type Encoded, textOf } from "./encode.js";
import type { Outcome } from "./native.js";
import type { ErrorResult, Refused, Replayed } from "./types.js";

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

export function outcomeOf(step: number | Outcome): Outcome {
  return typeof step === "number" ? { call: step } : step;
}

/** The arguments for the handler of a call that was accepted. */
export function argumentsOf(outcome: Outcome | null, sent: Encoded): unknown {
  if (outcome?.changed !== undefined) return decodeChanged(outcome.changed, sent);
  return sent.copy ?? decode(textOf(sent));
}

export function refusalOf({ refusal, result, retryAfterMs, errorCode }: Outcome): Refused {
  const refused = JSON.parse(refusal!) as { -readonly [Key in keyof Refused]: Refused[Key] };
  refused.result = JSON.parse(result!) as ErrorResult;
  if (retryAfterMs !== undefined) refused.retryAfterMs = retryAfterMs;
  if (errorCode !== undefined) refused.errorCode = errorCode;
  return refused;
}

/** What `Guard` says of a call that was given no permit. */
export function replyOf(outcome: Outcome): Refused | Replayed {
  if (outcome.refusal !== undefined) return refusalOf(outcome);
  return { ok: false, kind: "replayed", result: decodeStored(outcome.result!) as Replayed["result"] };
}

/**
 * What a server's request handler returns or throws, to send the answer of `outcome`. A transport
 * could not send a BigInt, so a stored result gets none.
 */
export function answerOf({ result, errorCode, errorMessage }: Outcome): any {
  if (errorCode === undefined) return JSON.parse(result!);
  throw Object.assign(new Error(errorMessage), { code: errorCode });
}
