// Reads the options that `Guard` and `protect` share.

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { encodeSetup } from "./encode.js";
import { CompileError } from "./errors.js";
import { logsEveryCall, STDERR } from "./log.js";
import { native, type SetupOptions } from "./native.js";
import type { ErrorClass, Logger, Lookup, Options } from "./types.js";

/** The host's part in a call. */
export interface Host {
  readonly lookups: ReadonlyMap<string, Lookup>;
  readonly logger: Logger;
  readonly approve: Options["approve"];
  readonly shownErrors: readonly ErrorClass[];
}

const COMMON = ["policy", "lookups", "logger", "shownErrors", "approve"];

/** Refuses a misspelt option, which would otherwise leave a policy silently unapplied. */
export function requireKeys(what: string, given: unknown, known: readonly string[]): void {
  const expected = `expected an object with any of \`${known.join("`, `")}\``;
  if (typeof given !== "object" || given === null || given instanceof URL) {
    throw new CompileError(`${what}: ${expected}`);
  }
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new CompileError(`${what}: unknown key ${JSON.stringify(unknown)}; ${expected}`);
  }
}

export function readHost(options: Options, furtherKeys: readonly string[]): Host {
  requireKeys("the options", options, [...COMMON, ...furtherKeys]);
  const lookups = new Map(Object.entries(options.lookups ?? {}));
  for (const [name, lookup] of lookups) {
    if (typeof lookup !== "function")
      throw new CompileError(native.setupMistake("lookup_not_a_function", name));
  }
  const { logger, approve, shownErrors = [] } = options;
  if (approve !== undefined && typeof approve !== "function")
    throw new CompileError(native.setupMistake("not_a_function", "approve"));
  if (!Array.isArray(shownErrors) || shownErrors.some((given) => typeof given?.prototype !== "object")) {
    throw new CompileError(native.setupMistake("not_error_classes", "shownErrors"));
  }
  return { lookups, logger: logger ?? STDERR, approve, shownErrors };
}

export function readSetup(
  { policy }: Options,
  host: Host,
  tables: string | undefined,
  describesModels: boolean,
): SetupOptions {
  const file = policy instanceof URL ? fileURLToPath(policy) : policy;
  const isData = typeof file !== "string" && file !== undefined && file !== null;
  return {
    policyFile: typeof file === "string" ? resolve(file) : undefined,
    policyJson: isData ? encodeSetup("the policy", file) : undefined,
    tables,
    lookups: [...host.lookups.keys()].toSorted(),
    logsEveryCall: logsEveryCall(host.logger),
    describesModels,
  };
}
