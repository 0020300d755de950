// Applies the policy to what a tool's model has made of the arguments, just before its handler runs.

import { logAll } from "../log.js";
import { lookUp, type RecordSource } from "../lookups.js";
import { convertedJson, withChanges } from "../models/converted.js";
import { exactJson } from "../models/exact.js";
import { type StandardSchema, validate } from "../models/standard.js";
import { native, PermitFlag, type StepReport } from "../native.js";
import { OpenCall } from "../open-call.js";
import { answerOf, reportOf } from "../step-report.js";
import type { Host } from "../setup.js";
import { firstTextOf } from "./messages.js";
import type { SecondLook, ToolCall } from "./tool-call.js";

export function secondLookOf(host: Host, source: RecordSource): SecondLook {
  return async (call, converted, isAnswered = false) => {
    const json = convertedJson(call.models!.inputSchema, converted, call.arguments);
    const exact = call.open.has(PermitFlag.storesResult) ? exactJson(converted) : undefined;
    const step = native.checkConverted(call.open.handOver(), json, exact, isAnswered);
    let report: StepReport = reportOf(await step);
    logAll(host.logger, report.events);
    if (report.lookups) report = await lookUp(host, report, source, call.records);
    if (report.call === undefined) {
      call.refusal = report;
      // This only stops the SDK. The client is sent the refusal itself, unless a task has its text.
      throw new Error(firstTextOf(answerOf(report)));
    }
    call.open = new OpenCall(report.call, host, !call.isInBackground);
    call.records = report.records ?? call.records;
    return withChanges(converted, json, report.changed);
  };
}

/** For a call that middleware has answered, from a cache perhaps, so that no model has run. */
export async function lookAfterAnswer(call: ToolCall): Promise<void> {
  const validation = await (async () =>
    validate(call.models!.inputSchema as StandardSchema, call.arguments))().catch(() => undefined);
  const converted = validation && !validation.issues ? validation.value : call.arguments;
  await call.secondLook!(call, converted, true).catch(() => {});
}
