// Reports what a request shows of its sender. The server layer says who that is.

import { decode } from "../decode.js";
import { stringify } from "../encode.js";
import { logFault } from "../log.js";
import { type AccessToken, type CallerHandle, native } from "../native.js";
import { isThenable } from "../step-report.js";
import type { Caller, Logger } from "../types.js";
import { type AuthInfo, type Context, isRemote } from "./messages.js";

type MaybeCaller = Caller | null | undefined;

export type CallerOption = Caller | ((context: any) => MaybeCaller | Promise<MaybeCaller>) | undefined;

export interface Sender {
  readonly handle: CallerHandle;
  /** The caller that lookups and handlers are given. */
  caller(): Caller | undefined;
}

const LOCAL: Sender = { handle: undefined, caller: () => undefined };

/** The claims that the server layer sets, whatever the verifier's `extra` has under these names. */
const RESOLVED_CLAIMS = new Set(["id", "scopes", "clientId", "session"]);

function jsonOf(value: unknown): string | undefined {
  return value === undefined || value === null ? undefined : stringify(value);
}

function tokenOf(auth: AuthInfo, claims: unknown): AccessToken {
  return {
    text: typeof auth.token === "string" ? auth.token : "",
    clientId: typeof auth.clientId === "string" ? auth.clientId : undefined,
    scopes: jsonOf(auth.scopes),
    claims: jsonOf(claims),
  };
}

function ofToken(context: Context, auth: AuthInfo | undefined): Sender {
  const token = auth && tokenOf(auth, auth.extra);
  const handle = native.resolveCaller({
    isRemote: true,
    given: undefined,
    token,
    session: context.sessionId,
  });
  const caller = (): Caller | undefined => {
    const resolved = Object.entries(decode(native.claimsOf(handle)) as Caller);
    // The verifier's own values are handed on as they are, and not as JSON has them.
    const verified = Object.entries(auth?.extra ?? {}).filter(([name]) => !RESOLVED_CLAIMS.has(name));
    const claims = [...resolved, ...verified];
    return claims.length > 0 ? Object.fromEntries(claims) : undefined;
  };
  return { handle, caller };
}

function ofGiven(context: Context, auth: AuthInfo | undefined, given: MaybeCaller): Sender {
  const session = isRemote(context) ? context.sessionId : undefined;
  const token =
    auth && isRemote(context)
      ? tokenOf(auth, { sub: auth.extra?.sub, tenant: auth.extra?.tenant })
      : undefined;
  const credentials = { isRemote: isRemote(context), given: stringify(given), token, session };
  const caller = (): Caller | undefined =>
    session === undefined ? (given ?? undefined) : { session, ...given };
  return { handle: native.resolveCaller(credentials), caller };
}

/** It is a promise only if the `caller` option is async. */
export function senderOf(
  context: Context,
  auth: AuthInfo | undefined,
  option: CallerOption,
  logger: Logger,
): Sender | Promise<Sender> {
  if (option === undefined && auth === undefined && !isRemote(context)) return LOCAL;
  const fail = (error: unknown): Sender => {
    logFault(logger, error);
    return { handle: native.resolveCaller(undefined), caller: () => undefined };
  };
  try {
    if (option === undefined) return ofToken(context, auth);
    const given = typeof option === "function" ? option(context) : option;
    if (!isThenable(given)) return ofGiven(context, auth, given);
    return Promise.resolve(given as Promise<MaybeCaller>)
      .then((caller) => ofGiven(context, auth, caller))
      .catch(fail);
  } catch (error) {
    return fail(error);
  }
}
