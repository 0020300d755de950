// Connects a server's requests about tools to the server layer.

import { stringify } from "../encode.js";
import { describe, logAll } from "../log.js";
import { lookUp, type RecordSource, type Settled } from "../lookups.js";
import type { Models } from "../models/describe.js";
import { End, type Eventual, native, PermitFlag, type Snapshot } from "../native.js";
import { isTaskHandle, OpenCall } from "../open-call.js";
import { answerOf, isThenable, outcomeOf } from "../outcome.js";
import type { Host } from "../setup.js";
import { IncomingCall } from "./admission.js";
import { type CallerOption, type Sender, senderOf } from "./caller.js";
import { ask, reachOf, takeRound, withApprovedState } from "./elicitation.js";
import { endWithError, endWithResult } from "./ending.js";
import {
  type Context,
  type Handler,
  hasEarlierRound,
  httpRequestOf,
  isInputRequired,
  isErrorResult,
  isProtocolError,
  isRemote,
  type Request,
  signalOf,
  withArguments,
} from "./messages.js";
import type { PolicyListener, PolicyState, StateSource } from "./policy-state.js";
import type { Sdk } from "./sdk.js";
import { lookAfterAnswer, secondLookOf } from "./second-look.js";
import { CallerTasks, TASK_METHODS } from "./tasks.js";
import { ToolCall } from "./tool-call.js";
import { recordFromTool } from "./tool-lookup.js";
import { type Page, ToolList, type ToolSource } from "./tool-list.js";

/** Headers that change from one request of a client to the next. Any other may pick the server's tools. */
const PER_REQUEST_HEADER =
  /^(content-length|mcp-(method|name|param-.*)|trace(parent|state)|baggage|x-(request|amzn-trace)-id)$/;

/** All that a factory can have gone by, but for the message itself and the token's claims. */
function requestKey(context: Context): string {
  const { url, headers = [] } = httpRequestOf(context) ?? {};
  const all = Symbol.iterator in headers ? [...headers] : Object.entries(headers);
  return JSON.stringify([url, all.filter(([name]) => !PER_REQUEST_HEADER.test(name))]);
}

/** The guard of one server. */
export class Protection implements PolicyListener {
  readonly #sdk: Sdk;
  readonly #host: Host;
  readonly #caller: CallerOption;
  readonly #states: StateSource;
  /** Chosen by the first request, which shows whether the server is one of a factory's. */
  #list: ToolList | undefined;
  #state: PolicyState | undefined;
  /** Of the caller who last had to do with a task. A notification about one does not say whose it is. */
  #tasks: CallerTasks | undefined;

