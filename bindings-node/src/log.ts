// Hands events to a logger. Nothing is ever written to stdout, which may be carrying the protocol.

import { inspect } from "node:util";
import type { Event, Logger } from "./types.js";

type Level = "debug" | "info" | "warn" | "error";

function toStderr(level: Level): (event: Event, message: string) => void {
  return (event, msg) => {
    console.error("%s", JSON.stringify({ level, time: Date.now(), name: "argwall", ...event, msg }));
  };
}

export const STDERR: Logger = {
  info: toStderr("info"),
  warn: toStderr("warn"),
  error: toStderr("error"),
};

export function logsEveryCall(logger: Logger): boolean {
  return logger.debug !== undefined && (logger.isLevelEnabled?.("debug") ?? true);
}

export function log(logger: Logger, level: Level, event: Event): void {
  const message = event.tool === undefined ? event.kind : `${event.tool}: ${event.kind}`;
  try {
    logger[level]?.(event, message);
  } catch (error) {
    // A logger's failure must not change what becomes of a call.
    STDERR[level]?.(event, message);
    STDERR.error({ kind: "fault", detail: describe(error) }, "the logger threw");
  }
}

/** Logs the events that the addon has raised. */
export function logAll(logger: Logger, events: readonly string[] | undefined | null): void {
  if (!events) return;
  for (const json of events) {
    const { level, ...event } = JSON.parse(json) as Event & { level: Level };
    log(logger, level, event);
  }
}

/** An exception, with its stack and causes. */
export function describe(error: unknown): string {
  return typeof error === "string" ? error : inspect(error, { customInspect: false });
}

/** Logs something that is wrong with the server, and not with a call. */
export function logFault(logger: Logger, error: unknown, tool?: string): void {
  log(logger, "error", { kind: "fault", ...(tool !== undefined && { tool }), detail: describe(error) });
}
