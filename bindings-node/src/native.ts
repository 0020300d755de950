// Loads the addon, and declares what it exports. Every text that crosses is JSON.

import { join } from "node:path";
import { CompileError } from "./errors.js";

export type Path = (string | number)[];

/** A value that JSON cannot hold. `cause` is `cycle`, `surrogate`, or the value's name or type. */
export interface Unwritable {
  path: Path;
  cause: string;
}

export interface Limits {
  readonly bytes: number;
  readonly depth: number;
}

/** A compiled object, which lives as long as this handle does. */
export interface Handle extends Limits {
  readonly id: number;
  readonly names: string[];
  readonly events?: string[];
}

export interface Circumstances {
  caller?: string | undefined;
  now?: number | undefined;
  continuation?: boolean | undefined;
  fault?: Unwritable | undefined;
}

/** What one step of a call came to. `native/outcome.rs` describes each member. */
export interface Outcome {
  call?: number;
  lookups?: [name: string, value: string | null][];
  changed?: string;
  needsResult?: boolean;
  refusal?: string;
  result?: string;
  errorCode?: number;
  retryAfterMs?: number;
  events?: string[];
}

/** How a handler ended. `native/call.rs` says what text and number go with each. */
export const End = {
  result: 0,
  unread: 1,
  toolError: 2,
  rejected: 3,
  serverError: 4,
  exception: 5,
  cancelled: 6,
} as const;
export type End = (typeof End)[keyof typeof End];

/** Why `writeString` did not. */
export const WriteFailure = { loneSurrogate: -1, noRoom: -2 } as const;

export interface SetupOptions {
  policyFile: string | undefined;
  policyJson: string | undefined;
  tables: string | undefined;
  lookups: string[];
  logsEveryCall: boolean;
  isServer: boolean;
}

interface SchemaSource {
  schema: string;
  dialect: string | undefined;
  formats: boolean;
  resources: [uri: string, document: string][];
}

type Eventual = Outcome | Promise<Outcome>;

interface Addon {
  setUp(owner: object, options: SetupOptions): Handle;
  compileGuard(owner: object, setup: number, tools: Uint8Array): Handle;
  compileSchema(owner: object, source: SchemaSource): Handle;
  openGate(owner: object, setup: number, guard: number): Handle;
  learn(owner: object, setup: number, pages: string[] | undefined): Handle;
  release(id: number): void;
  list(guard: number, caller: string | undefined): string;
  listPage(gate: number, page: string, caller: string | undefined): string | null;
  isValid(id: number, tool: number, json: Uint8Array, length?: number): boolean | undefined;
  writeString(text: string, length: number, bytes: Uint8Array, at: number): number | undefined;
  undecided(schema: number, json: Uint8Array, fault?: Unwritable): ["malformed" | "limit", string];
  check(guard: number, name: string, json: Uint8Array, length: number, more?: Circumstances): Outcome | null;
  admit(
    gate: number,
    name: string,
    json: Uint8Array,
    length: number,
    local: boolean,
    more?: Circumstances,
  ): number | Eventual;
  resume(call: number, records: (string | null)[]): Eventual;
  abandon(call: number, why: string): Outcome;
  wouldReplace(call: number, result: string): boolean;
  finish(call: number, end: End, text: string | undefined, number: number): Eventual | null;
  refuseIssues(tool: string, issues: { path: Path; message: string }[], isResult: boolean): Outcome;
  describeUnwritable(fault: Unwritable): string;
  mask(): [reference: string, message: string];
  isPublicAddress(address: string): boolean;
}

function load(): Addon {
  const platform = `${process.platform}-${process.arch}`;
  const file = join(__dirname, `argwall.${platform}.node`);
  try {
    return require(file) as Addon;
  } catch (cause) {
    throw new Error(
      `argwall cannot load its binary for ${platform}, ${file}. Install a package built for this ` +
        "platform: with Rust installed, run `npm install && npm pack` in a checkout of argwall, " +
        "and `npm install` the tarball. An install from git builds the binary only if scripts " +
        "are allowed, so not with --ignore-scripts.",
      { cause },
    );
  }
}

export const native = load();

const owners = new FinalizationRegistry<number>((id) => native.release(id));

/** Runs one of the addon's compiling functions, and ties what it makes to the returned handle. */
export function compile(make: (owner: object) => Handle): Handle {
  // A registry's target lives until a full collection. The owner should go sooner, so it has a stand-in.
  const owner = { standIn: {} };
  try {
    const handle = Object.assign(owner, make(owner));
    owners.register(owner.standIn, handle.id);
    return handle;
  } catch (error) {
    const { code, message } = error as { code?: unknown; message: string };
    throw code === "ARGWALL_COMPILE" ? new CompileError(message) : error;
  }
}
