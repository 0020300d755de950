"""A server that works bare works guarded: each pydantic type with its edge values, on both."""

import collections
import dataclasses
import enum
import ipaddress
import re
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import pydantic as p
import pytest
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema
from servers import ProtocolError, Rig
from support import MODEL_KINDS
from typing_extensions import TypedDict

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]


class Colour(enum.Enum):
    RED = "red"

    @classmethod
    def _missing_(cls, value):
        return cls.RED if str(value).lower() == "red" else None


class Level(enum.IntEnum):
    LOW = 1


class Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)
    user_id: int
    nick_name: str | None = None


class Tidy(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)
    code: str = Field(max_length=2, pattern="^[a-z0-9]+$")


class PythonRe(BaseModel):
    model_config = ConfigDict(regex_engine="python-re")
    word: str = Field(pattern=r"^(?!no)\w+$")


class FromText(BaseModel):
    x: int

    @p.model_validator(mode="before")
    @classmethod
    def read(cls, data):
        return {"x": data} if isinstance(data, int | str) else data


class Split(BaseModel):
    tags: list[str] = Field(max_length=3)

    @p.field_validator("tags", mode="before")
    @classmethod
    def split(cls, tags):
        return tags.split(",") if isinstance(tags, str) else tags


class Cat(BaseModel):
    kind: Literal["cat"]
    born: datetime


class Dog(BaseModel):
    kind: Literal["dog"]
    name: Annotated[str, Field(pattern=r"^\w+$")]


class Node(BaseModel):
    at: time
    next: "Node | None" = None


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")
    x: int


class Point(NamedTuple):
    day: date
    n: int = 0


class Row(TypedDict, total=False):
    at: datetime


@dataclasses.dataclass
class Span:
    length: timedelta


def matching(pattern):
    return Annotated[str, Field(pattern=pattern)]


MOMENTS = ["2027-01-05T10:00:00", "2027-01-05 10:00", "2027-01-05", "2027-01-05t10:00:00z"]
MOMENTS += ["2027-01-05T10:00:00+0530", "2027-01-05_10:00:00,5Z", "1700000000", "-1.5"]
MOMENTS += ["2027-02-30T10:00:00Z", "next Tuesday", "2016-12-31T23:59:60Z"]
UUID_TEXT = "123e4567-e89b-42d3-a456-426614174000"
URLS = ["https://example.com/Zürich.txt", "https://example.com/?ids[]=1", "https://bücher.example"]
URLS += [" https://example.com/a b ", "HTTP://EXAMPLE.COM", "http:example.com", "example.com"]
NAMES = ["José", "日本語", "a_1", "a b", "abc\n", ""]

