// Says what an exception stands for. The server layer decides what follows.

import { ToolError } from "./errors.js";
import { describe } from "./log.js";
import type { Thrown } from "./native.js";
import type { Host } from "./setup.js";

/** What an SDK makes of an exception: see `ErrorClass` in the host crate. */
export type ClassBySdk = "sdk_tool_error" | "protocol" | "crash" | "hidden_crash";

export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    // An object with no prototype has no text.
    return describe(error);
  }
}

export function thrownOf(error: unknown, bySdk: ClassBySdk, { shownErrors }: Host): Thrown {
  const thrown = { errorClass: bySdk as string, number: 0, text: messageOf(error), trace: "" };
  if (bySdk === "protocol") return { ...thrown, number: (error as { code: number }).code };
  if (bySdk === "sdk_tool_error") return thrown;
  if (error instanceof ToolError)
    return {
      ...thrown,
      errorClass: "tool_error",
      number: (error.nothingHappened ? 1 : 0) | (error.timedOut ? 2 : 0),
    };
  const isShown = shownErrors.some((shown) => error instanceof shown);
  return { ...thrown, errorClass: isShown ? "shown" : bySdk, trace: describe(error) };
}
