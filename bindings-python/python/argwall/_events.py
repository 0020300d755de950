"""Where events go: the `argwall` logger. The native module calls these functions."""

import json
import logging
import traceback

logger = logging.getLogger("argwall")
is_wanted = logger.isEnabledFor


def log(level: int, event: str) -> None:
    """The message is the event's JSON, which `argwall report` finds at the end of any line."""
    logger.log(level, "%s", event, extra={"argwall": json.loads(event)})


def trace(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))
