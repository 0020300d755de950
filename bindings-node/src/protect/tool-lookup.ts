// Answers a lookup by calling another tool of the same server, as the same caller and past the guard.

import { decode } from "../decode.js";
import { stringify } from "../encode.js";
import { native, type ToolRequest } from "../native.js";
import type { Host } from "../setup.js";
import { thrownOf } from "../thrown.js";
import type { Sender } from "./caller.js";
import { type Context, type Request, signalOf } from "./messages.js";
import type { Sdk } from "./sdk.js";
import { ServerCall } from "./tool-call.js";

/** The client's call that wants the record. */
interface Asker {
  readonly request: Request;
  readonly context: Context;
  readonly sender: Sender;
}

const ignore = async (): Promise<void> => {};

/** The context without what belongs to the client's own call. The client hears nothing of the lookup. */
function lookupContext(context: Context, signal: AbortSignal): Context {
  if (!context.mcpReq) return { ...context, signal, _meta: undefined, sendNotification: ignore } as Context;
  const { inputResponses: _, ...own } = context.mcpReq;
  const mcpReq = {
    ...own,
    signal,
    _meta: undefined,
    requestState: () => undefined,
    notify: ignore,
    log: ignore,
  };
  return { ...context, mcpReq };
}

export async function recordFromTool(
  sdk: Sdk,
  host: Host,
  asker: Asker,
  { name, arguments: args, recordUse }: ToolRequest,
): Promise<unknown> {
  const stop = new AbortController();
  const timer = setTimeout(
    () => stop.abort(new Error(`the tool \`${name}\` gave a lookup no answer in time`)),
    native.toolLookupMs(),
  );
  const stopped = new Promise<never>((_, reject) =>
    stop.signal.addEventListener("abort", () => reject(stop.signal.reason)),
  );
  const context = lookupContext(asker.context, AbortSignal.any([stop.signal, signalOf(asker.context)!]));
  const [call, handler] = [
    new ServerCall(name, sdk.modelsOf(name), asker.sender),
    sdk.ownHandler("tools/call")!,
  ];
  call.attachTo(context);
  const followed =
    call.models && sdk.registryOf(name)?.follow(call, context, sdk.hasMiddleware("tools/call", handler));
  const noRecordFor = (error: unknown): null => {
    if (native.isMeantForModel(thrownOf(error, call.classOf(error), host))) return null;
    throw error;
  };
  let result: unknown;
  try {
    result = await Promise.race([
      handler({ ...asker.request, params: { name, arguments: JSON.parse(args) } }, context),
      stopped,
    ]);
  } catch (error) {
    return noRecordFor(error);
  } finally {
    clearTimeout(timer);
    followed?.stop();
  }
  // An SDK makes an error result of an exception, which must not pass for "not found".
  if (call.end && "error" in call.end) return noRecordFor(call.end.error);
  return decode(native.recordOfResult(stringify(result), recordUse) ?? "null");
}
