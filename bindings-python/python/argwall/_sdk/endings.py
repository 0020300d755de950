"""Tells a permit how its handler failed."""

from typing import Any

from pydantic import ValidationError

from .._errors import ToolError
from .._events import trace
from .._guard import end_with_exception
from .._native import Snapshot, error_result
from .admitted import AdmittedCall, Refused
from .request import Failure, Request

ShownErrors = tuple[type[BaseException], ...]


def end_with_failure(
    request: Request,
    snapshot: Snapshot,
    call: AdmittedCall,
    error: BaseException,
    shown: ShownErrors,
) -> dict[str, Any] | None:
    """Gives the result that replaces the SDK's own, if one does."""
    permit = call.permit
    failure, cause = request.explain(error)
    if call.rejection or failure is Failure.REJECTED or isinstance(cause, Refused):
        permit.rejected()
        issues = _issues(call.rejection or cause)
        if issues is None or permit.is_observed:
            return None
        # The SDK's own words would quote the values.
        return error_result(snapshot.describe_issues(call.name, call.arguments, issues))
    if failure is Failure.DELIBERATE:
        permit.tool_error(str(error), False, False)
        return None
    if failure is Failure.PROTOCOL:
        permit.server_error(cause.error.code)  # type: ignore[attr-defined]
        return None
    if isinstance(cause, ToolError):
        return end_with_exception(permit, cause)
    masked = permit.exception(trace(cause))
    if permit.is_observed:
        return None
    if isinstance(cause, shown) or (permit.shows_errors and failure is Failure.HIDDEN_CRASH):
        return error_result(str(cause))
    return None if permit.shows_errors else masked


def _issues(error: BaseException) -> list[tuple[Any, str]] | None:
    """What another validator has found, if that is what the error tells."""
    error = error.__cause__ if isinstance(error.__cause__, ValidationError) else error
    if isinstance(error, ValidationError):
        return [(each["loc"], each["msg"]) for each in error.errors(include_input=False)]
    if type(error).__module__.startswith("jsonschema."):
        return [(list(error.absolute_path), error.message)]  # type: ignore[attr-defined]
    return None
