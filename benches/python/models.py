"""The workloads' schemas as pydantic models and msgspec structs, which also build objects."""

from datetime import datetime
from typing import Annotated, Any, Literal, Union
from uuid import UUID

import msgspec
import pydantic

REFUSALS = (msgspec.ValidationError, pydantic.ValidationError)
ACTIONS: dict[str, dict[str, tuple[type, int, int]]] = {
    "click": {"x": (int, 0, 10_000), "y": (int, 0, 10_000)},
    "type": {"selector": (str, 1, 200), "text": (str, 1, 1000)},
    "scroll": {"dx": (int, -10_000, 10_000), "dy": (int, -10_000, 10_000)},
    "navigate": {"url": (str, 1, 2000)},
    "wait": {"ms": (int, 0, 60_000)},
    "press": {"key": (str, 1, 20)},
    "select": {"selector": (str, 1, 200), "index": (int, 0, 1000)},
    "screenshot": {"name": (str, 1, 100), "fullPage": (bool, 0, 0)},
}


def declare(workload: str, is_pydantic: bool) -> Any:
    constraint = pydantic.Field if is_pydantic else msgspec.Meta

    def bounded(kind: Any, least: int, most: int | None, **more: Any) -> Any:
        names = ("ge", "le") if kind is int else ("min_length", "max_length")
        bounds = dict(zip(names, (least, most), strict=True))
        return kind if kind is bool else Annotated[kind, constraint(**bounds, **more)]

    def record(tag: str | None = None, /, **fields: Any) -> Any:
        if not is_pydantic:
            return msgspec.defstruct("Record", fields.items(), forbid_unknown_fields=True, tag=tag)
        config = pydantic.ConfigDict(extra="forbid", strict=True)
        tags = {"type": Literal[tag]} if tag else {}
        return pydantic.create_model("Record", __config__=config, **fields, **tags)

    def from_text(kind: type) -> Any:
        return Annotated[kind, pydantic.Strict(False)] if is_pydantic else kind

    if workload == "tiny":
        return record(query=bounded(str, 1, 200), limit=bounded(int, 1, 100))
    if workload == "write_file":
        path = bounded(str, 0, 255, pattern=r"^[A-Za-z0-9_./-]+\.[a-z]{1,8}$")
        return record(path=path, content=bounded(str, 0, 100_000))
    if workload == "union":
        branches = [
            record(tag, **{name: bounded(*field) for name, field in fields.items()})
            for tag, fields in ACTIONS.items()
        ]
        action: Any = Union[tuple(branches)]  # noqa: UP007
        if is_pydantic:
            action = Annotated[action, pydantic.Field(discriminator="type")]
        return record(actions=bounded(list[action], 0, 100))
    item = record(
        description=bounded(str, 1, 200),
        quantity=bounded(int, 1, None),
        unitPriceCents=bounded(int, 0, None),
    )
    return record(
        customerId=from_text(UUID),
        amountCents=bounded(int, 1, 10_000_000),
        currency=Literal["USD", "INR", "EUR"],
        dueDate=from_text(datetime),
        lineItems=bounded(list[item], 1, 50),
    )


def checkers(workload: str) -> dict[str, Any]:
    struct = declare(workload, is_pydantic=False)
    return {
        "model": pydantic.TypeAdapter(declare(workload, is_pydantic=True)).validator,
        "struct": struct,
        "decoder": msgspec.json.Decoder(struct),
        "convert": msgspec.convert,
    }
