// What argwall asks of a server that keeps a registry of tools and runs their models itself.

import type { Models } from "../models/describe.js";
import type { Context } from "./messages.js";
import type { ServerCall } from "./tool-call.js";

/** Why an SDK answered with an error that the tool's handler did not give it. */
export type SdkError =
  /** It refused the call, in words meant for the client. */
  | { readonly cause: "input" }
  /** It refused the handler's result. */
  | { readonly cause: "output" }
  /** It passed on the text of an exception. `isBeforeHandler` says that no handler can have run. */
  | { readonly cause: "exception"; readonly error: unknown; readonly isBeforeHandler: boolean };

/** A call that a registry follows, from its admission until it is answered. */
export interface FollowedCall {
  /** Reads the text of the call's error; `undefined` if the SDK did not make it. */
  readError(text: string): SdkError | undefined;
  stop(): void;
}

export interface Registry {
  /** All the names, also of tools that are disabled. */
  names(): string[];
  /** A text that two servers of one factory share if they offer tools of the same names. */
  key(): string;
  /** The models of a tool that is enabled. */
  modelsOf(name: string): Models | undefined;
  /** Sees to it that the tool's handler runs through `call.run`. */
  follow(call: ServerCall, context: Context, hasMiddleware: boolean): FollowedCall;
}
