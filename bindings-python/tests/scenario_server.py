"""The server program for tests/cases/adapters. Its argument is `high`, `low` or `fastmcp`."""

import base64
import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp import types
from mcp.server.auth.provider import AccessToken
from pydantic import Field
from servers import Rig

import argwall

scenario = json.loads(Path(os.environ["SCENARIO"]).read_text())
rig, payments = Rig(sys.argv[1]), []
# With no return annotation, a tool has no `outputSchema`.


def echo(text: str, times: Annotated[int, Field(ge=1, le=3)] = 1):
    return text * times


async def pay(cents: int, waitMs: int = 0):
    payments.append(cents)
    number = len(payments)
    await anyio.sleep(waitMs / 1000)
    return f"receipt {number}"


def runs():
    return str(len(payments))


def read_file(path: str):
    return path


def wipe():
    return "wiped"


def crash():
    raise RuntimeError("hunter2")


def decline():
    return refusal("not today")


def get_order(orderId: str):
    return '{"cents": 500, "tenant": "north"}' if orderId == "o1" else refusal("no such order")


def refund(orderId: str, cents: int):
    return "refunded"


def add_late():
    def late(n: int):
        return "late"

    rig.tool(late)
    return "added"


def refusal(text):
    if rig.kind == "low" and hasattr(rig.server, "add_request_handler"):
        return types.CallToolResult(content=[{"type": "text", "text": text}], is_error=True)
    raise rig.tool_error(text)


class UncheckedJwts:
    async def verify_token(self, token):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return AccessToken(token=token, client_id="app", scopes=claims.get("scope", "").split())


if "pages" in scenario:
    pages = {page["cursor"]: page["result"] for page in scenario["pages"]}
    rig._page = lambda cursor: types.ListToolsResult.model_validate(pages[cursor])
    names = {tool["name"] for page in pages.values() for tool in page["tools"]}
    rig.functions = {name: lambda name=name, **_: f"ran {name}" for name in names}
else:
    for tool in (echo, pay, runs, read_file, wipe, crash, decline, get_order, refund, add_late):
        rig.tool(tool)

events = logging.StreamHandler()
logging.getLogger("argwall").addHandler(events)
logging.getLogger("argwall").propagate = False
if scenario["policy"]:
    argwall.protect(rig.server, scenario["policy"], caller=scenario.get("caller"))

if "port" in scenario:
    uvicorn.run(rig.app(verifier=UncheckedJwts()), port=scenario["port"], log_config=None)
else:
    rig.run_stdio()
