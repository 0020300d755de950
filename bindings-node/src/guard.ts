import { askFunction } from "./approval.js";
import { Conversion } from "./conversion.js";
import { ToolSet } from "./define.js";
import {
  type Encoded,
  encode,
  encodeAbridged,
  encodeSetup,
  encodeText,
  isValidText,
  stringify,
} from "./encode.js";
import { logAll } from "./log.js";
import { lookUp, lookUpNow, type RecordSource } from "./lookups.js";
import { addCounted, COUNTED, type Counted } from "./metrics.js";
import {
  type CallOptions,
  compile,
  End,
  type Handle,
  native,
  type StepReport,
  PermitFlag,
} from "./native.js";
import { errorResultOf, OpenCall } from "./open-call.js";
import { argumentsOf, reportOf, refusalOf, replyOf } from "./step-report.js";
import { type Host, readHost, readSetup } from "./setup.js";
import type { Accepted, Admission, Arguments, Caller, Options, Permit, Tool, Verdict } from "./types.js";

export interface GuardOptions extends Options {
  /** Gives the time that rules see as `now`, in place of the system's clock. */
  clock?: (() => Date | number) | undefined;
}

export interface AdmitOptions {
  /** The request carries `inputResponses` or `requestState`: it goes on with an earlier call. */
  continuation?: boolean | undefined;
}

/** A `tools/list` result, its JSON-RPC envelope or an array of tools; or the JSON text of one. */
export type ToolList = object | string;

type ArgumentsFor<Tools, Name> = Name extends keyof Tools
  ? Tools[Name]
  : string extends Name
    ? Tools[keyof Tools]
    : never;

function callerJson(caller: Caller | undefined | null): string | undefined {
  if (caller === undefined || caller === null) return undefined;
  if (typeof caller !== "object" || Array.isArray(caller)) {
    throw new TypeError("a caller must be an object");
  }
  return stringify(caller);
}

/** Checks calls to a set of tools. Made from `defineTools`, it gives each tool's own argument type. */
export class Guard<Tools = Record<string, Arguments>> {
  readonly #host: Host;
  readonly #clock: GuardOptions["clock"];
  readonly #defined: ToolSet<Tools> | undefined;
  readonly #compiled: Handle;
  /** The place of each tool for which a yes from the addon alone is final. */
  readonly #places = new Map<string, number>();
  /** Made by the first `admit`, since checks need no store. */
  #gate: (Handle & Counted) | undefined;

