// Answers the lookups of a call, round by round.

import { decode } from "./decode.js";
import { stringify } from "./encode.js";
import { describe, logAll } from "./log.js";
import { type LookupRequest, native, type StepReport, type ToolRequest } from "./native.js";
import { isThenable, reportOf } from "./step-report.js";
import type { Host } from "./setup.js";
import type { Caller, Records } from "./types.js";

/** Whom the records are fetched for, and where those of a `tool` come from. */
export interface RecordSource {
  caller(): Caller | undefined;
  /** The record that a tool of the server gives for the JSON `args`. */
  askTool?(tool: ToolRequest): Promise<unknown>;
}

class AsyncMisuse extends TypeError {}

/** Throws, for a method that cannot wait, if `value` is a promise. */
export function withoutWaiting<T>(what: string, value: T | PromiseLike<unknown>): T {
  if (!isThenable(value)) return value;
  value.then(undefined, () => {});
  throw new AsyncMisuse(`${what} is asynchronous: use checkAsync or admit`);
}

function ask(host: Host, { name, key, tool }: LookupRequest, source: RecordSource): unknown {
  if (tool && source.askTool) return source.askTool(tool);
  return host.lookups.get(name)!(decode(key), source.caller());
}

/** Adds what a round has found to `records`, and gives the JSON of each. */
function collect(
  records: Map<string, unknown>,
  { lookups }: StepReport,
  found: unknown[],
): (string | null)[] {
  return lookups!.map(({ name, isItem }, index) => {
    const record = found[index] ?? null;
    records.set(name, isItem ? [...((records.get(name) as unknown[] | null) ?? []), record] : record);
    return record === null ? null : stringify(record);
  });
}

function logFailure(host: Host, report: StepReport, error: unknown): StepReport {
  logAll(host.logger, report.events ?? [native.failedLookupEvent(describe(error))]);
  return report;
}

/** For a check, with functions that must not be async. `known` are the records of an earlier look. */
export function lookUpNow(
  host: Host,
  report: StepReport,
  source: RecordSource,
  known: Records = {},
): StepReport {
  const records = new Map(Object.entries(known));
  while (report.lookups) {
    let answers: (string | null)[];
    try {
      const found = report.lookups.map((request) =>
        withoutWaiting(`the lookup \`${request.name}\``, ask(host, request, source)),
      );
      answers = collect(records, report, found);
    } catch (error) {
      const refused = native.abandon(report.call!, describe(error)) as StepReport;
      if (error instanceof AsyncMisuse) throw error;
      return logFailure(host, refused, error);
    }
    report = reportOf(native.answer(report.call!, answers) as number | StepReport);
  }
  return { ...report, records: { ...report.records, ...Object.fromEntries(records) } };
}

/** `lookUpNow`, for a check or an admission that can wait. The lookups of one round run at once. */
export async function lookUp(
  host: Host,
  report: StepReport,
  source: RecordSource,
  known: Records = {},
): Promise<StepReport> {
  const records = new Map(Object.entries(known));
  while (report.lookups) {
    let answers: (string | null)[];
    try {
      const found = await Promise.all(report.lookups.map(async (request) => ask(host, request, source)));
      answers = collect(records, report, found);
    } catch (error) {
      return logFailure(host, reportOf(await native.abandon(report.call!, describe(error))), error);
    }
    report = reportOf(await native.answer(report.call!, answers));
    logAll(host.logger, report.events);
  }
  return { ...report, records: { ...report.records, ...Object.fromEntries(records) } };
}
