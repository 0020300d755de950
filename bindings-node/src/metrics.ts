// The counters of the servers and guards of this thread.

import { type Catalog, native } from "./native.js";
import type { Counter } from "./types.js";

/** What keeps counters: the state of some servers, or a guard that has admitted calls. */
export interface Counted {
  readonly counted: Catalog | number;
}

const all = new Set<WeakRef<Counted>>();
const dropped = new FinalizationRegistry<WeakRef<Counted>>((source) => all.delete(source));
const owners = new WeakMap<object, () => Counted | undefined>();

export function addCounted(source: Counted): void {
  const weak = new WeakRef(source);
  all.add(weak);
  dropped.register(source, weak);
}

/** Has `metrics(owner)` read what `source` gives. */
export function setCountedOf(owner: object, source: () => Counted | undefined): void {
  owners.set(owner, source);
}

function sourcesOf(owner: object | undefined): (Catalog | number)[] {
  if (owner !== undefined && !owners.has(owner))
    throw new TypeError("expected a protected server or a Guard");
  const sources = owner ? [owners.get(owner)!()] : Array.from(all, (weak) => weak.deref());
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
