// A server's `tools/list`: as the server layer reads it, and as a client is sent it.

import { stringify } from "../encode.js";
import { describe, logAll } from "../log.js";
import { type CallerHandle, native, type Snapshot } from "../native.js";
import { answerOf } from "../step-report.js";
import type { Logger } from "../types.js";
import {
  type Context,
  headersOf,
  httpRequestOf,
  isProtocolError,
  PER_REQUEST_HEADER,
  type Request,
} from "./messages.js";
import type { Sdk } from "./sdk.js";
import type { Page, ToolReader, ToolSource } from "./tool-reader.js";

/** All that a factory can have gone by, but for the message itself and the token's claims. */
export function requestKey(context: Context): string {
  const headers = headersOf(context).filter(([name]) => !PER_REQUEST_HEADER.test(name));
  return JSON.stringify([httpRequestOf(context)?.url, headers]);
}

/** The server's tools, asked for on behalf of `request`. */
export function toolSourceOf(sdk: Sdk, request: Request, context: Context): ToolSource {
  const { cursor: _, ...own } = (request.method === "tools/list" && request.params) || {};
  return {
    page: (cursor) =>
      sdk.list(
        { ...request, method: "tools/list", params: cursor === undefined ? own : { ...own, cursor } },
        context,
      ),
    registeredNames: () => sdk.registry?.names(),
    modelsOf: (name) => sdk.modelsOf(name),
  };
}

/** The page that `request` asks for, as its caller may see it. A first page has the whole list read again. */
export async function answerList(
  sdk: Sdk,
  list: ToolReader,
  handle: CallerHandle,
  request: Request,
  context: Context,
  logger: Logger,
): Promise<unknown> {
  const source = toolSourceOf(sdk, request, context);
  let snapshot: Snapshot, listed: PromiseSettledResult<Page>;
  if (request.params?.cursor === undefined) {
    ({ snapshot, first: listed } = await list.read(source, handle, logger));
  } else {
    snapshot =
      native.currentSnapshot(list.tools.id, handle) ?? (await list.readOnce(source, handle, logger)).snapshot;
    [listed] = await Promise.allSettled([sdk.list(request, context)]);
  }
  if (listed.status === "rejected") {
    const masked = isProtocolError(listed.reason)
      ? {}
      : native.maskException(snapshot, describe(listed.reason));
    logAll(logger, masked.events);
    if (masked.errorCode === undefined) throw listed.reason;
    return answerOf(masked);
  }
  const page = listed.value;
  const report = native.listPage(snapshot, stringify({ tools: page?.tools, cacheScope: null }), handle);
  logAll(logger, report.events);
  const { tools, cacheScope } = answerOf(report) as { tools: unknown; cacheScope: unknown };
  return cacheScope && sdk.isVersion2 ? { ...page, tools, cacheScope } : { ...page, tools };
}
