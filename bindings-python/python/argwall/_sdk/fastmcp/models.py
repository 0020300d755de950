"""The models of FastMCP's tools, and the hook that shows the policy what they make of a call.

FastMCP converts the arguments and calls the function in one step. Where a policy reads arguments,
`FunctionTool.run` is hooked to convert them first, and then to call the function with no
validation.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, NamedTuple

from fastmcp import exceptions
from fastmcp.server.dependencies import without_injected_parameters
from fastmcp.tools import FunctionTool
from fastmcp.tools.tool_transform import TransformedTool
from fastmcp.utilities.types import get_cached_typeadapter
from pydantic_core import SchemaValidator

from ..._models.model import Model
from ..admitted import AdmittedCall, Refused, admitted_call, overrides_run
from ..entries import ToolEntries
from .releases import function_tools, get_tool


class EarlyConversion(NamedTuple):
    function: Any
    arguments: dict[str, Any]
    values: dict[str, Any]


converted_early: ContextVar[EarlyConversion | None] = ContextVar("argwall.early", default=None)
_outcome: ContextVar[Any] = ContextVar("argwall.outcome", default=None)
"""What the model of the tool that is starting has given or raised."""


async def model_of(entries: ToolEntries, name: str, tool: Any) -> Model | None:
    """None unless a call to `tool` ends in a function that has a model."""
    layers = []
    while not isinstance(tool, FunctionTool):
        if isinstance(tool, TransformedTool) and tool.fn is tool.forwarding_fn:
            layers.append(tuple(_renames(tool)))
            tool = tool.parent_tool
        elif type(tool).__name__ == "FastMCPProviderTool":
            from fastmcp.utilities.versions import VersionSpec

            version = VersionSpec(eq=tool.version) if tool.version else None
            tool = await get_tool(tool._server, tool._original_name, version)
        else:
            return None
    has_own_run = overrides_run(tool, FunctionTool)
    if has_own_run and layers:
        return None
    return entries.model(name, _model, tool.fn, has_own_run, *reversed(layers))


def _renames(tool: Any) -> list[tuple[str, str | None]]:
    return [
        (old, None if change.hide else change.name if isinstance(change.name, str) else old)
        for old, change in tool.transform_args.items()
    ]


def _model(function: Any, has_own_run: bool, *layers: tuple[tuple[str, str | None], ...]) -> Model:
    core = get_cached_typeadapter(without_injected_parameters(function)).core_schema
    validator = cache(lambda: SchemaValidator(_giving_keywords(core)))
    model = Model(function, core, partial(_convert, validator), [dict(each) for each in layers])
    model.may_be_skipped = has_own_run
    return model


def _giving_keywords(core: Any) -> Any:
    """The schema of a call, with `dict` in the function's place."""
    if core["type"] == "definitions":
        return core | {"schema": _giving_keywords(core["schema"])}
    return {"type": "call", "arguments_schema": core["arguments_schema"], "function": dict}


def _convert(validator: Callable[[], SchemaValidator], arguments: dict[str, Any]) -> Any:
    strict = getattr(function_tools, "_strict_input_validation", lambda: None)()
    if hasattr(function_tools, "_validate_input"):
        return function_tools._validate_input(validator(), arguments, strict=strict)
    return validator().validate_python(arguments, strict=strict)


async def convert_early(call: AdmittedCall, call_next: Callable[[Any], Any], step: Any) -> Any:
    """For a call that may not pass the hook, as a task does not. What it does pass gets the
    values."""
    assert call.model is not None
    arguments = step.message.arguments or {}
    values = await call.check_converted(call.convert(arguments), arguments)
    token = converted_early.set(EarlyConversion(call.model.source, arguments, values))
    try:
        return await call_next(step)
    finally:
        converted_early.reset(token)


class _Unvalidated:
    """Stands in for the `TypeAdapter` of a function, and gives what its model gave before."""

    def __init__(self, outcome: dict[str, Any] | Exception, function: Any) -> None:
        self._outcome, self._function = outcome, function

    def validate_python(self, *_: Any, **__: Any) -> Any:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._function(**self._outcome)

    validate_json = validate_python


@cache
def hook_run() -> None:
    """Hooks the class once. A tool that is not running for an admitted call is left as it was."""
    run, get_adapter = FunctionTool.run, function_tools.get_cached_typeadapter

    def hooked_run(tool: Any, arguments: dict[str, Any]) -> Awaitable[Any]:
        call = admitted_call()
        if call is None or not call.is_for(tool.fn) or not call.needs_converted():
            return run(tool, arguments)
        return run_converted(call, tool, arguments)

    async def run_converted(call: AdmittedCall, tool: Any, arguments: dict[str, Any]) -> Any:
        outcome: Any
        try:
            early = converted_early.get()
            if early is not None and early.function is tool.fn and early.arguments == arguments:
                outcome = early.values
            else:
                outcome = await call.check_converted(call.convert(arguments), arguments)
        except Refused as refusal:
            raise exceptions.ToolError(str(refusal)) from refusal
        except Exception as error:
            outcome = error
        call.is_running = True
        _outcome.set(outcome)
        try:
            return await run(tool, arguments)
        finally:
            call.is_running = False
            _outcome.set(None)

    def hooked_get_adapter(function: Any) -> Any:
        # `run` asks for it first of all, before any other code could.
        if (outcome := _outcome.get()) is None:
            return get_adapter(function)
        _outcome.set(None)
        return _Unvalidated(outcome, function)

    FunctionTool.run = hooked_run  # type: ignore[method-assign,assignment]
    function_tools.get_cached_typeadapter = hooked_get_adapter
