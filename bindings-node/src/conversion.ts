// For `Guard`: runs a tool's model on an accepted call, and applies the policy to what it makes.

import { stringify } from "./encode.js";
import { logAll } from "./log.js";
import { lookUp, lookUpNow, type RecordSource, withoutWaiting } from "./lookups.js";
import { convertedJson, withChanges } from "./models/converted.js";
import { exactJson } from "./models/exact.js";
import {
  type Issue,
  nativeIssues,
  type StandardSchema,
  validate,
  validateNow,
  type Validation,
} from "./models/standard.js";
import { type CallOptions, End, native, PermitFlag, type StepReport } from "./native.js";
import { OpenCall } from "./open-call.js";
import { reportOf, refusalOf, replyOf } from "./step-report.js";
import type { Host } from "./setup.js";
import type { Accepted, Refused, Replayed, Verdict } from "./types.js";

interface AcceptedCall {
  readonly guard: number;
  readonly host: Host;
  readonly source: RecordSource;
  readonly name: string;
  readonly model: StandardSchema;
  readonly accepted: Accepted<unknown>;
}

/** `held` is the number of a check that waits for the second look; there is none if the policy needs none. */
export class Conversion<Args> {
  readonly #call: AcceptedCall;

  constructor(call: AcceptedCall) {
    this.#call = call;
  }

  afterCheckNow(held: number | undefined, options: CallOptions | undefined): Verdict<Args> {
    const { host, source, name, model, accepted } = this.#call;
    let validation: Validation | undefined;
    try {
      validation = withoutWaiting<Validation>("a refinement", validateNow(model, accepted.arguments));
    } finally {
      if (held !== undefined && (!validation || validation.issues)) void native.abandon(held, "");
    }
    if (validation.issues || held === undefined) return this.#withoutSecondLook(validation);
    const json = convertedJson(model, validation.value, accepted.arguments);
    const second = native.checkAgain(held, name, json, options);
    return this.#verdictOf(
      second.lookups ? lookUpNow(host, second, source, accepted.records) : second,
      validation.value,
      json,
    );
  }

  async afterCheck(held: number | undefined, options: CallOptions | undefined): Promise<Verdict<Args>> {
    const { name, model, accepted } = this.#call;
    const validation = await this.#validate(() => held !== undefined && native.abandon(held, ""));
    if (validation.issues || held === undefined) return this.#withoutSecondLook(validation);
    const json = convertedJson(model, validation.value, accepted.arguments);
    return this.#verdictOf(
      await this.#settle(native.checkAgain(held, name, json, options)),
      validation.value,
      json,
    );
  }

  /** Gives the verdict, and the call that stays open if that accepts it. */
  async afterAdmission(open: OpenCall): Promise<[Verdict<Args> | Replayed, OpenCall]> {
    const { host, model, accepted } = this.#call;
    const validation = await this.#validate(() => open.end(End.rejected));
    if (validation.issues || !open.has(PermitFlag.readsArguments))
      return [this.#withoutSecondLook(validation), open];
    const json = convertedJson(model, validation.value, accepted.arguments);
    const exact = open.has(PermitFlag.storesResult) ? exactJson(validation.value) : undefined;
    const second = await this.#settle(
      reportOf(await native.checkConverted(open.handOver(), json, exact, false)),
    );
    if (second.call === undefined) return [replyOf(second), open];
    return [this.#verdictOf(second, validation.value, json), new OpenCall(second.call, host)];
  }

  /** Runs the model, and then `giveUp` unless it accepts the arguments. */
  async #validate(giveUp: () => unknown): Promise<Validation> {
    let validation: Validation | undefined;
    try {
      return (validation = await validate(this.#call.model, this.#call.accepted.arguments));
    } finally {
      if (!validation || validation.issues) await giveUp();
    }
  }

  async #settle(report: StepReport): Promise<StepReport> {
    const { host, source, accepted } = this.#call;
    logAll(host.logger, report.events);
    return report.lookups ? lookUp(host, report, source, accepted.records) : report;
  }

  #withoutSecondLook(validation: Validation): Verdict<Args> {
    if (validation.issues) return this.#refusalOf(validation.issues);
    return { ...this.#call.accepted, arguments: validation.value as Args };
  }

  #refusalOf(issues: readonly Issue[]): Refused {
    const { guard, name, accepted } = this.#call;
    return refusalOf(native.refuseIssues(guard, name, stringify(accepted.arguments), nativeIssues(issues)));
  }

  #verdictOf(second: StepReport, value: unknown, json: string): Verdict<Args> {
    if (second.refusal !== undefined) return refusalOf(second);
    const records = second.records && { records: second.records };
    return {
      ...this.#call.accepted,
      ...records,
      arguments: withChanges(value, json, second.changed) as Args,
    };
  }
}
