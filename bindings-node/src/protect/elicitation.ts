// Asks the person behind a client to approve a call, in the form that the client's revision has.

import { askFunction, awaitAnswer } from "../approval.js";
import { stringify } from "../encode.js";
import {
  type ApprovalAnswer,
  type EarlierRound,
  native,
  type Question,
  type ApprovalReach,
} from "../native.js";
import { OpenCall } from "../open-call.js";
import { reportOf } from "../step-report.js";
import type { Host } from "../setup.js";
import { type Context, signalOf } from "./messages.js";
import type { Sdk } from "./sdk.js";
import type { ToolCall } from "./tool-call.js";

/** It takes any result, as a schema for either SDK. The server layer reads the answer. */
const ANY_RESULT = {
  parse: (data: unknown) => data,
  safeParse: (data: unknown) => ({ success: true, data }),
  "~standard": { version: 1, vendor: "argwall", validate: (value: unknown) => ({ value }) },
};

export function reachOf(sdk: Sdk, host: Host, context: Context): ApprovalReach {
  const capabilities = sdk.clientCapabilities(context);
  return {
    hasFunction: host.approve !== undefined,
    capabilities: capabilities && stringify(capabilities),
    arePerRequest: sdk.hasCapabilitiesPerRequest,
  };
}

/** Reads what a call says of an earlier round, and takes argwall's own part out of `context`. */
export function takeRound(reach: ApprovalReach, context: Context): EarlierRound {
  const mcpReq: { inputResponses?: unknown; requestState?(): unknown } = context.mcpReq ?? {};
  const [state, { inputResponses }] = [mcpReq.requestState?.(), mcpReq];
  const responses = inputResponses === undefined ? undefined : stringify(inputResponses);
  const round = native.readRound(reach, state === undefined ? undefined : String(state), responses);
  const { forwarded } = round;
  if (forwarded) mcpReq.requestState = () => forwarded.state;
  if (forwarded && !forwarded.keepsResponses) delete mcpReq.inputResponses;
  return round;
}

/** Gives undefined if the call is to be answered with the question itself. */
export async function ask(
  host: Host,
  reach: ApprovalReach,
  context: Context,
  question: Question,
): Promise<ApprovalAnswer | undefined> {
  const channel = native.channelOf(reach);
  if (channel === "inputRequired") return undefined;
  if (channel === "function") return askFunction(host, question);
  const request = { method: "elicitation/create", params: JSON.parse(question.elicitation) };
  const send = context.mcpReq?.send ?? context.sendRequest!;
  const options = { signal: signalOf(context), timeout: question.waitMs };
  return awaitAnswer(host, question, () => send(request, ANY_RESULT, options).then(stringify));
}

/** A handler's own request for input, with a state under which its call needs no second approval. */
export async function withApprovedState(
  host: Host,
  call: ToolCall,
  result: { requestState?: string },
): Promise<object> {
  const report = reportOf(await native.approvedState(call.open.handOver(), result.requestState));
  call.open = new OpenCall(report.call!, host, true);
  return report.changed === undefined ? result : { ...result, requestState: report.changed };
}