  /** @throws {CompileError} */
  constructor(tools: ToolSet<Tools> | ToolList, options: GuardOptions = {}) {
    const defined = tools instanceof ToolSet ? (tools as ToolSet<Tools>) : undefined;
    this.#host = readHost(options, ["clock"]);
    this.#clock = options.clock;
    this.#defined = defined;
    const setup = readSetup(options, this.#host, defined?.tables, defined !== undefined);
    const isText = typeof tools === "string" || tools instanceof Uint8Array;
    const { bytes } = encodeText(isText ? tools : (defined?.entries() ?? encodeSetup("the tools", tools)));
    this.#compiled = compile((owner) => native.compileGuard(owner, setup, bytes));
    for (const [name, place] of this.#compiled.places) {
      if (!this.#clock && !defined?.modelOf(name)) this.#places.set(name, place);
    }
  }

  /** The tools that `caller` may see, with the policy's added fields, for `tools/list`. */
  list(caller?: Caller): Tool[] {
    // A BigInt, which a bound such as 2^63 would become, could not be sent.
    return JSON.parse(native.list(this.#compiled.id, callerJson(caller))) as Tool[];
  }

  /** Checks a call. It keeps no state and opens no store. Lookups must not be async. */
  check<Name extends string>(
    name: Name,
    args?: unknown,
    caller?: Caller,
  ): Verdict<ArgumentsFor<Tools, Name>> {
    const more = this.#callOptions(caller);
    const sent = this.#encode(name, args, more);
    if (sent.leftOut) return { ok: true, arguments: sent.copy as ArgumentsFor<Tools, Name> };
    return this.#checkNow(name, sent, more, caller);
  }

  /** `check`, for JSON text. A Buffer is read in place. */
  checkJson<Name extends string>(
    name: Name,
    json: Uint8Array | string,
    caller?: Caller,
  ): Verdict<ArgumentsFor<Tools, Name>> {
    return this.#checkNow(name, encodeText(json), this.#callOptions(caller), caller);
  }

  /** `check`, for lookups and refinements that are async. */
  async checkAsync<Name extends string>(
    name: Name,
    args?: unknown,
    caller?: Caller,
  ): Promise<Verdict<ArgumentsFor<Tools, Name>>> {
    const more = this.#callOptions(caller);
    const sent = encode(args ?? {}, this.#compiled);
    const started = this.#start(name, sent, more);
    const source = { caller: () => caller };
    const first = started?.lookups ? await lookUp(this.#host, started, source) : started;
    const verdict = verdictOf<ArgumentsFor<Tools, Name>>(first, sent);
    const conversion = this.#conversionOf(name, verdict, source);
    return conversion ? conversion.afterCheck(first?.call, more) : verdict;
  }

  /** Whether `check` would accept the call. */
  isValid(name: string, args?: unknown, caller?: Caller): boolean {
    const place = this.#places.get(name);
    if (place !== undefined && caller === undefined) {
      const { bytes, length, leftOut } = this.#encode(name, args, undefined);
      if (leftOut) return true;
      const answer = native.isValid(this.#compiled.id, place, bytes, length);
      if (this.#isFinal(answer)) return answer;
    }
    return this.check(name, args, caller).ok;
  }

  /** Whether `checkJson` would accept the call. With a Buffer and no caller, it is the fastest check. */
  isValidJson(name: string, json: Uint8Array | string, caller?: Caller): boolean {
    const place = this.#places.get(name);
    if (place !== undefined && caller === undefined) {
      const answer = isValidText(this.#compiled.id, place, json);
      if (this.#isFinal(answer)) return answer;
    }
    return this.checkJson(name, json, caller).ok;
  }

  /** `check`, with rates and idempotency. A store that may block is used off the event loop. */
  async admit<Name extends string>(
    name: Name,
    args?: unknown,
    caller?: Caller,
    { continuation }: AdmitOptions = {},
  ): Promise<Admission<ArgumentsFor<Tools, Name>>> {
    const [host, gate, source] = [this.#host, this.#openGate(), { caller: () => caller }];
    const more: CallOptions = {
      ...this.#callOptions(caller),
      continuation,
      mayAsk: host.approve !== undefined,
    };
    let sent = encode(args ?? {}, this.#compiled);
    let report: StepReport;
    for (;;) {
      more.fault = sent.fault;
      report = reportOf(await native.admit(gate.id, name, sent.bytes, sent.length, more));
      logAll(host.logger, report.events);
      if (report.lookups) report = await lookUp(host, report, source);
      if (!report.question) break;
      more.answer = await askFunction(host, report.question);
      sent = encode(sent.copy, this.#compiled);
    }
    if (report.call === undefined) return replyOf(report);

    const open = new OpenCall(report.call, this.#host);
    // An observed call goes on with whatever was sent, which need not be JSON.
    const unread = open.has(PermitFlag.isObserved) ? (args ?? {}) : undefined;
    const verdict = verdictOf<ArgumentsFor<Tools, Name>>(report, unread ? { ...sent, copy: unread } : sent);
    const conversion = this.#conversionOf(name, verdict, source);
    const [last, stillOpen] = conversion ? await conversion.afterAdmission(open) : [verdict, open];
    return last.ok ? this.#permit(name, last, stillOpen) : last;
  }

  /** @internal */
  [COUNTED](): Counted | undefined {
    return this.#gate;
  }

  #openGate(): Handle {
    if (this.#gate === undefined) {
      const gate = compile((owner) => native.openGate(owner, this.#compiled.id));
      addCounted((this.#gate = Object.assign(gate, { counted: gate.id })));
      void native.checkStore(gate.id)?.then((events) => logAll(this.#host.logger, events));
    }
    return this.#gate;
  }

  /** A no is not final if it may only mean that records were wanted. */
  #isFinal(answer: boolean | undefined): answer is boolean {
    return answer === true || (answer === false && this.#host.lookups.size === 0);
  }

  #callOptions(caller: Caller | undefined): CallOptions | undefined {
    if (caller === undefined && this.#clock === undefined) return undefined;
    return { caller: callerJson(caller), now: this.#clock && Number(this.#clock()) };
  }

  /** It leaves out long texts only if the call is then known to be accepted as sent. */
  #encode(name: string, args: unknown, more: CallOptions | undefined): Encoded {
    const compiled = this.#compiled;
    if (this.#defined?.modelOf(name)) return encode(args ?? {}, compiled);
    const sent = encodeAbridged(args ?? {}, compiled);
    if (
      !sent.leftOut ||
      native.acceptsAbridged(compiled.id, name, sent.bytes, sent.length, sent.leftOut, more)
    )
      return sent;
    return encode(args, compiled);
  }

  #start(name: string, { bytes, length, fault }: Encoded, more: CallOptions | undefined): StepReport | null {
    return native.check(this.#compiled.id, name, bytes, length, fault ? { ...more, fault } : more);
  }

  #checkNow<Args>(name: string, sent: Encoded, more?: CallOptions, caller?: Caller): Verdict<Args> {
    let report: StepReport | null = this.#start(name, sent, more);
    if (report?.lookups) {
      // A lookup might change the buffer that the text is in.
      if (sent.copy === undefined) sent = { ...sent, bytes: Buffer.from(sent.bytes) };
      report = lookUpNow(this.#host, report, { caller: () => caller });
    }
    const verdict = verdictOf<Args>(report, sent);
    if (this.#defined === undefined) return verdict;
    return (
      this.#conversionOf(name, verdict, { caller: () => caller })?.afterCheckNow(report?.call, more) ??
      verdict
    );
  }

  #conversionOf<Args>(
    name: string,
    verdict: Verdict<Args>,
    source: RecordSource,
  ): Conversion<Args> | undefined {
    const model = this.#defined?.modelOf(name);
    if (!verdict.ok || !model) return undefined;
    return new Conversion({
      guard: this.#compiled.id,
      host: this.#host,
      source,
      name,
      model,
      accepted: verdict,
    });
  }

  #permit<Args>(name: string, accepted: Accepted<Args>, open: OpenCall): Permit<Args> {
    return {
      ...accepted,
      finish: async (result) => {
        const objection = await this.#defined?.objectionTo(name, result);
        return (await open.returned(objection ?? result)) ?? objection ?? result;
      },
      fail: async (error) => (await open.threw(error, "hidden_crash")) ?? errorResultOf(error),
      cancel: async () => (await open.end(End.cancelled)) ?? errorResultOf("Cancelled."),
    };
  }
}

function verdictOf<Args>(report: StepReport | null, sent: Encoded): Verdict<Args> {
  if (report?.refusal !== undefined) return refusalOf(report);
  const [args, records] = [argumentsOf(report, sent) as Args, report?.records];
  return records ? { ok: true, arguments: args, records } : { ok: true, arguments: args };
}
