// Puts a question about a call to the application's `approve` function.

import { decode } from "./decode.js";
import { logFault } from "./log.js";
import { type ApprovalAnswer, native, type Question } from "./native.js";
import type { Host } from "./setup.js";
import type { ApprovalRequest } from "./types.js";

/** An exception, or no answer in time, is a no. */
export async function askFunction(
  { approve, logger }: Host,
  { handle, json, waitMs }: Question,
): Promise<ApprovalAnswer> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, waitMs).unref()));
  try {
    return native.answerQuestion(
      handle,
      (await Promise.race([approve!(decode(json) as ApprovalRequest), late])) === true,
    );
  } catch (error) {
    logFault(logger, error);
    return native.answerQuestion(handle, false);
  } finally {
    clearTimeout(timer);
  }
}
