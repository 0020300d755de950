"""The policy holds for the values that a tool's own model makes of a call."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    SecretStr,
    field_serializer,
    model_validator,
)
from servers import Rig
from support import MODEL_KINDS
from typing_extensions import TypedDict

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
Role = Annotated[str, AfterValidator(lambda role: role.strip().lower())]
NO_ADMIN = {"check": "args.role != 'admin'", "deny": True}


@pytest.fixture(params=MODEL_KINDS)
def rig(request):
    return Rig(request.param)


async def texts(rig, tool, table, *calls, **options):
    """What each call to `tool` gives; None for an error."""
    rig.tool(tool)
    argwall.protect(rig.server, {"store": "memory", "tools": {tool.__name__: table}}, **options)
    async with rig.connect() as client:
        assert tool.__name__ in await client.tools()
        results = [await client.call(tool.__name__, **arguments) for arguments in calls]
    for result in results:
        assert "unavailable" not in result["text"] and "Internal error" not in result["text"]
    return [None if result["isError"] else result["text"] for result in results]


def inside(folder, field):
    return {"fields": {field: {"path": {"roots": [str(folder)]}}}}


async def test_a_decimal_sent_as_text(rig):
    def pay(amount: Decimal):
        return f"paid {amount}"

    table = {
        "fields": {"amount": {"schema": {"maximum": 100}}},
        "rules": [{"check": "args.amount != 0"}],
    }
    amounts = ["5000", "1e3", "100.000000000000000001", "0", "0.00", 5000, "99.50", 7]
    results = await texts(rig, pay, table, *({"amount": amount} for amount in amounts))
    assert results == [None] * 6 + ["paid 99.50", "paid 7"]


async def test_a_converter_runs_once_and_cannot_pass_a_rule(rig):
    seen = []

    def grant(role: Annotated[Role, BeforeValidator(lambda role: seen.append(role) or role)]):
        return role

    calls = [{"role": " Admin"}, {"role": " Editor"}]
    assert await texts(rig, grant, {"rules": [NO_ADMIN]}, *calls) == [None, "editor"]
    assert seen == [" Admin", " Editor"]


class ByName(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    file_path: str = Field(alias="filePath")


class Choices(BaseModel):
    file_path: str = Field(validation_alias=AliasChoices("filePath", "file_path"))


class Renaming(BaseModel):
    file_path: str = Field(alias="filePath")

    @model_validator(mode="before")
    @classmethod
    def rename(cls, data):
        return {"filePath": data.get("file_path", data.get("filePath"))}


class Masking(Choices):
    @field_serializer("file_path")
    def hide(self, _):
        return "hidden"


@dataclass(frozen=True)
class Plain:
    file_path: Annotated[str, Field(validation_alias=AliasChoices("filePath", "file_path"))]


class Typed(TypedDict):
    file_path: Annotated[str, Field(validation_alias=AliasChoices("filePath", "file_path"))]


@pytest.mark.parametrize("model", [ByName, Choices, Renaming, Masking, Plain, Typed])
async def test_a_guarded_field_under_another_name(rig, model, tmp_path):
    def read(o: model):
        return o["file_path"] if model is Typed else o.file_path

    calls = [
        {"o": {name: path}} for path in ("/etc/passwd", "a") for name in ("filePath", "file_path")
    ]
    results = await texts(rig, read, inside(tmp_path, "o/filePath"), *calls)
    assert results == [None, None, str(tmp_path / "a"), str(tmp_path / "a")]


async def test_an_alias_path(rig, tmp_path):
    class Options(BaseModel):
        path: Path = Field(validation_alias=AliasChoices("path", AliasPath("paths", 0)))

    def read(o: Options):
        return repr(o.path)

    calls = [{"o": {"paths": [path]}} for path in ("/etc/passwd", "a")]
    assert await texts(rig, read, inside(tmp_path, "o/path"), *calls) == [
        None,
        repr(tmp_path / "a"),
    ]


async def test_a_policy_cannot_name_an_alias(rig, tmp_path, caplog):
    def read(o: Choices):
        raise AssertionError

    rig.tool(read)
    argwall.protect(rig.server, {"tools": {"read": inside(tmp_path, "o/file_path")}})
    async with rig.connect() as client:
        assert "unavailable" in (await client.call("read", o={"filePath": "/etc/passwd"}))["text"]
    assert "filePath" in caplog.text


async def test_json_text(rig, tmp_path):
    def read(o: Json[Choices]):
        return o.file_path

    calls = [{"o": f'{{"filePath": "{path}"}}'} for path in ("/etc/passwd", "a")]
    results = await texts(rig, read, inside(tmp_path, "o/filePath"), *calls)
    assert results == [None, str(tmp_path / "a")]


async def test_a_default_factory(rig, tmp_path):
    defaults = iter(["/etc/passwd", "1.txt", "2.txt"])

    def write(path: Annotated[str, Field(default_factory=lambda: next(defaults))]):
        return path

    results = await texts(
        rig, write, inside(tmp_path, "path") | {"fill_defaults": True}, {}, {}, {}
    )
    assert results == [None, str(tmp_path / "1.txt"), str(tmp_path / "2.txt")]


class Tree(BaseModel):
    path: Annotated[str, AfterValidator(lambda path: path.replace("\\", "/"))]
    kids: list["Tree"] = []


async def test_a_recursive_model(rig, tmp_path):
    def walk(o: Tree):
        return o.kids[0].kids[0].path

    calls = [
        {"o": {"path": "a", "kids": [{"path": "b", "kids": [{"path": path}]}]}}
        for path in ("/etc/passwd", "c")
    ]
    assert await texts(rig, walk, inside(tmp_path, "o/path"), *calls) == [None, str(tmp_path / "c")]


async def test_an_iterable(rig):
    def grant(roles: Iterable[Role]):
        return " ".join(roles)

    table = {"rules": [{"check": "!('admin' in args.roles)"}]}
    calls = [{"roles": ["ADMIN"]}, {"roles": ["A", "B"]}]
    assert await texts(rig, grant, table, *calls) == [None, "a b"]


async def test_a_lookup_gets_the_converted_key(rig):
    users = {"Ada": {"name": "a decoy"}, "ada": {"name": "Ada"}, "Bob": {"name": "a decoy"}}

    def greet(user: Role):
        return argwall.current_call().records["user"]["name"]

    table, calls = {"lookups": {"user": {"by": "user"}}}, [{"user": "Ada"}, {"user": "Bob"}]
    assert await texts(rig, greet, table, *calls, lookups={"user": users.get}) == ["Ada", None]


async def test_a_refusal_of_converted_values_frees_the_key(rig):
    def grant(role: Role):
        return role

    table = {"rules": [NO_ADMIN], "idempotency": {"key": "key"}}
    calls = [{"role": " Admin", "key": "k"}, {"role": "editor", "key": "k"}]
    assert await texts(rig, grant, table, *calls) == [None, "editor"]


async def test_a_secret_is_checked_and_a_null_default_is_absent(rig):
    def log_in(password: Annotated[SecretStr, BeforeValidator(str.strip)], days: int | None = None):
        return "in"

    rules = [{"check": "size(args.password) >= 4"}, {"check": "!has(args.days) || args.days < 9"}]
    calls = [{"password": "a     "}, {"password": "abcd"}]
    assert await texts(rig, log_in, {"rules": rules}, *calls) == [None, "in"]


@pytest.mark.parametrize("table", [{}, {"rules": [{"check": "args.user != ''"}]}])
async def test_a_validators_message_quotes_no_secret(rig, table):
    def refuse(value: Any):
        raise ValueError(f"{value!r} is too weak")

    def sign_up(
        user: Annotated[str, AfterValidator(refuse)],
        password: Annotated[str, AfterValidator(refuse)],
    ):
        raise AssertionError

    rig.tool(sign_up)
    argwall.protect(rig.server, {"errors": "shown", "tools": {"sign_up": table}})
    async with rig.connect() as client:
        result = await client.call("sign_up", user="ada", password="hunter2")
    assert "'ada' is too weak" in result["text"] and "'***' is too weak" in result["text"]
    assert "hunter2" not in str(result)
