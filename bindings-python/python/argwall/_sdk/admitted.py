"""A call between its admission and its end: the second check, on the values that a model makes."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import takewhile
from typing import Any

from pydantic import ValidationError

from .._current import CheckedCall, current
from .._models import exact, values
from .._models.model import Model
from .._native import Caller, Permit, Reply, check_converted
from .threads import offload

LookUp = Callable[[Any], Awaitable[Any]]
"""Answers a step for as long as it waits for records, and gives what it comes to."""


class Refused(Exception):
    """Carries the second check's refusal out through the SDK, which has not started the handler."""


class AdmittedCall(CheckedCall):
    is_converted = False
    """Whether its model has run."""
    is_running = False
    """Whether its tool is under way, so that any that starts now is another call."""
    rejection: ValidationError | None = None
    """The model's refusal of the arguments."""
    refusal: Reply | None = None
    """The policy's refusal of the converted values, or the replay that answers them."""

    def __init__(
        self,
        name: str,
        arguments: dict[str, Any],
        caller: Caller,
        records: dict[str, Any],
        permit: Permit,
        model: Model | None,
        look_up: LookUp,
        may_block: bool,
    ) -> None:
        super().__init__(name, arguments, caller, records)
        self.permit, self.model, self._look_up = permit, model, look_up
        self.outer = outer if isinstance(outer := current.get(), AdmittedCall) else None
        self.original = arguments.copy()
        """The arguments, whatever the handler takes out of them."""
        self.may_block = may_block
        """Whether a check may wait for a disk or a network."""

    def is_for(self, source: object) -> bool:
        """Whether a tool whose model is made from `source`, and is about to run, is this call's."""
        return self.model is not None and self.model.source is source and not self.is_running

    def needs_converted(self) -> bool:
        """Whether a policy reads the values. With a server mounted in another, there may be two."""
        if self.outer is None:
            return self.permit.reads_arguments
        return any(call.permit.reads_arguments for call in self._same_tool())

    def convert(self, arguments: dict[str, Any]) -> Any:
        assert self.model is not None
        self.is_converted, self.rejection = True, None
        try:
            return self.model.convert(arguments)
        except ValidationError as error:
            self.rejection = error
            raise

    async def check_converted(self, converted: Any, sent: dict[str, Any]) -> Any:
        """The values to give the handler. Raises `Refused`."""
        for call in self._same_tool():
            call.is_converted = True
            if call.permit.reads_arguments:
                converted = await call._check(converted, sent)
        return converted

    def _same_tool(self) -> list["AdmittedCall"]:
        calls = [self]
        while self.model and (outer := calls[-1].outer) and outer.is_for(self.model.source):
            calls.append(outer)
        return calls

    async def _check(self, converted: Any, sent: dict[str, Any]) -> Any:
        assert self.model is not None
        try:
            text = values.to_json(converted, self.model.root, sent)
        except (ValueError, RecursionError):
            text = b"NaN"  # It is refused as malformed.
        for_key = exact.to_json(converted) if self.permit.stores_result else None
        check = partial(check_converted, self.permit, text, for_key, self.may_block)
        step = await offload(self.name, check) if self.may_block else check()
        step = await self._look_up(step)
        if isinstance(step, Reply):
            self.refusal = step
            raise Refused(step.message)
        if step is None:
            return converted
        return values.with_changes(converted, self.model.root, json.loads(text), json.loads(step))


def admitted_call() -> AdmittedCall | None:
    """The current call, unless it is one that answers a lookup."""
    call = current.get()
    return call if isinstance(call, AdmittedCall) else None


def note_exception(error: BaseException | None) -> None:
    if (call := current.get()) is not None:
        call._raised = error


def overrides_run(tool: Any, hooked_class: type) -> bool:
    """Whether a tool may get to its function without passing the hook on `hooked_class.run`."""
    if type(tool) is hooked_class:
        return "run" in tool.__dict__
    owners = [tool, *takewhile(lambda kind: kind is not hooked_class, type(tool).__mro__)]
    return any("run" in vars(owner) for owner in owners)
