"""`protect` over stdio and Streamable HTTP. Run as a script, it is the server for stdio."""

import sys

import pytest
from servers import KINDS, NEW, OLD, REVISIONS, Rig, serving

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]


def whoami(cents: int = 1) -> str:
    caller = argwall.current_call().caller
    return f"{caller.get('id')} {caller.get('tenant')} {'session' in caller}"


def audit() -> str:
    return "audited"


def guarded(rig: Rig) -> Rig:
    rig.tool(whoami)
    rig.tool(audit)
    argwall.protect(rig.server, {"rate": "3/h", "tools": {"audit": {"scopes": ["admin"]}}})
    return rig


@pytest.mark.parametrize("kind", KINDS)
async def test_stdio_has_one_identified_caller(kind: str) -> None:
    async with Rig(kind, REVISIONS[-1]).connect_stdio(__file__, kind) as client:
        assert list(await client.tools()) == ["whoami"]
        assert "must be an integer" in (await client.call("whoami", cents="1"))["text"]
        assert [(await client.call("whoami"))["isError"] for _ in range(3)] == [False, False, True]


async def test_http_takes_the_caller_from_each_requests_token(rig: Rig) -> None:
    async with (
        serving(guarded(rig).app()) as url,
        rig.connect_http(url, "ada,north,admin") as ada,
        rig.connect_http(url, "bob,south") as bob,
    ):
        assert (await ada.call("whoami"))["text"] == f"ada north {rig.revision == OLD}"
        assert sorted(await ada.tools()) == ["audit", "whoami"]
        assert list(await bob.tools()) == ["whoami"]
        assert (await ada.call("audit"))["text"] == "audited"
        # The same session goes on with a token that has lost its scope.
        ada.headers["authorization"] = "Bearer ada,north"
        assert "denied" in (await ada.call("audit"))["text"]
        assert (await ada.call("whoami"))["isError"]
        assert (await bob.call("whoami"))["text"].startswith("bob south")


async def test_a_made_up_session_header_names_nobody(rig: Rig) -> None:
    async with (
        serving(guarded(rig).app(stateless=rig.revision != NEW)) as url,
        rig.connect_http(url, **{"mcp-session-id": "mine"}) as client,
    ):
        # Unidentified callers have no overall rate.
        for _ in range(4):
            assert (await client.call("whoami"))["text"] == "None None False"


if __name__ == "__main__":
    guarded(Rig(sys.argv[1])).run_stdio()
