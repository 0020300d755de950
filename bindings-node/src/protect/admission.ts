// Takes one `tools/call` through the gate's first look.
//
// This runs for every call, mostly before V8 has optimised it, so it makes few objects and no promise
// that it can do without.

import { decodeChanged } from "../decode.js";
import { type Encoded, encode, encodeAbridged, HIGHEST_LIMITS, stringify } from "../encode.js";
import { hasModel, type Models } from "../models/describe.js";
import {
  type ApprovalAnswer,
  BytesForm,
  type EarlierRound,
  type Eventual,
  native,
  type RequestOptions,
  type StepReport,
  type Snapshot,
} from "../native.js";
import type { Host } from "../setup.js";
import { answerOf } from "../step-report.js";
import type { ErrorResult } from "../types.js";
import type { Sender } from "./caller.js";
import { reachOf, takeRound } from "./elicitation.js";
import { type Context, optionsOf, type Request } from "./messages.js";
import type { Sdk } from "./sdk.js";
import { type MessageLine, takeLine } from "./stdio.js";
import type { ToolReader } from "./tool-reader.js";

export class IncomingCall {
  readonly request: Request;
  readonly context: Context;
  readonly name: string;
  readonly list: ToolReader;
  /** What a person has said. */
  answer: ApprovalAnswer | undefined;
  readonly #line: MessageLine | undefined;
  readonly #sdk: Sdk;
  readonly #host: Host;
  /** Read only for a call that may need approval, or that goes on with an earlier one. */
  #round: EarlierRound | undefined;
  /** The arguments as they were written out; unset if the transport's own bytes were checked. */
  #encoded: Encoded | undefined;

  constructor(sdk: Sdk, host: Host, request: Request, context: Context, list: ToolReader) {
    const name = request.params?.name;
    this.#sdk = sdk;
    this.#host = host;
    this.request = request;
    this.context = context;
    this.name = typeof name === "string" ? name : "";
    this.list = list;
    this.#line = takeLine(request.params?.arguments);
  }

  readRound(): void {
    this.#round = takeRound(reachOf(this.#sdk, this.#host, this.context), this.context);
    this.answer = this.#round.answer;
  }

  /** Gives null if the list must be read first. `snapshot` is what that reading gave. */
  admit(sender: Sender, models: Models | undefined, snapshot: Snapshot | undefined): Eventual | null {
    const step = this.#tryToAdmit(sender, models, snapshot);
    if (step !== true) return step;
    this.readRound();
    return this.admit(sender, models, snapshot);
  }

  /** Gives true if the round must be read first. */
  #tryToAdmit(
    sender: Sender,
    models: Models | undefined,
    snapshot: Snapshot | undefined,
  ): Eventual | true | null {
    const { request, list, name } = this;
    if (!list.hasBeenRead) return null;
    let options = optionsOf(request, this.context);
    const round = this.#round;
    if (round)
      options = { ...options, mayAsk: round.mayAsk, answer: this.answer, continuation: round.isContinuation };
    const entry = models && list.entryFor(name, models);
    const isUnregistered = models === undefined && list.hasOnlyRegistered;
    if (entry !== undefined || isUnregistered) options = { ...options, entry, isUnregistered };

    const args = request.params?.arguments;
    const line = this.#line;
    if (line !== undefined) {
      const form = models !== undefined && hasModel(models) ? BytesForm.messageForModel : BytesForm.message;
      const step = this.#send(line, form, sender, options, snapshot);
      if (step !== false) return step;
    }
    for (let sent = encodeAbridged(args ?? {}, HIGHEST_LIMITS); ; sent = encode(args, HIGHEST_LIMITS)) {
      const { fault, leftOut } = (this.#encoded = sent);
      const all = fault || leftOut ? { ...options, fault, leftOut } : options;
      const step = this.#send(sent, BytesForm.arguments, sender, all, snapshot);
      if (step !== false) return step;
    }
  }

  #send(
    { bytes, length }: MessageLine | Encoded,
    form: BytesForm,
    { handle }: Sender,
    options: RequestOptions | undefined,
    snapshot: Snapshot | undefined,
  ): Eventual | boolean | null {
    const { request, list, name } = this;
    // The addon tells a plain call of the local caller's by its fewer arguments.
    return (handle ?? options ?? snapshot) === undefined
      ? native.admitRequest(list.tools.id, name, request.id, bytes, length, form)
      : native.admitRequest(list.tools.id, name, request.id, bytes, length, form, handle, options, snapshot);
  }

  /** Gives or throws `replacement`, which stands for the handler's result, as the client can read it. */
  answerInPlace(replacement: ErrorResult): unknown {
    const { task, meta } = optionsOf(this.request, this.context) ?? {};
    return answerOf(native.answerInPlace(stringify(replacement), task, meta));
  }

  /** The arguments that the gate has admitted. */
  argumentsOf({ changed }: StepReport): unknown {
    const encoded = this.#encoded;
    if (changed === undefined) return encoded ? encoded.copy : this.request.params!.arguments;
    return encoded ? decodeChanged(changed, encoded) : JSON.parse(changed);
  }
}
