"""Puts a call to a person: through the application's function, or else through the client."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _lookups
from .._events import trace
from .._native import APPROVAL_SECONDS, Question, Round, Server, setup_mistake
from .request import Rpc, to_json
from .threads import offload, within

Approve = Callable[[dict[str, Any]], Any]


class Approvals:
    def __init__(self, server: Server, approve: Approve | None) -> None:
        if approve is not None and not callable(approve):
            raise TypeError(setup_mistake("not_a_function", "approve"))
        self._server, self._approve = server, approve

    def first_round(self, rpc: Rpc) -> Round:
        capabilities, are_per_request = rpc.client_capabilities()
        state, responses = rpc.round_members()
        has_function = self._approve is not None
        return Round(
            has_function, to_json(capabilities), are_per_request, state, to_json(responses)
        )

    async def ask(self, rpc: Rpc, last: Round, question: Question) -> Round:
        """The round to admit the call again with. A failure, or silence, is a no."""
        try:
            if self._approve is None:
                result = await within(
                    APPROVAL_SECONDS, rpc.elicit(json.loads(question.elicitation))
                )
                return last.elicited(question, to_json(result))
            in_thread = partial(offload, " approvals")
            answer = _lookups.call(self._approve, json.loads(question.json), in_thread)
            return last.answered(question, await within(APPROVAL_SECONDS, answer) is True)
        except Exception as error:
            cause = None if isinstance(error, TimeoutError) else trace(error)
            refused, fault = last.unanswered(question, cause)
            self._server.log_fault(fault)
            return refused