# Values that the bare server takes, and some that it refuses.
ARGUMENTS = [
    (datetime, MOMENTS),
    (p.NaiveDatetime, MOMENTS),
    (p.AwareDatetime, MOMENTS),
    (p.PastDate, ["2000-01-01", "2999-01-01"]),
    (date, ["2027-01-05", "2027-01-05T00:00:00", "2027-01-05T10:00:00", "86400", "5 Jan"]),
    (time, ["09:30:00", "09:30", "09:30:00.5Z", "09:30:00+05:30", "9:30", "24:00"]),
    (timedelta, ["PT1.5S", "-P1D", "+P1W2D", "P1Y", "01:30:00", "1 day, 01:00:00", "3d", "soon"]),
    (
        UUID,
        [
            UUID_TEXT.upper(),
            UUID_TEXT.replace("-", ""),
            f"urn:uuid:{UUID_TEXT}",
            f"{{{UUID_TEXT}}}",
            "x",
        ],
    ),
    (p.UUID4, [UUID_TEXT, UUID_TEXT.replace("-42", "-12")]),
    (
        p.EmailStr,
        ["josé@example.com", "a@bücher.example.com", "Ada <a@example.com>", " a@example.com ", "a"],
    ),
    (p.NameEmail, ["Ada <a@example.com>", "a"]),
    (p.HttpUrl, URLS),
    (p.AnyUrl, [*URLS, "mailto:a@example.com", "file:///a b"]),
    (p.PostgresDsn, ["postgres://u:p@a:1,b:2/db", "x"]),
    (ipaddress.IPv4Address, ["192.0.2.1", "192.0.2.01"]),
    (ipaddress.IPv6Address, ["fe80::1%eth0", "::ffff:192.0.2.1", "x"]),
    (p.IPvAnyNetwork, ["192.0.2.0/24", "192.0.2.1/24"]),
    (re.Pattern, [r"(?P<a>x)(?#note)\Z", "a++", "("]),
    (Path, ["a b/c", ""]),
    (bytes, ["é", ""]),
    (Annotated[bytes, Field(min_length=2)], ["é", "e"]),
    (p.Base64Str, ["aGk=", "aGk=\n", "aGk"]),
    (p.SecretStr, ["x"]),
    (p.ByteSize, ["1.5 KiB", 5, "many"]),
    (Decimal, ["1e3", " 1.5 ", "1_000", ".5", 1.5, 2, "NaN", "x"]),
    (p.condecimal(max_digits=4, decimal_places=2, ge=0), ["12.30", "1e1", 12.3, "123.456", -1]),
    (Annotated[float, Field(multiple_of=0.1)], [0.3, 0.30000000000000004, 0.35]),
    (int, [2**70, 1.0, 1.5]),
    (float, [1, 1e308, -0.0]),
    (complex, ["1+2j", "x"]),
    (matching(r"^\w+$"), NAMES),
    (matching(r"^\d+$"), ["١٢٣", "123", "1\n"]),
    (matching(r"^\p{L}+\z"), NAMES),
    (matching(r"(?i)^[a-z]+$"), ["ABC", "K", "1"]),
    (matching(r"^.$"), ["\r", "😀", "\u2028", "\n"]),
    (matching(r"^[a-z&&[^b]]+$"), ["ac", "ab", "&"]),
    (matching(r"\bé"), ["é", "aé"]),
    (matching(re.compile(r"^[a-z]+ $  # letters", re.I | re.X)), ["ABC", "abc\n", "1"]),
    (PythonRe, [{"word": name} for name in [*NAMES, "none"]]),
    (p.constr(strip_whitespace=True, max_length=2, pattern="^a"), ["  ab  ", "abc"]),
    (p.constr(max_length=2), ["😀😀", "abc"]),
    (Tidy, [{"code": " ab "}, {"code": 12}, {"code": "abc"}]),
    (Annotated[str, p.AfterValidator(str.strip), Field(max_length=2)], ["  ab  ", "abc"]),
    (Annotated[Literal["a"], p.BeforeValidator(lambda text: text.lower())], ["A", "b"]),
    (Annotated[int, Field(le=5), p.BeforeValidator(len)], ["abc", [1, 2], "abcdef"]),
    (Annotated[list[int], p.BeforeValidator(lambda items: items or [])], [None, [1], ["x"]]),
    (
        Annotated[int, p.WrapValidator(lambda n, inner: 0 if n == "none" else inner(n))],
        ["none", "x"],
    ),
    (list[p.OnErrorOmit[int]], [[1, "x"]]),
    (Colour, ["RED", "blue"]),
    (Level, [1, 1.0, 2]),
    (set[int], [[1, 1], ["x"]]),
    (Annotated[frozenset[int], Field(max_length=1)], [[1, 1], [1, 2]]),
    (collections.deque[time], [["09:30"], ["x"]]),
    (tuple[time, ...], [["09:30", "10:30"]]),
    (tuple[int, timedelta], [[1, "-P1D"], [1]]),
    (Point, [["2027-01-05T00:00:00"], ["2027-01-05", 1], []]),
    (dict[int, time], [{"1": "09:30"}, {"x": "09:30"}]),
    (dict[datetime, int], [{"2027-01-05T10:00:00": 1}, {"x": 1}]),
    (dict[matching(r"^\w+$"), int], [{"José": 1}, {"a b": 1}]),
    (Camel, [{"userId": 1}, {"user_id": 1, "nick_name": None}, {}]),
    (FromText, [5, {"x": 5}, {"x": "y"}]),
    (Split, [{"tags": "a,b"}, {"tags": "a,b,c,d"}]),
    (Cat | Dog, [{"kind": "cat", "born": MOMENTS[0]}, {"kind": "dog", "name": "José"}, {}]),
    (
        Annotated[Cat | Dog, Field(discriminator="kind")],
        [{"kind": "cat", "born": MOMENTS[1]}, {"kind": "dog", "name": "José"}, {"kind": "cow"}],
    ),
    (Node, [{"at": "09:30", "next": {"at": "10:30", "next": None}}, {"at": "x"}]),
    (Open, [{"x": 1, "y": 2}]),
    (Row, [{}, {"at": MOMENTS[0]}]),
    (Span, [{"length": "PT0.5S"}, {}]),
    (p.RootModel[list[time]], [["09:30"]]),
    (list[datetime] | None, [None, MOMENTS[:3]]),
    (int | SkipJsonSchema[None], [None, 1, "x"]),
    (p.JsonValue, [{"a": [1, None]}]),
    (Any, [None, 1, "a", [{}]]),
]

RESULTS = [
    (datetime, datetime(2027, 1, 5, 10)),
    (datetime, datetime(2027, 1, 5, 10, tzinfo=timezone(timedelta(hours=5, minutes=30)))),
    (time, time(9, 30)),
    (timedelta, timedelta(seconds=1.5)),
    (timedelta, timedelta(days=-1)),
    (Decimal, Decimal("1.50")),
    (p.EmailStr, "josé@example.com"),
    (p.AnyUrl, p.AnyUrl("https://example.com/?ids[]=1|2")),
    (matching(r"^\w+$"), "José"),
    (re.Pattern, re.compile(r"(?P<a>x)(?#note)")),
    (set[int], {1}),
    (float, 1e300),
    (int, 2**70),
    (Node, Node(at="09:30", next=Node(at="10:30"))),
    (Camel, Camel(user_id=1)),
    (Open, Open(x=1, y=2)),
    (list[Cat | Dog], [Cat(kind="cat", born=MOMENTS[0]), Dog(kind="dog", name="José")]),
    (dict[str, Span], {"a": Span(timedelta(microseconds=1))}),
]

