// What is known of an admitted call. It travels to the handler on the SDK's context.

import type { Caller, Records } from "../types.js";

export interface CheckedCall {
  /** The caller as the token or the `caller` option gave it; `undefined` if neither did. */
  readonly caller: Caller | undefined;
  /** The records that the policy's lookups found and its rules saw, by the lookup's name. */
  readonly records: Records;
}

/** The text of an error result that an `McpServer` made, and the one that it made next. */
export interface ErrorText {
  readonly text: unknown;
  next: ErrorText | undefined;
}

export interface Passage extends CheckedCall {
  /** `validating` while it is certain that the handler has not run. */
  stage: "unseen" | "validating" | "started";
  /** What the handler of an `McpServer` returned or threw, before the SDK made anything of it. */
  result: unknown;
  thrown: { error: unknown } | undefined;
  /** The last error text that the SDK had made when the handler returned. */
  errorBefore: ErrorText | undefined;
  isOver: boolean;
}

/** A symbol, which survives the copies that the SDK and middleware make of a context. */
export const PASSAGE = Symbol("argwall");

export function passageOf(context: object): Passage | undefined {
  return (context as { [PASSAGE]?: Passage } | undefined)?.[PASSAGE];
}

/** In a handler of a protected server, given its `extra` or `ctx`: who calls, and what was looked up. */
export function checkedCall(context: object): CheckedCall {
  const passage = passageOf(context);
  if (!passage) throw new TypeError("checkedCall takes the context of a call to a protected server");
  return { caller: passage.caller, records: passage.records };
}
