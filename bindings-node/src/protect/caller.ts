// Finds out who is calling, afresh for each request.

import type { Caller } from "../types.js";
import type { AuthInfo, Context } from "./sdk.js";

export function authOf(context: Context): AuthInfo | undefined {
  return context.http?.authInfo ?? context.authInfo;
}

/** Whether the request came over HTTP or with a token, and so not from a server's one local caller. */
export function isRemote(context: Context): boolean {
  return (context.http ?? context.requestInfo ?? context.authInfo) !== undefined;
}

/** The client's id never stands in for a missing subject: all the users of an app share it. */
export function callerOfToken(context: Context): Caller | undefined {
  const auth = authOf(context);
  if (auth === undefined) return withSession(undefined, context);
  const { extra, clientId, scopes } = auth;
  const id = (extra?.sub ?? extra?.subject) as Caller["id"];
  return { ...extra, id, clientId, scopes, session: context.sessionId };
}

/** Adds the transport's session to a caller that names none. */
export function withSession(caller: Caller | undefined, context: Context): Caller | undefined {
  const session = isRemote(context) ? context.sessionId : undefined;
  return session === undefined ? caller : { session, ...caller };
}
