// Waits for the answer to a question about a call.

import { decode } from "./decode.js";
import { describe, logFault } from "./log.js";
import { type ApprovalAnswer, native, type Question } from "./native.js";
import type { Host } from "./setup.js";
import type { ApprovalRequest } from "./types.js";

/** `ask` gives a yes or no, or the JSON of the client's result. */
export async function awaitAnswer(
  { logger }: Host,
  { handle, waitMs }: Question,
  ask: () => Promise<boolean | string>,
): Promise<ApprovalAnswer> {
  let timer: NodeJS.Timeout | undefined, cause: string | undefined;
  const late = new Promise<void>((resolve) => (timer = setTimeout(resolve, waitMs).unref()));
  try {
    const said = await Promise.race([ask(), late]);
    if (said !== undefined) return native.answerQuestion(handle, said);
  } catch (error) {
    cause = describe(error);
  } finally {
    clearTimeout(timer);
  }
  const [answer, fault] = native.leaveUnanswered(handle, cause);
  logFault(logger, fault);
  return answer;
}

/** Puts it to the application's `approve` function. */
export function askFunction(host: Host, question: Question): Promise<ApprovalAnswer> {
  const ask = async (): Promise<boolean> =>
    (await host.approve!(decode(question.json) as ApprovalRequest)) === true;
  return awaitAnswer(host, question, ask);
}
