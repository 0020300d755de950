// What outlives a request: the policy, the store, and the tools as compiled.

import { logAll } from "../log.js";
import { compile, type Handle, native, type SetupOptions } from "../native.js";
import type { Logger } from "../types.js";

/** How many different lists of tools stay compiled. */
const KEPT_LISTS = 64;

/** A gate for one list of tools. */
export interface Gate {
  readonly handle: Handle;
  readonly names: ReadonlySet<string>;
}

export class State {
  readonly #setup: Handle;
  /** By the JSON of their tools, the least recently used first. */
  readonly #gates = new Map<string | undefined, Gate>();

  constructor(setup: SetupOptions) {
    this.#setup = compile((owner) => native.setUp(owner, setup));
  }

  /** The gate for these pages of tools. With none, it refuses every call. */
  gate(pages: string[] | undefined, logger: Logger): Gate {
    const key = pages?.join();
    let gate = this.#gates.get(key);
    if (gate === undefined) {
      const handle = compile((owner) => native.learn(owner, this.#setup.id, pages));
      logAll(logger, handle.events);
      gate = { handle, names: new Set(handle.names) };
    }
    this.#gates.delete(key);
    this.#gates.set(key, gate);
    if (this.#gates.size > KEPT_LISTS) this.#gates.delete(this.#gates.keys().next().value);
    return gate;
  }
}

const shared = new Map<string, State>();

/**
 * Gives a server its state. An HTTP server is built anew for each request or session, so those with
 * the same name and policy share one for the life of the process. A local server has its own.
 */
export function stateFor(
  setup: SetupOptions,
  serverName: string | undefined,
  sharedAs: string | undefined,
): (isRemote: boolean) => State {
  const { policyFile, policyJson, tables, lookups } = setup;
  const key = JSON.stringify([sharedAs, sharedAs ?? serverName, policyFile, policyJson, tables, lookups]);
  // Made now, so that `protect` itself throws for a mistake in the policy.
  let own = shared.has(key) ? undefined : new State(setup);
  return (isRemote) => {
    if (!isRemote && sharedAs === undefined) return (own ??= new State(setup));
    const state = shared.get(key) ?? own!;
    shared.set(key, state);
    return state;
  };
}
