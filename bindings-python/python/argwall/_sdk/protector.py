"""Takes a server's `tools/list` and `tools/call` through the native `Server`, whatever its SDK."""

import json
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any, cast

from anyio import CancelScope
from anyio.lowlevel import checkpoint_if_cancelled

from .. import _lookups
from .._current import current
from .._events import trace
from .._guard import Claims, Policy
from .._lookups import Lookups
from .._native import Caller, Permit, Reply, Server, Snapshot, Waiting
from .._thrown import ShownErrors
from .admitted import AdmittedCall
from .approvals import Approvals, Approve
from .callers import Callers
from .endings import end_with_failure
from .lists import ToolLists
from .records import fetch_records
from .reload import ListChanges
from .request import Request, ToolEntry, data_json, to_json
from .threads import offload


class Protector:
    def __init__(
        self,
        policy: Policy | None,
        lookups: Lookups | None,
        caller: Claims | Callable[..., Any] | None,
        approve: Approve | None,
        shown_errors: ShownErrors,
    ) -> None:
        self._lookups, self.shown_errors = _lookups.copied(lookups), shown_errors
        self.server = Server(policy, list(self._lookups))
        self._end_with_failure = partial(end_with_failure, shown=shown_errors)
        self.callers = Callers(self.server, caller)
        self._approvals = Approvals(self.server, approve)
        self.lists = ToolLists(self.server)
        self.list_changes = ListChanges(self.server)

    async def listed(
        self, request: Request, page: list[ToolEntry], is_whole: bool, caller: Caller | None = None
    ) -> Snapshot:
        """The snapshot for a page that the server is about to send."""
        audience = None if request.registry is not None else caller
        snapshot = self.server.snapshot(audience, None)
        if (
            snapshot is not None
            and (not is_whole or snapshot.size == len(page))
            and all(snapshot.has_entry(entry.name, entry.json) for entry in page)
        ):
            return snapshot
        if is_whole or audience is None:
            return await self.lists.learn(request, audience, page)
        return await self.lists.read(request, audience)

    async def call(self, request: Request, name: str, sent: dict[str, Any] | None) -> Any:
        """The SDK's result for a call."""
        sent, rpc = sent or {}, request.rpc
        caller = self.callers.at_hand(rpc) or await self.callers.of(request)
        snapshot, entry = await self._find(request, caller, name)
        offered = request.registry if entry is None else None
        records: dict[str, Any] = {}
        look_up = partial(self._look_up, request, caller, name, records)
        step: Any
        if snapshot.starts_at_once(name):
            may_block, round_ = False, rpc.is_continuation
            step = snapshot.start(name, sent, caller, rpc.id, rpc.traceparent, round_, offered)
        else:
            may_block = snapshot.may_block(name)
            step = await self._admit(request, snapshot, (name, sent, caller), offered, records)
        if type(step) is not Permit:
            return (
                self._reply(request, step, caller) if type(step) is Reply else request.answer(step)
            )

        model = request.model(name) if entry is None else entry.model
        changed = step.changed_arguments
        arguments = sent if changed is None else changed
        call = AdmittedCall(name, arguments, caller, records, step, model, look_up, may_block)
        token = current.set(call)
        try:
            return await self._run(request, snapshot, caller, call, changed)
        finally:
            step.abandon()
            current.reset(token)

    async def _admit(
        self,
        request: Request,
        snapshot: Snapshot,
        call: tuple[str, dict[str, Any], Caller],
        offered: Container[str] | None,
        records: dict[str, Any],
    ) -> Permit | Reply | dict[str, Any]:
        """Waits for the store, `records` and a person. A dict is a question for the client."""
        (name, _, caller), rpc = call, request.rpc
        round_ = self._approvals.first_round(rpc) if snapshot.may_need_approval(name) else None
        if round_ is not None and round_.forwarded is not None:
            request.replace_round(*round_.forwarded)
        threads = name if snapshot.has_tool(name) else ""
        run = partial(offload, threads) if snapshot.may_block(name) else _lookups.inline
        while True:
            facts = (rpc.id, rpc.traceparent, round_ or rpc.is_continuation, offered)
            step = await run(snapshot.start, *call, *facts)
            if type(step) is Waiting:
                step = await self._look_up(request, caller, name, records, step)
            if isinstance(step, Permit):
                step.complete_records(records)
                return step
            if round_ is None or (question := step.question) is None:
                return cast(Reply, step)
            if round_.asks_by_result:
                return dict(json.loads(question.input_required))
            round_ = await self._approvals.ask(rpc, round_, question)
            records.clear()

    async def _find(
        self, request: Request, caller: Caller, name: str
    ) -> tuple[Snapshot, ToolEntry | None]:
        """The tools to check a call against, and its own if the server can tell which that is."""
        try:
            entry = (
                await request.find(name) if request.waits_to_find else request.entry_at_hand(name)
            )
            if entry is not None:
                known = self.server.snapshot(None, name)
                snapshot = known or await self.lists.registered(request, name)
                return snapshot.with_tool(name, entry.json), entry
            if request.registry is not None:
                return await self.lists.registered(request, None), None
            return await self.lists.offered(request, caller, name), None
        except Exception as error:
            return self.server.without_tools(trace(error)), None

    async def _run(
        self,
        request: Request,
        snapshot: Snapshot,
        caller: Caller,
        call: AdmittedCall,
        changed: dict[str, Any] | None,
    ) -> Any:
        name, permit, server = call.name, call.permit, self.server
        if permit.may_block:
            await _release_if_cancelled(name, permit)
        raised = result = None
        end: Callable[..., dict[str, Any] | None]
        ending: tuple[Any, ...]
        try:
            result = await request.run(changed)
            is_error, result_type, data = request.summary(result)
            if result_type == "task":
                server.watch_task(snapshot, name, caller, to_json(request.wire(result)))
            elif permit.reads_arguments and not call.is_converted and not is_error:
                # Something answered in the handler's place, as a cache does.
                await _check_in_place_of_handler(call, result_type)
            if is_error and call._raised is not None:
                end, ending = self._end_with_failure, (request, snapshot, call, call._raised)
            elif result_type == "input_required":
                end, ending = permit.input_required, (to_json(request.wire(result)),)
            elif not permit.needs_result:
                end, ending = permit.unread, (is_error, result_type)
            elif is_error or data is None or permit.stores_result:
                end, ending = permit.result, (to_json(request.wire(result)),)
            else:
                end, ending = permit.result, (data_json({"structuredContent": data}),)
        except Exception as error:
            raised = error
            end, ending = self._end_with_failure, (request, snapshot, call, error)
        if call.refusal is not None:
            return self._reply(request, call.refusal, caller)
        replacement = await _shielded(name, end, *ending) if permit.may_block else end(*ending)
        if replacement is not None:
            return request.answer(server.answer_in_place(replacement, *request.rpc.task_members()))
        if raised is not None:
            raise raised
        return result

    def describe(
        self, request: Request, snapshot: Snapshot, names: Sequence[str], caller: Caller
    ) -> tuple[dict[str, dict[str, Any]], bool]:
        """The tools as the caller is to see them; and whether another caller may see others."""
        self.list_changes.add(request.rpc)
        asked = {"tools": [{"name": name} for name in names], "cacheScope": ""}
        page = snapshot.list_page(data_json(asked), caller)
        if isinstance(page, tuple):
            raise request.rpc.protocol_error(*page)
        tools = page["tools"]
        return {tool["name"]: tool for tool in tools}, page["cacheScope"] == "private"

    def _reply(self, request: Request, reply: Reply, caller: Caller) -> Any:
        return request.answer(self.server.answer(reply, caller, *request.rpc.task_members()))

    async def _look_up(
        self, request: Request, caller: Caller, name: str, found: dict[str, Any], step: Any
    ) -> Any:
        fetch = partial(fetch_records, self._lookups, self.shown_errors, request, caller)
        return await _lookups.look_up_async(step, fetch, found, partial(offload, name))


def edited(tool: Any, seen: dict[str, Any], schema_attribute: str) -> Any:
    """An SDK's tool, with the description and schema of `seen`."""
    if "inputSchema" not in seen:  # Nothing is compiled, and everything is only observed.
        return tool
    edits = {"description": seen.get("description"), schema_attribute: seen["inputSchema"]}
    edits = {name: value for name, value in edits.items() if value != getattr(tool, name)}
    return tool.model_copy(update=edits) if edits else tool


async def _check_in_place_of_handler(call: AdmittedCall, result_type: str | None) -> None:
    if result_type == "input_required":
        return
    call.permit.note_answered()
    try:
        await call.check_converted(call.convert(call.arguments), call.arguments)
    except Exception:
        if not call.permit.is_observed:
            raise


async def _shielded(name: str, end: Callable[..., Any], *arguments: Any) -> Any:
    """Stores an outcome even if the client has stopped waiting, so that its retry is answered."""
    with CancelScope(shield=True):
        return await offload(name, end, *arguments)


async def _release_if_cancelled(name: str, permit: Permit) -> None:
    """Frees the key of a call that was cancelled while the store was admitting it."""
    try:
        await checkpoint_if_cancelled()
    except BaseException:
        await _shielded(name, permit.rejected)
        raise
