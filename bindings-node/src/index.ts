import { native } from "./native.js";

export { defineTools } from "./define.js";
export type {
  ArgumentsOf,
  HandlerCall,
  Handlers,
  JsonSchema,
  ToolDefinition,
  ToolResult,
  ToolSet,
} from "./define.js";
export { CompileError, ToolError, type ToolErrorOptions, UndecidedError } from "./errors.js";
export { type AdmitOptions, Guard, type GuardOptions, type ToolList } from "./guard.js";
export type { FromSchema } from "./infer.js";
export { counters, metrics } from "./metrics.js";
export { type CheckedCall, checkedCall } from "./protect/tool-call.js";
export { protect, type ProtectOptions } from "./protect/protect.js";
export { Schema, type SchemaOptions } from "./schema.js";
export type { StandardSchema } from "./models/standard.js";
export type * from "./types.js";

/**
 * Whether an IPv4 or IPv6 address is public, by the test that the `url` guard applies. A guard sees
 * only a name, so apply this to what DNS answers, and to each redirect, before connecting.
 */
export function isPublicAddress(address: string): boolean {
  return native.isPublicAddress(address);
}
