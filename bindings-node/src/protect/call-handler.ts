// Answers a `tools/call`: admits it, has the server run it, and finishes it.

import { logAll } from "../log.js";
import { lookUp, type RecordSource } from "../lookups.js";
import type { Models } from "../models/describe.js";
import { End, type Eventual, PermitFlag, type Snapshot, type StepReport } from "../native.js";
import { isTaskHandle, OpenCall } from "../open-call.js";
import { answerOf, isThenable, reportOf } from "../step-report.js";
import type { Host } from "../setup.js";
import { IncomingCall } from "./admission.js";
import type { Sender } from "./caller.js";
import { ask, reachOf, withApprovedState } from "./elicitation.js";
import { endWithError, endWithResult } from "./ending.js";
import { toolSourceOf } from "./listing.js";
import {
  type Context,
  hasEarlierRound,
  isErrorResult,
  isInputRequired,
  type Request,
  signalOf,
  withArguments,
} from "./messages.js";
import type { FollowedCall } from "./registry.js";
import type { Sdk } from "./sdk.js";
import { lookAfterAnswer, secondLookOf } from "./second-look.js";
import { type HandlerEnd, ToolCall } from "./tool-call.js";
import type { ToolReader } from "./tool-reader.js";
import { recordFromTool } from "./tool-lookup.js";

export class CallHandler {
  readonly #sdk: Sdk;
  readonly #host: Host;
  /** Told of each call that is answered with a task. */
  readonly #onTask: (sender: Sender, context: Context) => void;

  constructor(sdk: Sdk, host: Host, onTask: (sender: Sender, context: Context) => void) {
    [this.#sdk, this.#host, this.#onTask] = [sdk, host, onTask];
  }

  /** `context` is argwall's own, to add to. */
  answer(
    request: Request,
    context: Context,
    list: ToolReader,
    sender: Sender | Promise<Sender>,
  ): Promise<unknown> {
    const sdk = this.#sdk;
    const incoming = new IncomingCall(sdk, this.#host, request, context, list);
    if (hasEarlierRound(context)) incoming.readRound();
    // Most calls need to wait for nothing but their handler, and each `await` would cost them time.
    if (isThenable(sender) || this.#lacksRegistry(incoming)) {
      return this.#callAfterWaits(incoming, sender, null);
    }
    const models = sdk.modelsOf(incoming.name);
    const step = incoming.admit(sender, models, undefined);
    if (typeof step !== "number") return this.#callAfterWaits(incoming, sender, step);
    return this.#run(incoming, sender, models, { call: step });
  }

  #lacksRegistry({ list }: IncomingCall): boolean {
    return list.hasRegistry && this.#sdk.registry === undefined;
  }

  async #admitAfterReading(incoming: IncomingCall, sender: Sender): Promise<number | StepReport> {
    const [sdk, { request, context, list, name }] = [this.#sdk, incoming];
    for (let snapshot: Snapshot | undefined; ;) {
      if (this.#lacksRegistry(incoming)) await sdk.findRegistry(request, context);
      const step = incoming.admit(sender, sdk.modelsOf(name), snapshot);
      if (step !== null) return step;
      ({ snapshot } = await list.readOnce(
        toolSourceOf(sdk, request, context),
        sender.handle,
        this.#host.logger,
      ));
    }
  }

  async #callAfterWaits(
    incoming: IncomingCall,
    asked: Sender | Promise<Sender>,
    step: Eventual | null,
  ): Promise<unknown> {
    const [host, sender] = [this.#host, await asked];
    let report: StepReport = reportOf(await (step ?? this.#admitAfterReading(incoming, sender)));
    logAll(host.logger, report.events);
    if (report.lookups) report = await lookUp(host, report, this.#recordSource(incoming, sender));
    if (report.question) {
      const { context } = incoming;
      incoming.answer = await ask(host, reachOf(this.#sdk, host, context), context, report.question);
      return incoming.answer
        ? this.#callAfterWaits(incoming, sender, null)
        : JSON.parse(report.question.inputRequired);
    }
    if (report.call === undefined) return answerOf(report);
    // Only a wait gives a cancellation time to arrive, and a signal is slow to read.
    const signal = signalOf(incoming.context);
    if (signal?.aborted && (report.call & PermitFlag.isObserved) === 0) {
      await new OpenCall(report.call, host, true).end(End.rejected);
      throw signal.reason;
    }
    return this.#run(incoming, sender, this.#sdk.modelsOf(incoming.name), report);
  }

  /** Has the server answer a call that the gate has admitted. */
  async #run(
    incoming: IncomingCall,
    sender: Sender,
    models: Models | undefined,
    admitted: StepReport,
  ): Promise<unknown> {
    const sdk = this.#sdk;
    const host = this.#host;
    const { request, context, name } = incoming;
    const open = new OpenCall(admitted.call!, host, true);
    const isObserved = open.has(PermitFlag.isObserved);
    const sent = request.params?.arguments;
    const args = isObserved ? sent : incoming.argumentsOf(admitted);
    const call = new ToolCall(name, models, sender, args, open);
    if (admitted.records) call.records = admitted.records;
    if (models && open.has(PermitFlag.readsArguments))
      call.secondLook = secondLookOf(host, this.#recordSource(incoming, sender));
    call.attachTo(context);

    const handler = sdk.ownHandler("tools/call")!;
    const followed =
      models && sdk.registryOf(name)?.follow(call, context, sdk.hasMiddleware("tools/call", handler));
    let result: unknown;
    try {
      result = await handler(args === sent ? request : withArguments(request, args), context);
    } catch (error) {
      followed?.stop();
      return this.#answerError(incoming, call, { error }, followed);
    }
    followed?.stop();
    if (isErrorResult(result) || call.hasFailed || call.refusal) {
      return this.#answerError(incoming, call, { result }, followed);
    }
    if (isTaskHandle(result)) this.#onTask(sender, context);
    else if (call.secondLook && !call.isLookedAt) await lookAfterAnswer(call);
    if (call.refusal) return answerOf(call.refusal);
    if (incoming.answer && isInputRequired(result)) result = await withApprovedState(host, call, result);
    const replacement = endWithResult(call, host, result);
    if (replacement === undefined) return result;
    const settled = await replacement;
    return settled === undefined || isObserved ? result : incoming.answerInPlace(settled);
  }

  async #answerError(
    incoming: IncomingCall,
    call: ToolCall,
    served: HandlerEnd,
    followed: FollowedCall | undefined,
  ): Promise<unknown> {
    if (call.refusal) return answerOf(call.refusal);
    const isCancelled = signalOf(incoming.context)?.aborted === true;
    const replacement = await endWithError(call, this.#host, served, followed, isCancelled);
    if (replacement && !call.open.has(PermitFlag.isObserved)) return incoming.answerInPlace(replacement);
    if ("error" in served) throw served.error;
    return served.result;
  }

  #recordSource({ request, context }: IncomingCall, sender: Sender): RecordSource {
    return {
      caller: () => sender.caller(),
      askTool: (tool) => recordFromTool(this.#sdk, this.#host, { request, context, sender }, tool),
    };
  }
}
