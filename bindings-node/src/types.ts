// The shapes of what goes into a guard and what comes out of it.

export type Arguments = Record<string, unknown>;

/** Who is calling. It comes from the host, never from the arguments; rules can read every claim. */
export interface Caller {
  readonly id?: string | number | null | undefined;
  readonly scopes?: readonly string[] | undefined;
  readonly tenant?: string | number | null | undefined;
  readonly session?: string | null | undefined;
  readonly [claim: string]: unknown;
}

/** Gives the record that a field's value names, or else null or undefined. It may be async. */
export type Lookup = (value: any, caller: Caller | undefined) => unknown;
export type Lookups = Readonly<Record<string, Lookup>>;
/** What each lookup of the tool found, by the lookup's name. */
export type Records = Readonly<Record<string, unknown>>;

export type Kind =
  | "conflict"
  | "denied"
  | "invalid"
  | "limit"
  | "malformed"
  | "not_found"
  | "rate_limited"
  | "unavailable"
  | "unknown_tool";

export interface Problem {
  /** A JSON Pointer; for a missing field, to where it belongs. */
  readonly path: string;
  readonly code: string;
  readonly message: string;
  /** How many items have this same fault. */
  readonly count: number;
  /** For a rule, its `name` or else its place in the policy. */
  readonly rule?: string;
}

/** The tool result that tells the model of a refusal or an error. */
export type ErrorResult = {
  content: { type: "text"; text: string }[];
  isError: true;
};

export interface Accepted<Args = Arguments> {
  readonly ok: true;
  /** What to give the handler: a copy of what was checked, with any repairs. */
  readonly arguments: Args;
  /** Present if the tool has lookups. */
  readonly records?: Records;
}

export interface Refused {
  readonly ok: false;
  readonly kind: Kind;
  /** The text for the model. */
  readonly message: string;
  readonly problems: readonly Problem[];
  readonly result: ErrorResult;
  /** For `rate_limited`, how long until the call fits. */
  readonly retryAfterMs?: number;
  /** For `unknown_tool` from `admit`, the JSON-RPC error to send in place of `result`. */
  readonly errorCode?: number;
}

export type Verdict<Args = Arguments> = Accepted<Args> | Refused;

/** The call was made before. Send `result`; the handler must not run again. */
export interface Replayed {
  readonly ok: false;
  readonly kind: "replayed";
  readonly result: Record<string, unknown>;
}

/** The right to run a handler once. End it with one of its methods, which give the result to send. */
export interface Permit<Args = Arguments> extends Accepted<Args> {
  /** Checks the result against the tool's `outputSchema`, stores it for retries and logs the call. */
  finish<Result extends object>(result: Result): Promise<Result | ErrorResult>;
  /** Passes on the text of a `ToolError`; logs and masks anything else. */
  fail(error: unknown): Promise<ErrorResult>;
  /** Records that nobody knows the report. */
  cancel(): Promise<ErrorResult>;
}

export type Admission<Args = Arguments> = Permit<Args> | Refused | Replayed;

/** A tool as `tools/list` shows it. */
export type Tool = {
  name: string;
  description?: string;
  inputSchema: { type: "object"; [keyword: string]: any };
  [member: string]: any;
};

/** One decision. It holds paths and codes, never a call's values. */
export interface Event {
  readonly kind: string;
  readonly tool?: string;
  readonly caller?: string;
  readonly tenant?: string;
  readonly reason?: string;
  /** Audit mode let the call through all the same. */
  readonly audited?: true;
  /** This is what `enforce` would have done; observe mode changed nothing. */
  readonly observed?: true;
  readonly problems?: readonly { readonly path: string; readonly code: string; readonly rule?: string }[];
  readonly missingScopes?: readonly string[];
  readonly budget?: string;
  readonly requestId?: string;
  /** From the `traceparent` in the request's `_meta`. */
  readonly traceId?: string;
  /** Names the call's idempotency record, for `argwall records`. */
  readonly record?: string;
  /** What the model was given in place of an exception. */
  readonly reference?: string;
  /** The exception or fault, whole. */
  readonly detail?: string;
  readonly durationUs?: number;
}

/** How many calls to one tool have come to one end. */
export interface Counter {
  /** Absent for all the names that are no tool's. */
  readonly tool?: string;
  readonly kind: string;
  /** These are refusals that audit mode let through, or that observe mode only logged. */
  readonly audited: boolean;
  readonly observed: boolean;
  readonly count: number;
}

/** A logger in the style of pino. Successful calls are logged only if it has `debug`, enabled. */
export interface Logger {
  debug?(event: Event, message: string): void;
  info(event: Event, message: string): void;
  warn(event: Event, message: string): void;
  error(event: Event, message: string): void;
  isLevelEnabled?(level: string): boolean;
}

/** A call that waits for a person's approval. */
export interface ApprovalRequest {
  readonly caller: Caller | null;
  readonly tool: string;
  /** As they were checked, with secrets hidden. */
  readonly arguments: Arguments;
  /** The tool and its arguments as plain text, to show the person. */
  readonly message: string;
}

export type ErrorClass = abstract new (...args: any[]) => Error;

/** What `Guard` and `protect` have in common. */
export interface Options {
  /** The path of an `argwall.toml` or JSON file, or the same structure as data. */
  policy?: string | URL | object | undefined;
  /** A function for each lookup that the policy names. */
  lookups?: Lookups | undefined;
  /** Where events go; by default to stderr, as lines of JSON. */
  logger?: Logger | undefined;
  /** Asks a person about a call that needs approval, in place of the client. Only `true` approves. */
  approve?: ((request: ApprovalRequest) => boolean | Promise<boolean>) | undefined;
  /** Classes of exceptions whose message is meant for the model, as that of a `ToolError` is. */
  shownErrors?: readonly ErrorClass[] | undefined;
}
