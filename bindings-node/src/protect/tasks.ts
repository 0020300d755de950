// Checks what a server says of the tasks that its calls have started, and serves argwall's own.

import { stringify } from "../encode.js";
import { logAll } from "../log.js";
import { type CallerHandle, type Catalog, native, type StepReport } from "../native.js";
import { answerOf } from "../step-report.js";
import type { Logger } from "../types.js";
import type { Request } from "./messages.js";

export const TASK_METHODS = native.taskMethods();

/** The tasks of one caller. */
export class CallerTasks {
  readonly #catalog: Catalog;
  readonly #caller: CallerHandle;
  readonly #logger: Logger;

  constructor(catalog: Catalog, caller: CallerHandle, logger: Logger) {
    [this.#catalog, this.#caller, this.#logger] = [catalog, caller, logger];
  }

  /** Answers a request about a task. `serve` gives the server's own answer. */
  async answer(request: Request, serve: () => Promise<unknown>): Promise<unknown> {
    const params = stringify(request.params ?? {});
    const replayed = native.serveTask(this.#catalog, request.method, params, this.#caller);
    if (replayed) return answerOf(replayed);
    const check = (answer: unknown, isError: boolean): unknown =>
      this.#read(
        native.checkTaskAnswer(
          this.#catalog,
          request.method,
          params,
          stringify(answer),
          isError,
          this.#caller,
        ),
      );
    let result: unknown;
    try {
      result = await serve();
    } catch (error) {
      const { message, data } = Object(error) as { message?: unknown; data?: unknown };
      const masked = check({ message, data }, true);
      if (masked) return masked;
      throw error;
    }
    return check(result, false) ?? result;
  }

  checkNotification(notification: Request): Request {
    if (!notification.method.startsWith("notifications/tasks")) return notification;
    const params = this.#read(
      native.checkTaskState(this.#catalog, stringify(notification.params), this.#caller),
    );
    return params ? { ...notification, params } : notification;
  }

  #read(report: StepReport): Record<string, unknown> | undefined {
    logAll(this.#logger, report.events);
    return report.result === undefined ? undefined : answerOf(report);
  }
}
