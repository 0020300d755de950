// Reads what the `authenticate` of npm's `fastmcp` gave as a token. It may hold anything.

import { stringify } from "../encode.js";
import { type AuthInfo, type Context, headersOf, PER_REQUEST_HEADER } from "./messages.js";

const CREDENTIAL_HEADER = /^(authorization|x-api-key)$/;
/** What a new session changes for the same caller. */
const PASSING_MEMBER = /^(expires.*|mcp-session-id|last-event-id)$/i;
/** It may hold a client of a database, or the request itself. */
const MOST_VALUES = 512;

const isScalar = (value: unknown): boolean => Object(value) !== value;

function isClaim([name, value]: [string, unknown]): boolean {
  return (
    !/token|secret|key|^expires/i.test(name) &&
    (isScalar(value) || (Array.isArray(value) && value.every(isScalar)))
  );
}

/** The scalars in `root` with their names, the outer ones first. */
function scalarsIn(root: object): [string, unknown][] {
  const [all, seen]: [[string, unknown][], Set<unknown>] = [Object.entries(root), new Set()];
  for (const [, value] of all) {
    if (typeof value !== "object" || value === null || seen.has(value) || all.length > MOST_VALUES) continue;
    seen.add(value);
    const members = value instanceof Headers || value instanceof Map ? [...value] : Object.entries(value);
    const lasting = members.filter(([name]) => !PASSING_MEMBER.test(name) && !PER_REQUEST_HEADER.test(name));
    all.push(...lasting.slice(0, MOST_VALUES));
  }
  return all.filter(([name, value]) => isScalar(value) && !PASSING_MEMBER.test(name));
}

/**
 * What tells callers apart where no subject does: all that `authenticate` gave, and the request's own
 * credentials. The server layer keeps only its hash. It is never the text of a JWT, whose claims would be
 * believed, though `authenticate` need not have looked at that header.
 */
function credentialsOf(unclaimed: object, context: Context): string {
  const headers = headersOf(context).filter(([name]) => CREDENTIAL_HEADER.test(name));
  const all = [...headers, ...scalarsIn(unclaimed)];
  return all.length > 0 ? stringify(all) : "";
}

export function tokenOf(auth: unknown, context: Context): AuthInfo | undefined {
  if (auth === undefined || auth === null) return undefined;
  if (isScalar(auth)) return { token: credentialsOf({ auth }, context) };
  const { accessToken, scopes, claims, clientId, ...rest } = auth as Record<string, any>;
  const members = Object.entries(rest);
  const extra = { ...claims, ...Object.fromEntries(members.filter(isClaim)) };
  const sub = [extra.sub, rest.id, rest.userId, rest.user?.id, rest.user?.sub].find(
    (id) => (typeof id === "string" && id !== "") || typeof id === "number",
  );
  const own: unknown = accessToken ?? rest.token ?? rest.apiKey;
  const unclaimed = Object.fromEntries(members.filter((member) => !isClaim(member)));
  const token = typeof own === "string" ? own : sub === undefined ? credentialsOf(unclaimed, context) : "";
  return { token, clientId, scopes, extra: { ...extra, sub } };
}
