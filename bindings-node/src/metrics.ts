// The counters of the servers and guards of this thread.

import { type Catalog, native } from "./native.js";
import type { Counter } from "./types.js";

/** What keeps counters: the state of some servers, or a guard that has admitted calls. */
export interface Counted {
  readonly counted: Catalog | number;
}

const all = new Set<WeakRef<Counted>>();
const dropped = new FinalizationRegistry<WeakRef<Counted>>((source) => all.delete(source));

/** The method by which a protected server or a guard gives its counters. A WeakMap would keep guards too long. */
export const COUNTED = Symbol("argwall");

type Owner = { [COUNTED]?(): Counted | undefined };

export function addCounted(source: Counted): void {
  const weak = new WeakRef(source);
  all.add(weak);
  dropped.register(source, weak);
}

function sourcesOf(owner: Owner | undefined): (Catalog | number)[] {
  if (owner !== undefined && !owner[COUNTED]) throw new TypeError("expected a protected server or a Guard");
  const sources = owner ? [owner[COUNTED]!()] : Array.from(all, (weak) => weak.deref());
  return sources.flatMap((source) => (source ? [source.counted] : []));
}

/** How many calls to each tool have come to each end: for a protected server or a `Guard`, or else for all. */
export function counters(of?: object): Counter[] {
  return native.counters(sourcesOf(of));
}

/** The same, with latencies, in Prometheus's text format. */
export function metrics(of?: object): string {
  return native.metrics(sourcesOf(of));
}
