"""Tells a permit how its handler failed."""

from typing import Any

from pydantic import ValidationError

from .._native import Snapshot, error_result
from .._thrown import ShownErrors, thrown_of
from .admitted import AdmittedCall, Refused
from .request import Request


def end_with_failure(
    request: Request,
    snapshot: Snapshot,
    call: AdmittedCall,
    error: BaseException,
    shown: ShownErrors,
) -> dict[str, Any] | None:
    """Gives the result that replaces the SDK's own, if one does."""
    permit = call.permit
    by_sdk, cause = request.explain(error)
    if by_sdk is not None and not call.rejection and not isinstance(cause, Refused):
        # The record keeps the text that the SDK sends, with whatever its wrappers have added.
        thrown = thrown_of(error if by_sdk == "sdk_tool_error" else cause, by_sdk, shown)
        return permit.fail(thrown, call.original)
    permit.rejected()
    issues = _issues(call.rejection or cause)
    if issues is None or permit.is_observed:
        return None
    # The SDK's own words would quote the values.
    return error_result(snapshot.describe_issues(call.name, call.arguments, issues))


def _issues(error: BaseException) -> list[tuple[Any, str]] | None:
    """What another validator has found, if that is what the error tells."""
    error = error.__cause__ if isinstance(error.__cause__, ValidationError) else error
    if isinstance(error, ValidationError):
        return [(each["loc"], each["msg"]) for each in error.errors(include_input=False)]
    if type(error).__module__.startswith("jsonschema."):
        return [(list(error.absolute_path), error.message)]  # type: ignore[attr-defined]
    return None
