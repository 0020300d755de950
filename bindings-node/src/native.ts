// Declares what the addon exports. Every text that crosses is JSON.

import { loadAddon } from "./addon.js";
import { CompileError } from "./errors.js";
import type { Counter, Records } from "./types.js";

export type Path = (string | number)[];

/** A value that JSON cannot hold. `cause` is `cycle`, `surrogate`, or the value's name or type. */
export interface Unwritable {
  path: Path;
  cause: string;
}

/** The top-level texts that were left out of some arguments, with their lengths. */
export type LeftOut = [field: string, units: number][];

export interface Limits {
  readonly bytes: number;
  readonly depth: number;
}

/** A compiled object, which lives as long as this handle does. */
export interface Handle extends Limits {
  readonly id: number;
  readonly places: [name: string, place: number][];
}

/** An object of the server layer, which only the addon can read. */
export interface External<Name extends string> {
  readonly external: Name;
}

export type Catalog = External<"Catalog">;
export type Store = External<"Store">;
export type Snapshot = External<"Snapshot">;
export type PolicyWatch = External<"PolicyWatch">;
type Pager = External<"Pager">;
/** With none, the local caller. */
export type CallerHandle = External<"ResolvedCaller"> | undefined;

// The native file of the same subject describes the members of each of these.

export interface Question {
  handle: External<"Question">;
  json: string;
  elicitation: string;
  inputRequired: string;
  waitMs: number;
}

export interface ApprovalAnswer {
  token: string;
  isGiven: boolean;
}

export interface ApprovalReach {
  hasFunction: boolean;
  capabilities: string | undefined;
  arePerRequest: boolean;
}

export interface EarlierRound {
  mayAsk: boolean;
  answer?: ApprovalAnswer;
  isContinuation: boolean;
  forwarded?: { state?: string; keepsResponses: boolean };
}

export interface CallOptions {
  mayAsk?: boolean | undefined;
  answer?: ApprovalAnswer | undefined;
  caller?: string | undefined;
  now?: number | undefined;
  continuation?: boolean | undefined;
  fault?: Unwritable | undefined;
}

export interface Thrown {
  errorClass: string;
  number: number;
  text: string;
  trace: string;
}

export interface RequestOptions {
  mayAsk?: boolean | undefined;
  answer?: ApprovalAnswer | undefined;
  continuation?: boolean | undefined;
  traceparent?: string | undefined;
  task?: string | undefined;
  meta?: string | undefined;
  fault?: Unwritable | undefined;
  leftOut?: LeftOut | undefined;
  entry?: string | undefined;
  isUnregistered?: boolean | undefined;
}

export interface AccessToken {
  text: string;
  clientId: string | undefined;
  scopes: string | undefined;
  claims: string | undefined;
}

export interface Credentials {
  isRemote: boolean;
  given: string | undefined;
  token: AccessToken | undefined;
  session: string | undefined;
}

export interface Issue {
  path: Path;
  message: string;
}

export interface LookupRequest {
  name: string;
  key: string;
  isItem: boolean;
  tool?: ToolRequest;
}

/** The call that answers a lookup. */
export interface ToolRequest {
  name: string;
  arguments: string;
  recordUse: number;
}

/** What one step of a call came to. */
export interface StepReport {
  call?: number;
  lookups?: LookupRequest[];
  records?: Records;
  changed?: string;
  question?: Question;
  refusal?: string;
  result?: string;
  errorCode?: number;
  errorMessage?: string;
  retryAfterMs?: number;
  events?: string[];
}

/** A report, or the promise of one. A permit of which there is no more to say is its number alone. */
export type Eventual = number | StepReport | Promise<StepReport>;

/** The bits of a call's number that say what its permit asks for. */
export const PermitFlag = {
  needsResult: 1,
  storesResult: 2,
  readsArguments: 4,
  isObserved: 8,
  runsOnce: 16,
} as const;

/** How a handler ended, unless it threw. `native/finish.rs` says what text goes with each. */
export const End = {
  result: 0,
  unread: 1,
  unreadError: 2,
  rejected: 3,
  cancelled: 4,
  withoutContent: 5,
} as const;
export type End = (typeof End)[keyof typeof End];

/** What the bytes of a request are. `native/server.rs` describes each. */
export const BytesForm = { arguments: 0, message: 1, messageForModel: 2 } as const;
export type BytesForm = (typeof BytesForm)[keyof typeof BytesForm];

/** Why `writeString` did not. */
export const WriteFailure = { loneSurrogate: -1, noRoom: -2 } as const;

export interface SetupOptions {
  policyFile: string | undefined;
  policyJson: string | undefined;
  tables: string | undefined;
  lookups: string[];
  logsEveryCall: boolean;
  describesModels: boolean;
}

interface SchemaSource {
  schema: string;
  dialect: string | undefined;
  formats: boolean;
  resources: [uri: string, document: string][];
}

export interface PolicyStatus {
  hasChanged: boolean;
  mayChangeLists: boolean;
  pollMs?: number;
  events?: string[];
}

interface Addon {
  compileGuard(owner: object, options: SetupOptions, tools: Uint8Array): Handle;
  compileSchema(owner: object, source: SchemaSource): Handle;
  openGate(owner: object, guard: number): Handle;
  release(id: number): void;

