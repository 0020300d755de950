// The errors that argwall throws, and the one that handlers do.

/** A mistake in the tools, the policy or a schema. Its message shows the place. */
export class CompileError extends Error {
  override name = "CompileError";
}

/** A `Schema` can say neither yes nor no: the value is not JSON, or is over a limit. */
export class UndecidedError extends Error {
  override name = "UndecidedError";

  constructor(
    readonly kind: "malformed" | "limit",
    message: string,
  ) {
    super(message);
  }
}

export interface ToolErrorOptions {
  /** The call had no effect, so a retry under the same idempotency key may run. */
  nothingHappened?: boolean;
  /** An upstream service timed out, which is logged as a warning. */
  timedOut?: boolean;
  cause?: unknown;
}

/** An error whose message is meant for the model. Other exceptions are logged and masked. */
export class ToolError extends Error {
  override name = "ToolError";
  readonly nothingHappened: boolean;
  readonly timedOut: boolean;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.nothingHappened = options.nothingHappened ?? false;
    this.timedOut = options.timedOut ?? false;
  }
}
