// What outlives a request: a policy, its store, and the lists of tools that have been read under it.

import { logAll } from "../log.js";
import { addCounted, type Counted } from "../metrics.js";
import {
  type Catalog,
  native,
  type PolicyWatch,
  type SetupOptions,
  settingUp,
  type Store,
} from "../native.js";
import type { Logger } from "../types.js";
import { RecentMap } from "./recent-map.js";
import { ToolReader } from "./tool-reader.js";

/** How many lists of one policy, and how many policies, stay compiled while no server uses them. */
const RECENT_LISTS = 256;
const RECENT_POLICIES = 64;

/** A server whose clients must hear of a changed policy. */
export interface PolicyListener {
  policyChanged(): void;
}

export class ServedPolicy implements Counted {
  readonly catalog: Catalog;
  readonly #logger: Logger;
  readonly #lists = new RecentMap<string, ToolReader>(RECENT_LISTS);
  readonly #listeners = new Set<WeakRef<PolicyListener>>();
  readonly #watch: PolicyWatch;
  readonly hasFile: boolean;
  /** Whether clients must be ready to hear that their list has changed. */
  mayChangeLists = false;

  constructor(catalog: Catalog, logger: Logger) {
    this.catalog = catalog;
    this.#logger = logger;
    addCounted(this);
    void native.checkStore(this.catalog)?.then((events) => logAll(logger, events));
    this.#watch = native.watchPolicy(catalog);
    const pollMs = this.#poll();
    this.hasFile = pollMs !== undefined;
    if (pollMs !== undefined) ServedPolicy.#keepPolling(new WeakRef(this), pollMs);
  }

  get counted(): Catalog {
    return this.catalog;
  }

  /** The timer keeps neither the state nor the process alive. */
  static #keepPolling(state: WeakRef<ServedPolicy>, pollMs: number): void {
    const timer = setInterval(() => {
      const alive = state.deref();
      if (alive) alive.#poll();
      else clearInterval(timer);
    }, pollMs).unref();
  }

  #poll(): number | undefined {
    const { hasChanged, mayChangeLists, pollMs, events } = native.pollPolicy(this.catalog, this.#watch);
    logAll(this.#logger, events);
    this.mayChangeLists = mayChangeLists;
    for (const listener of this.#listeners) {
      const alive = listener.deref();
      if (!alive) this.#listeners.delete(listener);
      else if (hasChanged) alive.policyChanged();
    }
    return pollMs;
  }

  listen(listener: PolicyListener): void {
    if (this.hasFile) this.#listeners.add(new WeakRef(listener));
  }

  /** The list that the servers of a factory share if they have the same `key`. */
  sharedList(key: string): ToolReader {
    const known = this.#lists.get(key);
    return known?.isShareable ? known : this.#lists.set(key, new ToolReader(this.catalog, true));
  }
}

/** The state under one key, and what must stay of it for as long as its store holds rates or records. */
interface SharedPolicy {
  readonly state: WeakRef<ServedPolicy>;
  /** A file may come to name another store, so its whole catalog stays. */
  readonly remains: { readonly store: Store } | { readonly catalog: Catalog };
}

const shared = new Map<string, SharedPolicy>();
const recent = new RecentMap<string, ServedPolicy>(RECENT_POLICIES);
let nextSweep = 2 * RECENT_POLICIES;

function share(key: string, state: ServedPolicy): ServedPolicy {
  if (shared.size >= nextSweep) {
    for (const [old, { state, remains }] of shared) {
      if (state.deref() !== undefined) continue;
      if (native.isIdle("store" in remains ? remains.store : native.storeOf(remains.catalog)))
        shared.delete(old);
    }
    nextSweep = shared.size + RECENT_POLICIES + (shared.size >> 3);
  }
  const { catalog, hasFile } = state;
  shared.set(key, {
    state: new WeakRef(state),
    remains: hasFile ? { catalog } : { store: native.storeOf(catalog) },
  });
  return recent.set(key, state);
}

/**
 * Gives a server its state. An HTTP server is built anew for each request or session, so those with
 * the same name and policy share one. A local server has its own.
 */
export class ServedPolicySource {
  /** The state that is known so far. It is made at once, so that a mistake in the policy throws. */
  latest: ServedPolicy;
  readonly #key: string;
  readonly #sharedAs: string | undefined;
  readonly #make: (remains?: SharedPolicy["remains"]) => ServedPolicy;
  #own: ServedPolicy | undefined;
  #common: ServedPolicy | undefined;

  constructor(
    setup: SetupOptions,
    logger: Logger,
    serverName: string | undefined,
    sharedAs: string | undefined,
  ) {
    const { policyFile, policyJson, tables, lookups } = setup;
    this.#key = JSON.stringify([sharedAs, sharedAs ?? serverName, policyFile, policyJson, tables, lookups]);
    this.#sharedAs = sharedAs;
    this.#make = (remains) => {
      if (remains && "catalog" in remains) return new ServedPolicy(remains.catalog, logger);
      return new ServedPolicy(
        settingUp(() => native.openCatalog(setup, remains?.store)),
        logger,
      );
    };
    this.latest = this.#existing() ?? (this.#own = this.#make());
  }

  #existing(): ServedPolicy | undefined {
    const known = shared.get(this.#key);
    if (known === undefined) return undefined;
    const alive = known.state.deref();
    return alive ? recent.set(this.#key, alive) : share(this.#key, this.#make(known.remains));
  }

  stateFor(isRemote: boolean): ServedPolicy {
    if (!isRemote && this.#sharedAs === undefined) return (this.latest = this.#own ??= this.#make());
    return (this.latest = this.#common ??= this.#existing() ?? share(this.#key, this.#own ?? this.latest));
  }
}
