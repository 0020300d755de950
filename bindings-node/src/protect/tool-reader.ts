// Reads a server's tools for the server layer, which says when that is due.

import { stringify } from "../encode.js";
import { describe, logAll, logFault } from "../log.js";
import { entryOf, type Models, signatureOf, unlistedEntryOf } from "../models/describe.js";
import { type CallerHandle, type Catalog, compile, native, type Snapshot } from "../native.js";
import type { Logger } from "../types.js";

export interface Page {
  tools: unknown[];
  nextCursor?: unknown;
  ttlMs?: unknown;
}

/** One server, as one request sees it. */
export interface ToolSource {
  /** A page of its own list. */
  page(cursor: string | undefined): Promise<Page>;
  /** The names of the tools that it has, enabled or not, if it has a registry of them. */
  registeredNames(): string[] | undefined;
  /** The models of a tool of the registry that is enabled, or of one from `defineTools`. */
  modelsOf(name: string): Models | undefined;
}

export interface ListReading {
  readonly snapshot: Snapshot;
  readonly first: PromiseSettledResult<Page>;
}

export class ToolReader {
  /** The addon keeps the tools under this `id` for as long as the object lives. */
  readonly tools: { readonly id: number };
  /** Whether the servers of a factory use it, so that a call may meet another server's tools. */
  readonly isShared: boolean;
  /** False once one of those servers has changed its tools. */
  isShareable = true;
  hasBeenRead = false;
  /** Whether its server has a registry, and whether that had every tool that any caller was listed. */
  hasRegistry = false;
  hasOnlyRegistered = false;
  /** The last listed entry of each tool that has models. */
  #entries = new Map<string, { signature: string; json: string }>();
  /** The readings under way, by audience. */
  readonly #readings = new Map<string, Promise<ListReading>>();

  constructor(catalog: Catalog, isShared: boolean) {
    this.tools = compile((owner) => ({ id: native.serverTools(owner, catalog) }));
    this.isShared = isShared;
  }

  invalidate(): void {
    native.invalidate(this.tools.id);
    this.#readings.clear();
    this.isShareable = false;
  }

  /** The entry of the very tool that a call would run, unless the list is sure to have it. */
  entryFor(name: string, models: Models): string | undefined {
    const listed = this.#entries.get(name);
    if (listed === undefined) return unlistedEntryOf(name, models);
    if (!this.isShared) return undefined;
    return listed.signature === signatureOf(models) ? listed.json : unlistedEntryOf(name, models);
  }

  /** `read`, unless a reading for the same audience is under way. */
  readOnce(source: ToolSource, caller: CallerHandle, logger: Logger): Promise<ListReading> {
    return this.#readings.get(native.audienceOf(caller)) ?? this.read(source, caller, logger);
  }

  /** Reads every page. It does not reject: without a list, the snapshot refuses each call. */
  read(source: ToolSource, caller: CallerHandle, logger: Logger): Promise<ListReading> {
    const audience = native.audienceOf(caller);
    const reading = this.#read(source, caller, logger).finally(() => {
      if (this.#readings.get(audience) === reading) this.#readings.delete(audience);
    });
    this.#readings.set(audience, reading);
    return reading;
  }

  async #read(source: ToolSource, caller: CallerHandle, logger: Logger): Promise<ListReading> {
    // The next server of a factory may have other tools, and only a registry would show that.
    const expiresSoon = this.isShared && source.registeredNames() === undefined && !this.hasRegistry;
    let pager = native.startReading(this.tools.id, expiresSoon);
    const [first] = await Promise.allSettled([source.page(undefined)]);
    const registered = source.registeredNames();
    this.hasRegistry = registered !== undefined;
    const entries = new Map<string, { signature: string; json: string }>();
    let hasOnlyRegistered = this.hasRegistry;
    const entry = (listed: unknown): string => {
      const name = String((listed as { name?: unknown } | undefined)?.name);
      const models = source.modelsOf(name);
      const json = entryOf(listed, models);
      if (models) entries.set(name, { signature: this.isShared ? signatureOf(models) : "", json });
      else hasOnlyRegistered = false;
      return json;
    };
    const feed = ({ tools, nextCursor, ttlMs }: Page): string | null => {
      const listed = Array.isArray(tools) ? `[${tools.map(entry).join()}]` : "null";
      return native.feedPage(
        pager,
        `{"tools":${listed},"nextCursor":${stringify(nextCursor)},"ttlMs":${stringify(ttlMs)}}`,
      );
    };
    try {
      if (first.status === "rejected") throw first.reason;
      for (let cursor = feed(first.value); cursor !== null;) cursor = feed(await source.page(cursor));
    } catch (error) {
      if (registered === undefined || first.status === "fulfilled") {
        native.failReading(pager, describe(error));
      } else {
        // An SDK lists nothing if one model has no JSON Schema, but it still runs each tool.
        logFault(logger, error);
        pager = native.startReading(this.tools.id, false);
        const enabled = registered.filter((name) => source.modelsOf(name));
        feed({ tools: enabled.map((name) => JSON.parse(unlistedEntryOf(name, source.modelsOf(name)!))) });
      }
    }
    const [snapshot, events] = await native.learn(this.tools.id, pager, caller, registered ?? []);
    logAll(logger, events);
    this.#entries = entries;
    const wasRead = this.hasBeenRead;
    this.hasBeenRead = true;
    this.hasOnlyRegistered = hasOnlyRegistered && (this.hasOnlyRegistered || !wasRead);
    return { snapshot, first };
  }
}