# The rows of docs/differences.md: the bare server takes these, and the guarded one does not.
DIFFERENCES = [
    (int, "20"),
    (int, True),
    (bool, "true"),
    (bool, 1),
    (datetime, 1700000000),
    (timedelta, 90),
    (Camel, {"userId": 1, "invented": 2}),
    (Annotated[str, Field(json_schema_extra={"maxLength": 2})], "abc"),
    (Annotated[str, Field(json_schema_extra={"format": "email"})], "a"),
    (Annotated[str, p.WithJsonSchema({"type": "string", "enum": ["a"]})], "b"),
]


def taking(number, kind):
    def tool(v):
        return ascii(v)

    tool.__name__, tool.__annotations__ = f"t{number}", {"v": kind}
    return tool


def giving(number, kind, value):
    def tool():
        return value

    tool.__name__, tool.__annotations__ = f"t{number}", {"return": kind}
    return tool


async def outcomes(kind, tools, calls, policy):
    """The result of each call; `policy` None is for the bare server."""
    rig, results = Rig(kind), []
    for tool in tools:
        rig.tool(tool)
    if policy is not None:
        argwall.protect(rig.server, {"rate": "off"} | policy)
    async with rig.connect() as client:
        listed = await client.tools()
        for name, arguments in calls:
            try:
                results.append(await client.call(name, **arguments))
            except (ProtocolError, RuntimeError) as error:
                results.append({"isError": True, "text": repr(error)})
    return listed, results


def argument_calls(table):
    tools = [taking(number, kind) for number, (kind, _) in enumerate(table)]
    return tools, [
        (f"t{n}", {"v": value}) for n, (_, values) in enumerate(table) for value in values
    ]


@pytest.mark.parametrize("kind", MODEL_KINDS)
@pytest.mark.parametrize("table", [{}, {"rules": [{"check": "has(args.v) || true"}]}])
async def test_arguments(kind, table):
    tools, calls = argument_calls(ARGUMENTS)
    bare_list, bare = await outcomes(kind, tools, calls, None)
    guarded_list, guarded = await outcomes(kind, tools, calls, {"tools": {"t*": table}})
    differing = [
        (ARGUMENTS[int(name[1:])][0], arguments, one["text"], other["text"])
        for (name, arguments), one, other in zip(calls, bare, guarded, strict=True)
        if one != other and not (one["isError"] and other["text"].startswith("Invalid arguments"))
    ]
    assert differing == []
    assert table or guarded_list == bare_list
    assert sum(not result["isError"] for result in bare) > 150


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_results(kind):
    tools = [giving(number, *row) for number, row in enumerate(RESULTS)]
    calls = [(tool.__name__, {}) for tool in tools]
    (_, bare), (_, guarded) = [await outcomes(kind, tools, calls, policy) for policy in (None, {})]
    assert [
        (one, other)
        for one, other in zip(bare, guarded, strict=True)
        if one != other and not one["isError"]
    ] == []
    assert sum(result["isError"] for result in bare) <= 1


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_the_deliberate_differences(kind):
    tools, calls = argument_calls([(kind, [value]) for kind, value in DIFFERENCES])
    (_, bare), (_, guarded) = [await outcomes(kind, tools, calls, policy) for policy in (None, {})]
    assert not any(result["isError"] for result in bare)
    assert all(result["text"].startswith("Invalid arguments") for result in guarded)


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_observing_changes_nothing(kind):
    table = [*ARGUMENTS, *((kind, [value]) for kind, value in DIFFERENCES), (str | None, ["null"])]
    tools, calls = argument_calls(table)
    tools.append(giving(len(tools), int, "not a number"))
    calls += [(tools[-1].__name__, {}), ("unknown", {})]
    rules = [{"check": "!has(args.v)"}]
    tables = {"t1*": {"rules": rules, "confirm": True}, "t2": {"allow": False}}
    policy = {"mode": "observe", "tools": tables}
    assert await outcomes(kind, tools, calls, policy) == await outcomes(kind, tools, calls, None)


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_text_that_is_plainly_wrong_is_refused_with_the_other_problems(kind):
    def book(start: datetime, guest: Camel):
        raise AssertionError

    _, (result,) = await outcomes(kind, [book], [("book", {"start": "Tuesday", "guest": {}})], {})
    assert re.search(r"start: .*\d{4}-\d\d-\d\dT", result["text"]), result["text"]
    assert "guest.userId: " in result["text"]


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_a_parameter_with_no_annotation(kind):
    def show(v):
        return repr(v)

    _, (result,) = await outcomes(kind, [show], [("show", {"v": 5})], {})
    assert result["text"] == "5"
