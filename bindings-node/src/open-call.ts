// An admitted call, until it ends.

import { stringify } from "./encode.js";
import { encodeResult, type ResultBytes } from "./encode-result.js";
import { logAll } from "./log.js";
import { End, native, type StepReport, PermitFlag } from "./native.js";
import { isThenable, reportOf } from "./step-report.js";
import type { Host } from "./setup.js";
import { type ClassBySdk, messageOf, thrownOf } from "./thrown.js";
import type { ErrorResult, Logger } from "./types.js";

/** What replaces the handler's result, if anything does; a promise only if a store must be awaited. */
export type Replacement = ErrorResult | undefined | Promise<ErrorResult | undefined>;

/** A call that is lost while it runs counts as cancelled. */
const lost = new FinalizationRegistry<{ call: number; logger: Logger }>(({ call, logger }) => {
  void Promise.resolve(native.abandon(call, "")).then((step) => logAll(logger, reportOf(step).events));
});

export class OpenCall {
  readonly #host: Host;
  readonly #number: number;
  readonly #isWatched: boolean;
  #hasEnded = false;

  /** Watching for its loss takes time, so a call that will be ended is watched only if it may hold a key. */
  constructor(number: number, host: Host, willBeEnded = false) {
    this.#host = host;
    this.#number = number;
    this.#isWatched = !willBeEnded || this.has(PermitFlag.storesResult);
    if (this.#isWatched) lost.register(this, { call: number, logger: host.logger }, this);
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  get number(): number {
    if (this.#hasEnded) throw new Error("this call has already ended");
    return this.#number;
  }

  has(flag: number): boolean {
    return (this.#number & flag) !== 0;
  }

  /** Gives the number to a step of the addon's that ends the call, or gives it a new one. */
  handOver(): number {
    const { number } = this;
    this.#hasEnded = true;
    if (this.#isWatched) lost.unregister(this);
    return number;
  }

  end(end: End, text?: string): Replacement {
    const call = this.handOver();
    const report = text === undefined ? native.finish(call, end) : native.finish(call, end, text);
    return this.#replacementIn(report);
  }

  #replacementIn(report: StepReport | Promise<StepReport> | null | undefined): Replacement {
    if (!report) return undefined;
    return isThenable(report) ? report.then((done) => this.#conclude(done)) : this.#conclude(report);
  }

  #conclude({ events, result }: StepReport): ErrorResult | undefined {
    logAll(this.#host.logger, events);
    return result === undefined ? undefined : (JSON.parse(result) as ErrorResult);
  }

  returned(result: unknown, args?: unknown): Replacement {
    const isNoTask = typeof result === "object" && result !== null && !isTaskHandle(result);
    if (isNoTask && !this.has(PermitFlag.needsResult)) {
      const { isError, resultType } = result as { isError?: unknown; resultType?: unknown };
      const end = isError === true ? End.unreadError : End.unread;
      return this.end(end, typeof resultType === "string" ? resultType : undefined);
    }
    let json: ResultBytes | string | undefined;
    try {
      if (isNoTask && !this.has(PermitFlag.storesResult)) json = encodeResult(result);
      json ??= stringify(result);
    } catch (error) {
      return this.threw(error, "hidden_crash", args);
    }
    if (typeof json === "string") return this.end(End.result, json);
    return this.#replacementIn(native.finish(this.handOver(), End.withoutContent, json.bytes, json.length));
  }

  /** Whether `returned` would replace this result. */
  wouldReplace(result: unknown): boolean {
    try {
      return native.wouldReplace(this.number, stringify(result));
    } catch {
      return true;
    }
  }

  /** `args` are the call's, whose secrets the log must not show. */
  threw(error: unknown, bySdk: ClassBySdk, args?: unknown): Replacement {
    const thrown = thrownOf(error, bySdk, this.#host);
    return this.#replacementIn(native.fail(this.handOver(), thrown, jsonIfAny(args)));
  }
}

/** Empty if there are none, or if the handler has put into them what JSON cannot hold. */
export function jsonIfAny(args: unknown): string {
  try {
    return args === undefined ? "" : stringify(args);
  } catch {
    return "";
  }
}

export function isTaskHandle(result: unknown): boolean {
  const { resultType, task } = Object(result) as { resultType?: unknown; task?: unknown };
  return resultType === "task" || task !== undefined;
}

/** What an SDK makes of an exception. */
export function errorResultOf(error: unknown): ErrorResult {
  return JSON.parse(native.errorResult(messageOf(error))) as ErrorResult;
}
