// Answers the lookups of a call, round by round.

import { decode } from "./decode.js";
import { stringify } from "./encode.js";
import { describe, logAll } from "./log.js";
import { type LookupRequest, native, type Outcome } from "./native.js";
import { isThenable, outcomeOf } from "./outcome.js";
import type { Host } from "./setup.js";
import type { Caller, Records } from "./types.js";

/** An outcome that waits for no more records. */
export interface Settled extends Outcome {
  records?: Records;
}

class AsyncMisuse extends TypeError {}

/** Throws, for a method that cannot wait, if `value` is a promise. */
export function withoutWaiting<T>(what: string, value: T | PromiseLike<unknown>): T {
  if (!isThenable(value)) return value;
  value.then(undefined, () => {});
  throw new AsyncMisuse(`${what} is asynchronous: use checkAsync or admit`);
}

function ask(host: Host, { name, key }: LookupRequest, caller: Caller | undefined): unknown {
  return key === undefined ? null : host.lookups.get(name)!(decode(key), caller);
}

/** Adds what a round has found to `records`, and gives the JSON of each. */
function collect(
  records: Map<string, unknown>,
  requests: LookupRequest[],
  found: unknown[],
): (string | null)[] {
  return requests.map(({ name }, index) => {
    const record = found[index] ?? null;
    records.set(name, record);
    return record === null ? null : stringify(record);
  });
}

function giveUp(host: Host, { call }: Outcome, error: unknown): Outcome {
  const outcome = native.abandon(call!, describe(error));
  // A check with no gate raises no events of its own.
  const event = { level: "error", kind: "unavailable", detail: describe(error) };
  logAll(host.logger, outcome.events ?? [JSON.stringify(event)]);
  return outcome;
}

/** For a check, with functions that must not be async. */
export function lookUpNow(host: Host, outcome: Outcome, caller: Caller | undefined): Settled {
  const records = new Map<string, unknown>();
  while (outcome.lookups) {
    let answers: (string | null)[];
    try {
      const found = outcome.lookups.map((request) =>
        withoutWaiting(`the lookup \`${request.name}\``, ask(host, request, caller)),
      );
      answers = collect(records, outcome.lookups, found);
    } catch (error) {
      if (!(error instanceof AsyncMisuse)) return giveUp(host, outcome, error);
      native.abandon(outcome.call!, "");
      throw error;
    }
    outcome = native.answer(outcome.call!, answers) as Outcome;
  }
  return { ...outcome, records: Object.fromEntries(records) };
}

/** For a check or an admission. The lookups of one round run at once. */
export async function lookUp(host: Host, outcome: Outcome, caller: Caller | undefined): Promise<Settled> {
  const records = new Map<string, unknown>();
  while (outcome.lookups) {
    let answers: (string | null)[];
    try {
      const found = await Promise.all(outcome.lookups.map(async (request) => ask(host, request, caller)));
      answers = collect(records, outcome.lookups, found);
    } catch (error) {
      return giveUp(host, outcome, error);
    }
    outcome = outcomeOf(await native.answer(outcome.call!, answers));
    logAll(host.logger, outcome.events);
  }
  return { ...outcome, records: Object.fromEntries(records) };
}