  constructor(sdk: Sdk, host: Host, caller: CallerOption, states: StateSource) {
    [this.#sdk, this.#host, this.#caller, this.#states] = [sdk, host, caller, states];
    const handlers = new Map<string, Handler>(TASK_METHODS.map((method) => [method, this.#task.bind(this)]));
    sdk.intercept(
      handlers.set("tools/call", this.#call.bind(this)).set("tools/list", this.#listTools.bind(this)),
    );
    sdk.onNotification(
      () => this.#list?.invalidate(),
      (notification) => this.#tasks?.checkNotification(notification) ?? notification,
    );
    sdk.onConnect(() => states.latest.mayChangeLists);
  }

  policyChanged(): void {
    this.#sdk.announceListChange();
  }

  #listFor(context: Context): ToolList {
    const remote = isRemote(context);
    const state = this.#states.stateFor(remote);
    if (state === this.#state) return this.#list!;
    this.#state = state;
    state.listen(this);
    if (!remote) return (this.#list = new ToolList(state.catalog, false));
    return (this.#list = state.sharedList(this.#sdk.registry?.key() ?? requestKey(context)));
  }

  #senderOf(context: Context): Sender | Promise<Sender> {
    const sdk = this.#sdk;
    const given = typeof this.#caller === "function" ? sdk.contextForCaller(context) : context;
    return senderOf(given, sdk.authOf(context), this.#caller, this.#host.logger);
  }

  #sourceFor(request: Request, context: Context): ToolSource {
    const sdk = this.#sdk;
    const { cursor: _, ...own } = (request.method === "tools/list" && request.params) || {};
    return {
      page: (cursor) =>
        sdk.list(
          { ...request, method: "tools/list", params: cursor === undefined ? own : { ...own, cursor } },
          context,
        ),
      registeredNames: () => sdk.registry?.names(),
      modelsOf: (name) => sdk.modelsOf(name),
    };
  }

  async #listTools(request: Request, context: Context): Promise<unknown> {
    const [{ handle }, list, { logger }] = [
      await this.#senderOf(context),
      this.#listFor(context),
      this.#host,
    ];
    const source = this.#sourceFor(request, context);
    let snapshot: Snapshot, listed: PromiseSettledResult<Page>;
    if (request.params?.cursor === undefined) {
      ({ snapshot, first: listed } = await list.read(source, handle, logger));
    } else {
      snapshot =
        native.currentSnapshot(list.tools, handle) ?? (await list.readOnce(source, handle, logger)).snapshot;
      [listed] = await Promise.allSettled([this.#sdk.list(request, context)]);
    }
    if (listed.status === "rejected") {
      const masked = isProtocolError(listed.reason)
        ? {}
        : native.maskException(snapshot, describe(listed.reason));
      logAll(logger, masked.events);
      if (masked.errorCode === undefined) throw listed.reason;
      return answerOf(masked);
    }
    const page = listed.value;
    const outcome = native.listPage(snapshot, stringify({ tools: page?.tools, cacheScope: null }), handle);
    logAll(logger, outcome.events);
    const { tools, cacheScope } = answerOf(outcome) as { tools: unknown; cacheScope: unknown };
    return cacheScope && this.#sdk.isVersion2 ? { ...page, tools, cacheScope } : { ...page, tools };
  }

  #call(request: Request, given: Context): Promise<unknown> {
    const sdk = this.#sdk;
    const context = sdk.ownContext(given);
    const incoming = new IncomingCall(request, context, this.#listFor(context));
    incoming.mayAsk =
      this.#host.approve !== undefined || sdk.clientCapabilities(context)?.elicitation !== undefined;
    if (hasEarlierRound(context)) {
      ({ answer: incoming.answer, isContinuation: incoming.isContinuation } = takeRound(
        reachOf(sdk, this.#host, context),
        context,
      ));
    }
    const sender = this.#senderOf(context);
    // Most calls need to wait for nothing but their handler, and each `await` would cost them time.
    if (isThenable(sender) || this.#lacksRegistry(incoming))
      return this.#callAfterWaits(incoming, sender, null);
    const models = sdk.modelsOf(incoming.name);
    const step = incoming.admit(sender, models, undefined);
    if (typeof step !== "number") return this.#callAfterWaits(incoming, sender, step);
    return this.#run(incoming, sender, models, { call: step });
  }

  #lacksRegistry({ list }: IncomingCall): boolean {
    return list.hasRegistry && this.#sdk.registry === undefined;
  }

  async #admitAfterReading(incoming: IncomingCall, sender: Sender): Promise<number | Settled> {
    const [sdk, { request, context, list, name }] = [this.#sdk, incoming];
    for (let snapshot: Snapshot | undefined; ;) {
      if (this.#lacksRegistry(incoming)) await sdk.findRegistry(request, context);
      const step = incoming.admit(sender, sdk.modelsOf(name), snapshot);
      if (step !== null) return step;
      ({ snapshot } = await list.readOnce(
        this.#sourceFor(request, context),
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
    let outcome: Settled = outcomeOf(await (step ?? this.#admitAfterReading(incoming, sender)));
    logAll(host.logger, outcome.events);
    if (outcome.lookups) outcome = await lookUp(host, outcome, this.#recordSource(incoming, sender));
    if (outcome.question) {
      const { context } = incoming;
      incoming.answer = await ask(host, reachOf(this.#sdk, host, context), context, outcome.question);
      return incoming.answer
        ? this.#callAfterWaits(incoming, sender, null)
        : JSON.parse(outcome.question.inputRequired);
    }
    if (outcome.call === undefined) return answerOf(outcome);
    // Only a wait gives a cancellation time to arrive, and a signal is slow to read.
    const signal = signalOf(incoming.context);
    if (signal?.aborted && (outcome.call & PermitFlag.isObserved) === 0) {
      await new OpenCall(outcome.call, host, true).end(End.rejected);
      throw signal.reason;
    }
    return this.#run(incoming, sender, this.#sdk.modelsOf(incoming.name), outcome);
  }

  /** Has the server answer a call that the gate has admitted. */
  async #run(
    incoming: IncomingCall,
    sender: Sender,
    models: Models | undefined,
    admitted: Settled,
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
    if (request.params?.task !== undefined) call.expectsTask = !sdk.isVersion2;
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
      return endWithError(call, host, { error }, followed, signalOf(context)?.aborted === true);
    }
    followed?.stop();
    if (isErrorResult(result) || call.hasFailed || call.refusal) {
      return endWithError(call, host, { result }, followed, signalOf(context)?.aborted === true);
    }
    if (isTaskHandle(result)) this.#tasksOf(sender, context);
    else if (call.secondLook && !call.isLookedAt) await lookAfterAnswer(call);
    if (call.refusal) return answerOf(call.refusal);
    if (incoming.answer && isInputRequired(result)) result = await withApprovedState(host, call, result);
    const replacement = endWithResult(call, host, result);
    if (replacement === undefined) return result;
    const settled = await replacement;
    return settled === undefined || isObserved ? result : settled;
  }

  #recordSource({ request, context }: IncomingCall, sender: Sender): RecordSource {
    return {
      caller: () => sender.caller(),
      askTool: (name, args) =>
        recordFromTool(this.#sdk, this.#host, { request, context, sender }, name, args),
    };
  }

  #tasksOf({ handle }: Sender, context: Context): CallerTasks {
    return (this.#tasks = new CallerTasks(
      this.#states.stateFor(isRemote(context)).catalog,
      handle,
      this.#host.logger,
    ));
  }

  async #task(request: Request, context: Context): Promise<unknown> {
    const tasks = this.#tasksOf(await this.#senderOf(context), context);
    return tasks.answer(request, () => this.#sdk.ownHandler(request.method)!(request, context));
  }
}
