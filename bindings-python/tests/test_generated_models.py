"""Over generated models: whatever a handler gets satisfies the policy, and a good call still runs.

Each model leads by a random way to `role`, `amount` and `path`, which the policy speaks of.
"""

import json
import random
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Optional

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    PlainValidator,
    WrapValidator,
    create_model,
    model_validator,
)
from servers import Rig
from support import MODEL_KINDS

import argwall

pytestmark = [pytest.mark.anyio, pytest.mark.sdk]
TOOLS, CALLS = 40, 12


def tidy(text):
    return text.strip().lower()


TYPES = {
    "role": [
        str,
        Annotated[str, AfterValidator(tidy)],
        Annotated[str, BeforeValidator(tidy)],
        Annotated[str, PlainValidator(tidy)],
        Annotated[str, WrapValidator(lambda text, inner: inner(tidy(text)))],
    ],
    "amount": [
        int,
        Decimal,
        Decimal | int,
        Annotated[int, BeforeValidator(lambda amount: int(float(amount)))],
        Annotated[float, AfterValidator(lambda amount: amount * 10)],
    ],
    "path": [str, Path, Annotated[str, AfterValidator(lambda path: path.replace("%2e", "."))]],
}
GOOD = {"role": ["editor", "viewer"], "amount": [1, 9], "path": ["a.txt", "b/c.txt"]}
BAD = {
    "role": ["admin", " Admin", "ADMIN "],
    "amount": [5000, "5000", "1e3", 50, "101.5"],
    "path": ["/etc/passwd", "../x", "%2e%2e/x"],
}


class Shape:
    """A model, the ways to spell a value of it, and how to find its innermost part."""

    def __init__(self, rng, depth):
        self.rng, self.inner = rng, Shape(rng, depth - 1) if depth else None
        self.renaming = rng.choice([None, "by name", "choices", "validator"])
        self.container = rng.choice(["plain", "optional", "union", "json", "list"])
        self.is_recursive = not depth and rng.random() < 0.3
        self.has_good_default = {}
        types = {name: rng.choice(kinds) for name, kinds in TYPES.items()}
        types = {"child": self._child_type()} if self.inner else types
        fields = {f"{name}_": (kind, self._field(name)) for name, kind in types.items()}
        name = f"M{rng.getrandbits(32)}"
        if self.is_recursive:
            fields["kids"] = (list[name], Field(default_factory=list))
        rename = model_validator(mode="before")(
            lambda data: {k.rstrip("_"): v for k, v in data.items()}
        )
        self.model = create_model(
            name,
            __config__=ConfigDict(
                populate_by_name=self.renaming == "by name", extra=rng.choice(["ignore", "allow"])
            ),
            __validators__={"rename": rename} if self.renaming == "validator" else {},
            **fields,
        )

    def _child_type(self):
        model, other = (
            self.inner.model,
            create_model("Other", __config__={"extra": "forbid"}, other=(int, ...)),
        )
        kinds = {"optional": Optional[model], "union": other | model, "json": Json[model]}  # noqa: UP045
        return list[model] if self.container == "list" else kinds.get(self.container, model)

    def _field(self, name):
        alias = AliasChoices(name, f"{name}_") if self.renaming == "choices" else name
        if name == "child" or self.rng.random() < 0.6:
            return Field(validation_alias=alias)
        self.has_good_default[name] = is_good = self.rng.random() < 0.5
        default = GOOD[name][0] if is_good else BAD[name][0]
        return Field(validation_alias=alias, default_factory=lambda: default)

    def way(self):
        step = ["child", "*"] if self.container == "list" else ["child"]
        return step + self.inner.way() if self.inner else []

    def value(self, is_good, has_kids=True):
        rng = self.rng
        if self.inner:
            child = self.inner.value(is_good)
            members = {
                "child": {"json": json.dumps(child), "list": [child]}.get(self.container, child)
            }
        else:
            members = {
                name: rng.choice(GOOD[name] if is_good or rng.random() < 0.7 else BAD[name])
                for name in TYPES
                if not self.has_good_default.get(name, not is_good) or rng.random() < 0.8
            }
        spelt = {
            name + rng.choice(["", "_"] if self.renaming else [""]): v
            for name, v in members.items()
        }
        return spelt | (
            {"kids": [self.value(is_good, False)]} if self.is_recursive and has_kids else {}
        )

    def innermost(self, value):
        if not self.inner:
            return value
        return self.inner.innermost(value.child_[0] if self.container == "list" else value.child_)


@pytest.mark.parametrize("kind", MODEL_KINDS)
async def test_whatever_the_handler_gets_satisfies_the_policy(kind, tmp_path):
    rng, rig, tables, shapes, received = random.Random(14), Rig(kind), {}, {}, []
    for number in range(TOOLS):
        shape = shapes[f"t{number}"] = Shape(rng, rng.randrange(3))

        def tool(o):
            received.append(o)
            return "ran"

        tool.__name__, tool.__annotations__ = f"t{number}", {"o": shape.model}
        rig.tool(tool)
        way = "/".join(["o", *shape.way()])
        tables[tool.__name__] = {
            "fields": {
                f"{way}/role": {"schema": {"not": {"const": "admin"}}},
                f"{way}/amount": {"schema": {"maximum": 100}},
                f"{way}/path": {"path": {"roots": [str(tmp_path)]}},
            }
        }
    argwall.protect(rig.server, {"rate": "off", "tools": tables})
    refused = 0
    async with rig.connect() as client:
        for name, shape in shapes.items():
            for is_good in [True, False, False] * (CALLS // 3):
                value = shape.value(is_good)
                result = await client.call(name, o=value)
                assert not (is_good and result["isError"]), (name, value, result["text"])
                assert len(received) == (not result["isError"])
                refused += result["isError"]
                for innermost in map(shape.innermost, received):
                    for got in [innermost, *getattr(innermost, "kids", [])]:
                        assert got.role_ != "admin" and got.amount_ <= 100, (name, value)
                        assert Path(got.path_).resolve().is_relative_to(tmp_path), (name, value)
                received.clear()
    assert TOOLS < refused < TOOLS * CALLS * 2 / 3
