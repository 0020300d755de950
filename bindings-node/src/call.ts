// Carries one call through the addon's steps: its lookups, its verdict and its end.

import { decode, decodeChanged, decodeStored } from "./decode.js";
import { type Encoded, stringify, textOf } from "./encode.js";
import { ToolError } from "./errors.js";
import { describe, logAll } from "./log.js";
import { type Circumstances, End, native, type Outcome } from "./native.js";
import type { Host } from "./setup.js";
import type { Caller, ErrorResult, Logger, Records, Refused, Replayed } from "./types.js";

/** An outcome that waits for nothing more. */
export interface Settled extends Outcome {
  records?: Records;
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

/** Throws, for a method that cannot wait, if `value` is a promise. */
export function withoutWaiting<T>(what: string, value: T | PromiseLike<T>): T {
  if (!isThenable(value)) return value;
  value.then(undefined, () => {});
  throw new AsyncMisuse(`${what} is asynchronous: use checkAsync or admit`);
}

class AsyncMisuse extends TypeError {}

/** It is a promise only if a store or a file system must be awaited. */
export function admit(
  gate: number,
  name: string,
  sent: Encoded,
  isLocal: boolean,
  more: Circumstances | undefined,
): Outcome | Promise<Outcome> {
  const started = native.admit(gate, name, sent.bytes, sent.length, isLocal, more);
  return typeof started === "number" ? { call: started } : started;
}

function ask(host: Host, [name, value]: [string, string | null], caller?: Caller): unknown {
  return value === null ? null : host.lookups.get(name)!(decode(value), caller);
}

function named({ lookups }: Outcome, found: unknown[]): Records {
  return Object.fromEntries(lookups!.map(([name], index) => [name, found[index] ?? null]));
}

function toJson(record: unknown): string | null {
  return record === undefined || record === null ? null : stringify(record);
}

function giveUp(host: Host, { call }: Outcome, error: unknown): Outcome {
  const outcome = native.abandon(call!, describe(error));
  // A check with no gate raises no events of its own.
  const event = { level: "error", kind: "unavailable", detail: describe(error) };
  logAll(host.logger, outcome.events ?? [JSON.stringify(event)]);
  return outcome;
}

/** Answers the lookups of a check, with functions that must not be async. */
export function lookUpNow(host: Host, waiting: Outcome, caller?: Caller): Settled {
  let found: unknown[], records: (string | null)[];
  try {
    found = waiting.lookups!.map((lookup) =>
      withoutWaiting(`the lookup \`${lookup[0]}\``, ask(host, lookup, caller)),
    );
    records = found.map(toJson);
  } catch (error) {
    if (!(error instanceof AsyncMisuse)) return giveUp(host, waiting, error);
    native.abandon(waiting.call!, "");
    throw error;
  }
  return { ...(native.resume(waiting.call!, records) as Outcome), records: named(waiting, found) };
}

/** Answers the lookups of a check or an admission, all at once. */
export async function lookUp(host: Host, waiting: Outcome, caller?: Caller): Promise<Settled> {
  let found: unknown[], records: (string | null)[];
  try {
    found = await Promise.all(waiting.lookups!.map(async (lookup) => ask(host, lookup, caller)));
    records = found.map(toJson);
  } catch (error) {
    return giveUp(host, waiting, error);
  }
  const outcome = await native.resume(waiting.call!, records);
  logAll(host.logger, outcome.events);
  return { ...outcome, records: named(waiting, found) };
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

/** The answer to a call that was given no permit. */
export function replyOf(outcome: Outcome): Refused | Replayed {
  if (outcome.refusal !== undefined) return refusalOf(outcome);
  return { ok: false, kind: "replayed", result: decodeStored(outcome.result!) as Replayed["result"] };
}

/** What replaces the handler's result, if anything does; a promise only if a store must be awaited. */
type Replacement = ErrorResult | undefined | Promise<ErrorResult | undefined>;

/** A call that is lost while it runs counts as cancelled. */
const lost = new FinalizationRegistry<{ call: number | undefined; logger: Logger }>((held) => {
  if (held.call !== undefined) logAll(held.logger, native.abandon(held.call, "").events);
});

/** An admitted call, until it ends. */
export class Running {
  readonly #held: { call: number | undefined; logger: Logger };
  readonly #needsResult: boolean;

  /** Watching for its loss takes time, so a call that will be ended is watched only if it may hold a key. */
  constructor({ call, needsResult }: Outcome, logger: Logger, willBeEnded = false) {
    this.#held = { call, logger };
    this.#needsResult = needsResult === true;
    if (needsResult || !willBeEnded) lost.register(this, this.#held);
  }

  end(end: End, text?: string, number = 0): Replacement {
    const { call, logger } = this.#held;
    if (call === undefined) throw new Error("this call has already ended");
    this.#held.call = undefined;
    const outcome = native.finish(call, end, text, number);
    if (outcome === null) return undefined;
    const conclude = ({ events, result }: Outcome): ErrorResult | undefined => {
      logAll(logger, events);
      return result === undefined ? undefined : (JSON.parse(result) as ErrorResult);
    };
    return isThenable(outcome) ? outcome.then(conclude) : conclude(outcome);
  }

  returned(result: unknown): Replacement {
    if (this.#needsResult || typeof result !== "object" || result === null) {
      let json: string;
      try {
        json = stringify(result);
      } catch (error) {
        return this.threw(error);
      }
      return this.end(End.result, json);
    }
    const { isError, resultType } = result as { isError?: unknown; resultType?: unknown };
    const type = typeof resultType === "string" ? resultType : undefined;
    return this.end(End.unread, type, Number(isError === true));
  }

  /** Whether `returned` would replace this result. */
  wouldReplace(result: unknown): boolean {
    try {
      return native.wouldReplace(this.#held.call!, stringify(result));
    } catch {
      return true;
    }
  }

  threw(error: unknown): Replacement {
    if (!(error instanceof ToolError)) return this.end(End.exception, describe(error));
    const flags = (error.nothingHappened ? 1 : 0) | (error.timedOut ? 2 : 0);
    return this.end(End.toolError, String(error.message), flags);
  }
}
