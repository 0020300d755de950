"""Approval by a person: through the client in both revisions, or through the server's function."""

import sqlite3
from contextlib import closing

import pytest
from mcp import types
from servers import KINDS, NEW, REVISIONS, ProtocolError, Rig

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
POLICY = {
    "store": "memory",
    "tools": {"pay": {"approval": {"when": "args.cents > 100"}, "idempotency": {"key": "key"}}},
}
with_rounds = pytest.mark.parametrize("kind", KINDS if NEW in REVISIONS else [])


def paying(rig, policy=POLICY, **options):
    paid = []

    def pay(cents: int, password: str = ""):
        paid.append(cents)
        return "paid"

    rig.tool(pay)
    argwall.protect(rig.server, policy, **options)
    return paid


def answering(*actions):
    """The messages that a client's user is shown, and the client's function that shows them."""
    shown, left = [], list(actions)

    async def elicit(context, params):
        shown.append(params.message)
        return types.ElicitResult(action=left.pop(0), content={})

    return shown, elicit


async def test_the_clients_user_is_asked(rig):
    paid, (shown, elicit) = paying(rig), answering("accept", "decline", "cancel")
    async with rig.connect(elicitation_callback=elicit) as client:
        assert (await client.call("pay", cents=5, key="a"))["text"] == "paid"
        assert (await client.call("pay", cents="500", key="b"))["isError"] and not shown
        assert (await client.call("pay", cents=500, password="hunter2", key="b"))["text"] == "paid"
        assert (
            "Replayed" in (await client.call("pay", cents=500, password="hunter2", key="b"))["text"]
        )
        for _ in range(2):
            assert "approv" in (await client.call("pay", cents=600, key="c"))["text"]
    assert paid == [5, 500] and len(shown) == 3
    assert "500" in shown[0] and "hunter2" not in shown[0]


@pytest.mark.parametrize(("seconds", "runs"), [(240, [500]), (301, [])])
async def test_an_approval_expires(rig, tmp_path, seconds, runs):
    paid = paying(rig, POLICY | {"store": f"sqlite:{tmp_path / 'a.db'}"})

    async def accept_late(context, params):
        with closing(sqlite3.connect(tmp_path / "a.db")) as store, store:
            aged = store.execute("UPDATE records SET expires = expires - ?", [seconds * 1000])
            assert aged.rowcount == 1
        return types.ElicitResult(action="accept", content={})

    async with rig.connect(elicitation_callback=accept_late) as client:
        result = await client.call("pay", cents=500, key="a")
    assert paid == runs and ("expired" in result["text"]) == (not runs)


async def test_with_nobody_to_ask_the_call_is_denied(rig):
    paid = paying(rig)
    async with rig.connect() as client:
        assert "approv" in (await client.call("pay", cents=500, key="a"))["text"]
    assert paid == []


async def test_the_servers_function_is_asked_in_place_of_the_client(rig):
    asked = []

    def approve(question):
        asked.append(question)
        return {200: True, 300: False, 400: "yes"}[question["arguments"]["cents"]]

    paid, (shown, elicit) = paying(rig, approve=approve, caller={"id": "ada"}), answering()
    async with rig.connect(elicitation_callback=elicit) as client:
        for cents in (200, 300, 400, 500):
            await client.call("pay", cents=cents, password="hunter2", key=str(cents))
    assert paid == [200] and not shown
    assert (asked[0]["tool"], asked[0]["caller"]["id"]) == ("pay", "ada")
    assert "hunter2" not in str(asked)


@with_rounds
async def test_an_approval_is_for_one_call_by_one_caller(kind):
    rig, caller = Rig(kind, NEW), {"id": "ada"}
    paid = paying(rig, caller=lambda: caller)

    async def send(arguments, asking=None, state=None):
        answer = (
            {name: types.ElicitResult(action="accept") for name in asking.input_requests}
            if asking
            else None
        )
        state = state or (asking and asking.request_state)
        try:
            return await client.client.session.call_tool(
                "pay",
                arguments,
                input_responses=answer,
                request_state=state,
                allow_input_required=True,
            )
        except ProtocolError:  # The SDK's own seal on the state is broken.
            return None

    async with rig.connect(elicitation_callback=answering()[1]) as client:
        arguments = {"cents": 500, "key": "a"}
        asking = await send(arguments)
        await send(arguments | {"cents": 900}, asking)
        await send(arguments, asking, "argwall-asked." + "0" * 32)
        caller["id"] = "bob"
        await send(arguments, asking)
        assert paid == []
        caller["id"] = "ada"
        await send(arguments, asking := await send(arguments))
        await send(arguments | {"key": "c"}, asking)
    assert paid == [500]


@with_rounds
async def test_an_approved_tool_can_ask_for_input_itself(kind):
    rig, rounds, (shown, elicit) = Rig(kind, NEW), [], answering("accept")

    def pay(cents: int):
        rounds.append(None)
        return types.InputRequiredResult(request_state="more") if len(rounds) < 3 else "paid"

    rig.tool(pay)
    argwall.protect(rig.server, POLICY)
    async with rig.connect(elicitation_callback=elicit) as client:
        assert (await client.call("pay", cents=500, key="a"))["text"] == "paid"
    assert len(shown) == 1
