// Connects a server's requests about tools to the server layer.

import type { Host } from "../setup.js";
import { CallHandler } from "./call-handler.js";
import { type CallerOption, type Sender, senderOf } from "./caller.js";
import { answerList, requestKey } from "./listing.js";
import { type Context, type Handler, isRemote, type Request } from "./messages.js";
import type { PolicyListener, ServedPolicy, ServedPolicySource } from "./served-policy.js";
import type { Sdk } from "./sdk.js";
import { CallerTasks, TASK_METHODS } from "./tasks.js";
import { ToolReader } from "./tool-reader.js";

/** The guard of one server. */
export class Protection implements PolicyListener {
  readonly #sdk: Sdk;
  readonly #host: Host;
  readonly #caller: CallerOption;
  readonly #states: ServedPolicySource;
  /** Chosen by the first request, which shows whether the server is one of a factory's. */
  #list: ToolReader | undefined;
  #state: ServedPolicy | undefined;
  /** Of the caller who last had to do with a task. A notification about one does not say whose it is. */
  #tasks: CallerTasks | undefined;

  constructor(sdk: Sdk, host: Host, caller: CallerOption, states: ServedPolicySource) {
    [this.#sdk, this.#host, this.#caller, this.#states] = [sdk, host, caller, states];
    const handlers = new Map<string, Handler>(TASK_METHODS.map((method) => [method, this.#task.bind(this)]));
    const calls = new CallHandler(sdk, host, this.#tasksOf.bind(this));
    handlers.set("tools/call", (request, given) => {
      const context = sdk.ownContext(given);
      return calls.answer(request, context, this.#listFor(context), this.#senderOf(context));
    });
    handlers.set("tools/list", async (request, context) => {
      const { handle } = await this.#senderOf(context);
      return answerList(sdk, this.#listFor(context), handle, request, context, host.logger);
    });
    sdk.intercept(handlers);
    sdk.onNotification(
      () => this.#list?.invalidate(),
      (notification) => this.#tasks?.checkNotification(notification) ?? notification,
    );
    sdk.onConnect(() => states.latest.mayChangeLists);
  }

  policyChanged(): void {
    this.#sdk.announceListChange();
  }

  #listFor(context: Context): ToolReader {
    const remote = isRemote(context);
    const state = this.#states.stateFor(remote);
    if (state === this.#state) return this.#list!;
    this.#state = state;
    state.listen(this);
    if (!remote) return (this.#list = new ToolReader(state.catalog, false));
    return (this.#list = state.sharedList(this.#sdk.registry?.key() ?? requestKey(context)));
  }

  #senderOf(context: Context): Sender | Promise<Sender> {
    const sdk = this.#sdk;
    const given = typeof this.#caller === "function" ? sdk.contextForCaller(context) : context;
    return senderOf(given, sdk.authOf(context), this.#caller, this.#host.logger);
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
