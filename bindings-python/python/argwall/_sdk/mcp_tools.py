"""The tools of `mcp`'s high-level servers, which differ little between its major versions.

`Tool.run` is hooked to run the tool's model itself, once, and hand the SDK the outcome. So the
policy can be checked on the converted values, and the SDK decodes no string that has been checked
as one.
"""

from collections.abc import Awaitable
from functools import cache
from typing import Any

from .._models.model import Model
from .admitted import AdmittedCall, Refused, admitted_call, overrides_run
from .entries import ToolEntries
from .request import ToolEntry


class _Conversion:
    """Takes the place of a call's arguments: the model's instance, or what it raised."""

    __slots__ = ("outcome",)
    outcome: Any


class HighLevelTools:
    def __init__(self, manager: Any, tool_class: Any, tool_error: Any) -> None:
        self.by_name: dict[str, Any] = manager._tools
        self.get, self.entries = manager.get_tool, ToolEntries()
        self._metadata_class = tool_class.model_fields["fn_metadata"].annotation
        self._tool_class = tool_class
        _hook(tool_class, self._metadata_class, tool_error)

    def model(self, tool: Any) -> Model | None:
        """None for a tool that has its own way to run."""
        if tool is None or overrides_run(tool, self._tool_class):
            return None
        if type(tool.fn_metadata) is not self._metadata_class:
            return None
        return self.entries.model(tool.name, _model, tool.fn_metadata.arg_model)

    def entry(self, name: str) -> ToolEntry | None:
        tool = self.get(name)
        if tool is None:
            return None
        # The SDK wraps any other result for some revisions, after the model has checked it.
        outputs = tool.output_schema
        outputs = outputs if outputs and outputs.get("type") == "object" else None
        model = self.model(tool)
        return self.entries.entry(name, tool.description, tool.parameters, outputs, model)

    def all_entries(self) -> list[ToolEntry]:
        return [entry for name in list(self.by_name) if (entry := self.entry(name))]


def _model(arg_model: Any) -> Model:
    return Model(arg_model, arg_model.__pydantic_core_schema__, arg_model.model_validate)


@cache
def _hook(tool_class: Any, metadata_class: Any, tool_error: type[Exception]) -> None:
    """Hooks the classes once. A tool that is not running for an admitted call is left as it was."""
    run, decode = tool_class.run, metadata_class.pre_parse_json

    def hooked_run(tool: Any, arguments: Any, *rest: Any, **keywords: Any) -> Awaitable[Any]:
        call = admitted_call()
        if call is None or not call.is_for(tool.fn_metadata.arg_model):
            return run(tool, arguments, *rest, **keywords)  # type: ignore[no-any-return]
        return run_converted(call, tool, arguments, rest, keywords)

    async def run_converted(
        call: AdmittedCall, tool: Any, arguments: Any, rest: Any, keywords: Any
    ) -> Any:
        try:
            arguments = decoded(call, tool.fn_metadata, arguments)
            outcome = call.convert(arguments)
            if call.permit.reads_arguments:
                outcome = await call.check_converted(outcome, arguments)
        except Refused as refusal:
            raise tool_error(str(refusal)) from None
        except Exception as error:
            outcome = error
        call.is_running, conversion = True, _Conversion()
        conversion.outcome = outcome
        try:
            return await run(tool, conversion, *rest, **keywords)
        finally:
            call.is_running = False

    def decoded(call: AdmittedCall, metadata: Any, arguments: dict[str, Any]) -> Any:
        """The SDK tries each string as JSON, so "null" could become None. It still may where no
        schema has accepted the string."""
        if call.permit.is_observed or not call.permit.is_valid:
            return decode(metadata, arguments)
        keys = call.model.converted_keys if call.model else ()
        if not keys:
            return arguments
        return arguments | decode(metadata, {k: arguments[k] for k in keys if k in arguments})

    def hooked_decode(metadata: Any, arguments: Any) -> Any:
        if type(arguments) is not _Conversion:
            return decode(metadata, arguments)
        if isinstance(arguments.outcome, Exception):
            raise arguments.outcome
        # pydantic takes an instance of the model as it is.
        return arguments.outcome

    tool_class.run, metadata_class.pre_parse_json = hooked_run, hooked_decode