  isValid(id: number, tool: number, json: Uint8Array, length?: number): boolean | undefined;
  undecided(schema: number, json: Uint8Array, fault?: Unwritable): ["malformed" | "limit", string];
  check(
    guard: number,
    name: string,
    json: Uint8Array,
    length: number,
    options?: CallOptions,
  ): StepReport | null;
  admit(gate: number, name: string, json: Uint8Array, length: number, options?: CallOptions): Eventual;
  acceptsAbridged(
    guard: number,
    name: string,
    json: Uint8Array,
    length: number,
    leftOut: LeftOut,
    options?: CallOptions,
  ): boolean;
  checkAgain(call: number, name: string, json: string, options?: CallOptions): StepReport;
  refuseIssues(guard: number, tool: string, json: string, issues: Issue[]): StepReport;
  list(guard: number, caller: string | undefined): string;

  answer(call: number, records: (string | null)[]): Eventual;
  abandon(call: number, why: string): Eventual;
  checkConverted(call: number, json: string, exact: string | undefined, isAnswered: boolean): Eventual;
  wouldReplace(call: number, result: string): boolean;
  withoutSecrets(call: number, json: string, text: string): string;
  reportIssues(call: number, json: string, issues: Issue[]): string;
  mask(call: number, args: string, detail: string): StepReport;
  followUp(call: number): number | null;
  finish(
    call: number,
    end: End,
    text?: string | Uint8Array,
    length?: number,
  ): StepReport | Promise<StepReport> | undefined;
  fail(call: number, thrown: Thrown, args: string): StepReport | Promise<StepReport> | null;
  isMeantForModel(thrown: Thrown): boolean;

  openCatalog(options: SetupOptions, store: Store | undefined): Catalog;
  storeOf(catalog: Catalog): Store;
  isIdle(store: Store): boolean;
  watchPolicy(catalog: Catalog): PolicyWatch;
  pollPolicy(catalog: Catalog, watch: PolicyWatch): PolicyStatus;
  serverTools(owner: object, catalog: Catalog): number;
  invalidate(tools: number): void;
  currentSnapshot(tools: number, caller: CallerHandle): Snapshot | null;
  startReading(tools: number, expiresSoon: boolean): Pager;
  feedPage(pager: Pager, page: string): string | null;
  failReading(pager: Pager, cause: string): void;
  learn(
    tools: number,
    pager: Pager,
    caller: CallerHandle,
    registered: string[],
  ): Promise<[snapshot: Snapshot, events: string[] | null]>;
  listPage(snapshot: Snapshot, page: string, caller: CallerHandle): StepReport;
  maskException(snapshot: Snapshot, detail: string): StepReport;
  admitRequest(
    tools: number,
    name: string,
    id: number | string | undefined,
    json: Uint8Array,
    length: number,
    form: BytesForm,
    caller?: CallerHandle,
    options?: RequestOptions,
    snapshot?: Snapshot,
  ): Eventual | boolean | null;
  channelOf(reach: ApprovalReach): "none" | "function" | "request" | "inputRequired";
  readRound(reach: ApprovalReach, state: string | undefined, responses: string | undefined): EarlierRound;
  answerQuestion(question: Question["handle"], said: boolean | string): ApprovalAnswer;
  leaveUnanswered(question: Question["handle"], cause: string | undefined): [ApprovalAnswer, fault: string];
  approvedState(call: number, state: string | undefined): Eventual;
  toolLookupMs(): number;
  failedLookupEvent(detail: string): string;
  recordOfResult(result: string, recordUse: number): string | null;
  serveTask(catalog: Catalog, method: string, params: string, caller: CallerHandle): StepReport | null;
  taskMethods(): string[];
  checkTaskAnswer(
    catalog: Catalog,
    method: string,
    params: string,
    answer: string,
    isError: boolean,
    caller: CallerHandle,
  ): StepReport;
  checkTaskState(catalog: Catalog, state: string, caller: CallerHandle): StepReport;
  answerInPlace(result: string, task: string | undefined, meta: string | undefined): StepReport;

  checkStore(source: Catalog | number): Promise<string[] | null> | null;
  metrics(sources: (Catalog | number)[]): string;
  counters(sources: (Catalog | number)[]): Counter[];

  resolveCaller(credentials: Credentials | undefined): NonNullable<CallerHandle>;
  claimsOf(caller: NonNullable<CallerHandle>): string;
  audienceOf(caller: CallerHandle): string;

  writeFraction(number: number, bytes: Uint8Array, at: number): number | undefined;
  writeString(text: string, length: number, bytes: Uint8Array, at: number): number | undefined;
  describeUnwritable(fault: Unwritable): string;
  setupMistake(name: string, subject?: string): string;
  errorResult(text: string): string;
  refuseResult(tool: string): string;
  isPublicAddress(address: string): boolean;
}

export const native = loadAddon() as Addon;

const owners = new FinalizationRegistry<number>((id) => native.release(id));

/** Runs a function of the addon's that may find a mistake in the set-up. */
export function settingUp<Made>(make: () => Made): Made {
  try {
    return make();
  } catch (error) {
    const { code, message } = error as { code?: unknown; message: string };
    throw code === "ARGWALL_COMPILE" ? new CompileError(message) : error;
  }
}

/** Runs one of the addon's compiling functions, and ties what it makes to the returned handle. */
export function compile<Made extends { readonly id: number }>(make: (owner: object) => Made): Made {
  // A registry's target lives until a full collection. The owner should go sooner, so it has a stand-in.
  const owner = { standIn: {} };
  const handle = Object.assign(
    owner,
    settingUp(() => make(owner)),
  );
  owners.register(owner.standIn, handle.id);
  return handle;
}
