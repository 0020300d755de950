"""The policy holds for the values that a tool's own model makes of a call."""

from collections.abc import Iterable
from dataclasses import InitVar, dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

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
    PlainSerializer,
    SecretStr,
    field_serializer,
    model_validator,
)
from servers import Rig
from support import MODEL_KINDS
from typing_extensions import TypedDict

import argwall
from argwall._models.nodes import is_plain

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
Role = Annotated[str, AfterValidator(lambda role: role.strip().lower())]
NO_ADMIN = {"check": "args.role != 'admin'", "deny": True}


@pytest.fixture(params=MODEL_KINDS)
def rig(request):
    return Rig(request.param)


async def texts(rig, tool, table, *calls, top=None, **options):
    """What each call to `tool` gives; None for an error."""
    rig.tool(tool)
    policy = {"store": "memory", "tools": {tool.__name__: table}} | (top or {})
    argwall.protect(rig.server, policy, **options)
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


class Lowered:
    def __init__(self, name):
        self._name = name.strip().lower()

    def __str__(self):
        return self._name


class Slotted:
    __slots__ = ("_name",)
    __init__, __str__ = Lowered.__init__, Lowered.__str__


class Serialized(Lowered):
    def __init__(self, name):
        super().__init__(name)
        self.sent = name


class FileName(Serialized):
    __fspath__ = Lowered.__str__


@pytest.mark.parametrize(
    "notes",
    [
        [AfterValidator(Lowered)],
        [AfterValidator(Slotted)],
        [AfterValidator(FileName)],
        [AfterValidator(Serialized), PlainSerializer(lambda role: str(role))],
    ],
)
async def test_text_that_becomes_an_object_of_the_applications(rig, notes):
    def grant(role: Annotated[(str, *notes)]):
        return str(role)

    calls = [{"role": " Admin"}, {"role": " Editor"}]
    assert await texts(rig, grant, {"rules": [NO_ADMIN]}, *calls) == [None, "editor"]


async def test_fields_that_become_an_objects_attributes(rig):
    class Grant:
        def __init__(self, fields):
            self.role, self.connection = fields["role"].lower(), object()

    def grant(o: Annotated[dict[str, str], AfterValidator(Grant)]):
        return o.role

    table = {"rules": [{"check": "args.o.role != 'admin'"}]}
    calls = [{"o": {"role": "Admin"}}, {"o": {"role": "Editor"}}]
    assert await texts(rig, grant, table, *calls) == [None, "editor"]


class Fresh(BaseModel):
    id: str = Field(default_factory=lambda: str(uuid4()))


class Tagged(BaseModel):
    tags: list[str] = Field(default_factory=list)


class Priced(BaseModel):
    amount: Decimal = Decimal(1)


class Credit(BaseModel):
    amount: int


class Debit(Credit):
    pass


@dataclass
class Order:
    quantity: InitVar[int]

    def __post_init__(self, quantity):
        self.total = 10 * quantity


class Money(int):
    def __new__(cls, text):
        money = super().__new__(cls, text.split()[0])
        money.currency = text.split()[1]
        return money


def signed(amount):
    return (Credit if amount > 0 else Debit)(amount=abs(amount))


class Labelled:
    def __init__(self, _):
        self.label = "the same for all"


@pytest.mark.parametrize(
    ("kind", "first", "retry", "other"),
    [
        (Choices, {"filePath": "a"}, {"file_path": "a"}, {"file_path": "b"}),
        (ByName, {"file_path": "a"}, {"filePath": "a"}, {"filePath": "b"}),
        (Priced, {}, {"amount": 1}, {"amount": "1.5"}),
        (Priced, {"amount": "2.50"}, {"amount": 2.5}, {}),
        (Tagged, {}, {"tags": []}, {"tags": ["a"]}),
        (Fresh, {}, {}, {"id": "a"}),
        (Role, "a", " A", "b"),
        (set[int], [0, 8], [8, 0], [8]),
        (datetime, "2027-01-01T10:00:00Z", "2027-01-01T10:00:00.0+00:00", "2027-01-01T11:00:00Z"),
        (Annotated[int, AfterValidator(signed)], 5, 5, -5),
        (Annotated[int, AfterValidator(Order)], 2, 2, 3),
        (Annotated[str, AfterValidator(Money)], "5 EUR", "5 EUR", "5 USD"),
        (Annotated[int, AfterValidator(lambda dollars: dollars * 100)], 1, 1, 100),
        (Annotated[str, AfterValidator(Labelled)], "a", "a", "b"),
    ],
)
async def test_a_derived_key_follows_what_the_handler_gets(rig, kind, first, retry, other):
    runs = []

    def pay(o: kind):
        runs.append(o)
        return f"run {len(runs)}"

    calls = [{"o": value} for value in (first, retry, other)]
    results = await texts(rig, pay, {"idempotency": True}, *calls)
    assert [text[:5] for text in results] == ["run 1", "run 1", "run 2"]


async def test_a_budget_is_charged_what_the_handler_is_to_spend(rig):
    def pay(cents: Annotated[int, BeforeValidator(int)]):
        return f"paid {cents}"

    top = {"budgets": {"b": {"limit": 10, "per": "1d"}}}
    calls = [{"cents": "6"}, {"cents": "6"}, {"cents": 4}]
    results = await texts(rig, pay, {"spends": {"b": "args.cents"}}, *calls, top=top)
    assert results == ["paid 6", None, "paid 4"]


def test_a_model_that_converts_nothing_is_plain():
    class Line(BaseModel):
        sku: str
        count: int = 1
        parts: "list[Line] | None" = None

    assert is_plain(Line.__pydantic_core_schema__)
    for model in (Choices, Fresh, Priced, Tree):
        assert not is_plain(model.__pydantic_core_schema__)


@pytest.mark.parametrize(
    ("kind", "check", "good", "bad"),
    [
        (timedelta, "duration(args.o) <= duration('800d')", "P365D", "P801D"),
        (datetime, "timestamp(args.o) < timestamp('2030-01-01')", "2029-01-01", "2031-01-01"),
        (time, "args.o <= '17:00'", "17:00", "17:01"),
        (Annotated[float, AfterValidator(lambda x: x * 1e308)], "args.o < 1e308", 0.5, 10),
        (
            Annotated[str, AfterValidator(lambda s: s if s.islower() else Plain(s))],
            "args.o != 'a'",
            "b",
            "A",
        ),
    ],
)
async def test_a_rule_reads_a_converted_value_as_it_was_meant(rig, kind, check, good, bad):
    def plan(o: kind, most: float = float("inf"), least: float = float("nan")):
        return "planned"

    calls = [{"o": good}, {"o": bad}]
    assert await texts(rig, plan, {"rules": [{"check": check}]}, *calls) == ["planned", None]
