"""Where events go: the `argwall` logger. The native module calls these functions."""

import json
import logging
import traceback

logger = logging.getLogger("argwall")
is_wanted = logger.isEnabledFor


def log(level: int, line: str, event: str) -> None:
    logger.log(level, "%s", line, extra={"argwall": json.loads(event)})


def log_fault(detail: str) -> None:
    """Logs a failure that no gate has seen, on one line."""
    event = {"level": "error", "kind": "unavailable", "detail": detail}
    logger.error("unavailable detail=%r", detail, extra={"argwall": event})


def trace(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))
