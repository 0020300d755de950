// Takes one `tools/call` through the gate's first look.
//
// This runs for every call, mostly before V8 has optimised it, so it makes few objects and no promise
// that it can do without.

import { decodeChanged } from "../decode.js";
import { type Encoded, encode, encodeAbridged, HIGHEST_LIMITS } from "../encode.js";
import { hasModel, type Models } from "../models/describe.js";
import {
  type ApprovalAnswer,
  BytesForm,
  type Eventual,
  native,
  type StepReport,
  type Snapshot,
} from "../native.js";
import type { Sender } from "./caller.js";
import { type Context, optionsOf, type Request } from "./messages.js";
import { lineOf } from "./stdio.js";
import type { ToolReader } from "./tool-reader.js";

export class IncomingCall {
  readonly request: Request;
  readonly context: Context;
  readonly name: string;
  readonly list: ToolReader;
  /** Whether there may be a person to ask, and what one has said. */
  mayAsk = false;
  answer: ApprovalAnswer | undefined;
  isContinuation = false;
  /** The arguments as they were written out; unset if the transport's own bytes were checked. */
  #encoded: Encoded | undefined;

  constructor(request: Request, context: Context, list: ToolReader) {
    const name = request.params?.name;
    this.request = request;
    this.context = context;
    this.name = typeof name === "string" ? name : "";
    this.list = list;
  }

  /** Gives null if the list must be read first. `snapshot` is what that reading gave. */
  admit(sender: Sender, models: Models | undefined, snapshot: Snapshot | undefined): Eventual | null {
    const { request, list, name } = this;
    const { tools } = list;
    if (!list.hasBeenRead) return null;
    let options = optionsOf(request, this.context);
    if (this.answer || this.isContinuation)
      options = { ...options, answer: this.answer, continuation: this.isContinuation };
    const entry = models && list.entryFor(name, models);
    const isUnregistered = models === undefined && list.hasOnlyRegistered;
    if (entry !== undefined || isUnregistered) options = { ...options, entry, isUnregistered };

    const args = request.params?.arguments;
    const line = lineOf(args);
    if (line !== undefined) {
      const form = models !== undefined && hasModel(models) ? BytesForm.messageForModel : BytesForm.message;
      const step = native.admitRequest(
        tools,
        name,
        request.id,
        line.bytes,
        line.length,
        form,
        this.mayAsk,
        sender.handle,
        options,
        snapshot,
      );
      if (step !== false) return step;
    }
    for (let sent = encodeAbridged(args ?? {}, HIGHEST_LIMITS); ; sent = encode(args, HIGHEST_LIMITS)) {
      const { bytes, length, fault, leftOut } = (this.#encoded = sent);
      const all = fault || leftOut ? { ...options, fault, leftOut } : options;
      const step = native.admitRequest(
        tools,
        name,
        request.id,
        bytes,
        length,
        BytesForm.arguments,
        this.mayAsk,
        sender.handle,
        all,
        snapshot,
      );
      if (step !== false) return step;
    }
  }

  /** The arguments that the gate has admitted. */
  argumentsOf({ changed }: StepReport): unknown {
    const encoded = this.#encoded;
    if (changed === undefined) return encoded ? encoded.copy : this.request.params!.arguments;
    return encoded ? decodeChanged(changed, encoded) : JSON.parse(changed);
  }
}
