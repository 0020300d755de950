// Helpers for hooking the private members of an SDK.

import { CompileError } from "../errors.js";

export type Method = (this: any, ...args: any[]) => any;

/** Replaces a method of one object with what `wrap` makes of it. */
export function around<Target>(target: Target, name: keyof Target, wrap: (original: Method) => Method): void {
  target[name] = wrap((target[name] as Method).bind(target)) as Target[keyof Target];
}

export function unsupported(why: string): CompileError {
  return new CompileError(
    `argwall cannot guard this server, which ${why}. It takes an McpServer or a Server of ` +
      "@modelcontextprotocol/sdk 1.17 or later or of @modelcontextprotocol/server 2.0 or later, " +
      "or a FastMCP of fastmcp 3.14 or later.",
  );
}

export function requireMembers(target: unknown, type: "function" | "object", names: readonly string[]): void {
  const missing = names.find((name) => typeof (Object(target) as Record<string, unknown>)[name] !== type);
  if (missing !== undefined) throw unsupported(`has no \`${missing}\``);
}
