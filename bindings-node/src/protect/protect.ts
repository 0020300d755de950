// Puts the guard on a server.

import { COUNTED } from "../metrics.js";
import { readHost, readSetup } from "../setup.js";
import type { Options } from "../types.js";
import type { CallerOption } from "./caller.js";
import { type AnyFastMcp, guardSessions, isFastMcp } from "./fastmcp.js";
import { ServedPolicySource } from "./served-policy.js";
import { Protection } from "./protection.js";
import { type AnyServer, Sdk } from "./sdk.js";

export interface ProtectOptions extends Options {
  /**
   * Who is calling, or a function of the SDK's request context that says so. By default it is the
   * subject, scopes and claims of the verified token.
   */
  caller?: CallerOption;
  /**
   * Servers that give the same name here, and the same policy, share rates and records on any
   * transport. By default, servers of one name and policy share them over HTTP.
   */
  sharedAs?: string | undefined;
}

/** Reads the options, and gives a function that guards a server of this name with them. */
function prepareGuard(
  server: object,
  name: string | undefined,
  options: ProtectOptions,
  tables?: string,
): (sdk: Sdk) => Protection {
  const host = readHost(options, ["caller", "sharedAs"]);
  const states = new ServedPolicySource(
    readSetup(options, host, tables, true),
    host.logger,
    name,
    options.sharedAs,
  );
  Object.defineProperty(server, COUNTED, { value: () => states.latest, configurable: true });
  return (sdk) => new Protection(sdk, host, options.caller, states);
}

/** @internal `protect`, with further policy tables. */
export function attach(server: AnyServer, options: ProtectOptions, tables?: string): Sdk {
  const sdk = new Sdk(server);
  prepareGuard(server, sdk.name, options, tables)(sdk);
  return sdk;
}

/**
 * Guards every tool that `server` has or will have, and returns it.
 * @throws {CompileError} for a mistake in the policy, or a server that cannot be hooked.
 */
export function protect<Server extends AnyServer | AnyFastMcp>(
  server: Server,
  options: ProtectOptions = {},
): Server {
  if (isFastMcp(server)) guardSessions(server, prepareGuard(server, server.options.name, options));
  else attach(server, options);
  return server;
}
