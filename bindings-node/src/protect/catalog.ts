// Keeps up with one server's tools. They are read again when it announces a change, when a client
// lists them, when another token calls, and when a call names a tool that is not known.

import { stringify } from "../encode.js";
import { describe, log } from "../log.js";
import type { Logger } from "../types.js";
import { authOf, isRemote } from "./caller.js";
import type { Context, Request, Sdk } from "./sdk.js";
import type { Gate, State } from "./state.js";

const MOST_PAGES = 10_000;

export interface Page {
  tools: unknown[];
  nextCursor?: unknown;
}

export class Catalog {
  readonly #sdk: Sdk;
  readonly #state: (isRemote: boolean) => State;
  readonly #logger: Logger;
  #known: { gate: Gate; token: string | undefined } | undefined;
  #changes = 0;

  constructor(sdk: Sdk, state: (isRemote: boolean) => State, logger: Logger) {
    [this.#sdk, this.#state, this.#logger] = [sdk, state, logger];
    sdk.onToolsChanged(() => {
      this.#known = undefined;
      this.#changes++;
    });
  }

  /** The gate, if nothing suggests that the tools have changed. */
  current(context: Context): Gate | undefined {
    const known = this.#known;
    return known !== undefined && known.token === authOf(context)?.token ? known.gate : undefined;
  }

  /** One page of the server's own list. */
  async page(request: Request, context: Context): Promise<Page> {
    const list = this.#sdk.ownHandler("tools/list");
    if (!list) throw new Error("the server has no tools/list handler, so its schemas are unknown");
    const page = (await list(request, context)) as Page;
    if (!Array.isArray(page?.tools)) throw new Error("the server's tools/list result has no tools");
    return page;
  }

  /** Reads all the pages, on behalf of `request`. If that fails, the gate refuses every call. */
  async learn(request: Request, context: Context): Promise<{ gate: Gate; first?: Page }> {
    const [state, changes] = [this.#state(isRemote(context)), this.#changes];
    const [pages, cursors]: [Page[], Set<unknown>] = [[], new Set()];
    let gate: Gate;
    try {
      const own = request.method === "tools/list" ? request.params : undefined;
      let cursor: unknown;
      do {
        if (cursors.has(cursor) || cursors.size === MOST_PAGES) {
          throw new Error("the server's list of tools does not end");
        }
        cursors.add(cursor);
        const params = { ...own, cursor };
        if (cursor === undefined) delete params.cursor;
        const page = await this.page({ ...request, method: "tools/list", params }, context);
        pages.push(page);
        cursor = page.nextCursor ?? undefined;
      } while (cursor !== undefined);
      gate = state.gate(
        pages.map((page) => stringify(page.tools)),
        this.#logger,
      );
    } catch (error) {
      log(this.#logger, "error", { kind: "fault", detail: describe(error) });
      this.#known = undefined;
      return { gate: state.gate(undefined, this.#logger) };
    }
    if (changes === this.#changes) this.#known = { gate, token: authOf(context)?.token };
    return { gate, first: pages[0]! };
  }
}
