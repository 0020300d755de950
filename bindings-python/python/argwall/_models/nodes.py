"""Reads a pydantic core schema as a graph: for each place in a value, the types that it may have.

Unions, defaults, references and validator functions are flattened away, so that `schemas` can walk
the graph beside a JSON Schema, and `values` beside a converted value.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

Core = Mapping[str, Any]

# For each core schema that only wraps another, the member that holds it.
_WRAPPED = {
    "call": "arguments_schema",
    "json-or-python": "python_schema",
    "lax-or-strict": "lax_schema",
    **dict.fromkeys(("custom-error", "dataclass", "default", "definitions"), "schema"),
    **dict.fromkeys(("function-after", "function-before", "function-wrap"), "schema"),
    **dict.fromkeys(("json", "model", "nullable"), "schema"),
}
_CONVERTERS = {"function-before", "function-plain", "function-wrap"}
_RECORDS = {"arguments", "dataclass-args", "model-fields", "typed-dict"}
_PLAIN_KINDS = {
    "any",
    "bool",
    "dict",
    "enum",
    "float",
    "int",
    "list",
    "literal",
    "none",
    "str",
    "tuple",
}
_PLAIN_KINDS |= {
    "call",
    "dataclass",
    "default",
    "definition-ref",
    "definitions",
    "model",
    "nullable",
}
_PLAIN_KINDS |= {
    "dataclass-field",
    "model-field",
    "tagged-union",
    "typed-dict-field",
    "union",
    *_RECORDS,
}
_CONVERTING_SETTINGS = {
    "coerce_numbers_to_str",
    "custom_init",
    "default_factory",
    "missing",
    "on_error",
}
_CONVERTING_SETTINGS |= {"alias", "post_init", "validation_alias"}
_CONVERTING_SETTINGS |= {
    p + s for p in ("", "str_") for s in ("strip_whitespace", "to_lower", "to_upper")
}
_SUBSCHEMAS = {
    "arguments_schema",
    "choices",
    "definitions",
    "extras_schema",
    "fields",
    "items_schema",
}
_SUBSCHEMAS |= {"keys_schema", "schema", "values_schema"}


class Branch(NamedTuple):
    """One of the types that a place may have, with what lies on the way to it."""

    core: Core
    config: Core
    cls: type | None = None
    is_converted: bool = False
    """The server's own code gets the value first, and may make anything of it."""
    is_parsed: bool = False
    """One of pydantic's own functions reads it, as for an email address."""
    is_json_text: bool = False
    is_tagged: bool = False
    late_keywords: frozenset[str] = frozenset()
    """The listed keywords that the model applies only after a validator has changed the value."""
    serializer: Callable[[Any], Any] | None = None
    """How its author writes a value of it as JSON, where that takes only the value."""


class Field(NamedTuple):
    attribute: str
    """Its name in the converted value."""
    name: str | None
    """Its name in the listed schema, and so in the policy; None if it is hidden."""
    aliases: tuple[str, ...]
    """The keys that the model takes for it."""
    alias_roots: tuple[str, ...]
    """The keys under which an `AliasPath` finds it."""
    node: "Node"


class Record(NamedTuple):
    """A branch with named fields."""

    cls: type | None
    fields: list[Field]


class Graph:
    """The nodes of one core schema. Equal nodes are one object, so recursion makes a cycle."""

    def __init__(self, core: Core) -> None:
        self._definitions: dict[str, Core] = {}
        self._nodes: dict[tuple[Any, ...], Node] = {}
        self.root = self.node([Branch(core, {})])

    def node(self, starts: Iterable[Branch]) -> "Node":
        branches = [branch for start in starts for branch in self._flatten(start, ())]
        unique = {
            (id(branch.core), *branch[2:-1], id(branch.serializer)): branch for branch in branches
        }
        return self._nodes.setdefault(tuple(unique), Node(self, list(unique.values())))

    def _flatten(self, branch: Branch, followed: tuple[str, ...]) -> Iterator[Branch]:
        core, kind = branch.core, branch.core["type"]
        if kind == "definitions":
            self._definitions |= {each["ref"]: each for each in core["definitions"]}
        if "config" in core or "cls" in core:
            branch = branch._replace(config=core.get("config", branch.config), cls=core.get("cls"))
        if branch.serializer is None and "serialization" in core:
            branch = branch._replace(serializer=_serializer(core["serialization"]))
        if kind.startswith("function-"):
            if _is_from_pydantic(core["function"]["function"]):
                branch = branch._replace(is_parsed=True)
            elif kind in _CONVERTERS:
                branch = branch._replace(is_converted=True)
            late = (core.get("metadata") or {}).get("pydantic_js_updates", ())
            branch = branch._replace(late_keywords=branch.late_keywords.union(late))
        elif core.get("custom_init") or core.get("on_error", "raise") != "raise":
            branch = branch._replace(is_converted=True)
        elif kind == "json":
            branch = branch._replace(is_json_text=True)

        if kind == "definition-ref":
            name = core["schema_ref"]
            is_new = name in self._definitions and name not in followed
            inner, followed = [self._definitions[name]] if is_new else [], (*followed, name)
        elif kind == "union":
            inner = [each[0] if isinstance(each, tuple) else each for each in core["choices"]]
        elif kind == "tagged-union":
            inner, branch = list(core["choices"].values()), branch._replace(is_tagged=True)
        elif kind == "chain":
            inner = [step for step in core["steps"] if step["type"] != "is-instance"][:1]
        elif _WRAPPED.get(kind) in core:
            inner = [core[_WRAPPED[kind]]]
        else:
            yield branch
            return
        for each in inner:
            yield from self._flatten(branch._replace(core=each), followed)


class Node:
    """A place in a value. One with no branches is a place that the model does not describe."""

    def __init__(self, graph: Graph, branches: list[Branch]) -> None:
        self.graph, self.branches = graph, branches
        self.kinds = {branch.core["type"] for branch in branches}
        self.is_converted = any(branch.is_converted for branch in branches)

    @cached_property
    def records(self) -> list[Record]:
        return [
            Record(branch.cls, [self._field(branch, *each) for each in _members(branch.core)])
            for branch in self.branches
            if branch.core["type"] in _RECORDS
        ]

    @cached_property
    def keys(self) -> "Node":
        return self._inner("keys_schema")

    @cached_property
    def values(self) -> "Node":
        """The members that are not fields."""
        return self._inner("values_schema", "extras_schema")

    @cached_property
    def items(self) -> "Node":
        """Any item of an array."""
        return self.item(None)

    def item(self, index: int | None) -> "Node":
        """The item at `index` of a tuple."""
        starts = []
        for branch in self.branches:
            core = branch.core
            items = core.get("items_schema", [])
            if core["type"] in ("arguments", "named-tuple"):
                items = [member["schema"] for _, member in _members(core)]
            if not isinstance(items, list):
                items = [items]
            elif index is not None:
                items = items[index : index + 1] or items[-1:]
            starts += [Branch(item, branch.config) for item in items]
        return self.graph.node(starts)

    def _inner(self, *members: str) -> "Node":
        return self.graph.node(
            Branch(branch.core[member], branch.config)
            for branch in self.branches
            for member in members
            if member in branch.core
        )

    def _field(self, branch: Branch, attribute: str, member: Core) -> Field:
        alias = member.get("validation_alias") or member.get("alias") or attribute
        paths = [[alias]] if isinstance(alias, str) else alias
        paths = paths if isinstance(paths[0], list) else [paths]
        aliases = [path[0] for path in paths if len(path) == 1]
        name, settings = next(iter(aliases), attribute), {**branch.config, **branch.core}
        if settings.get("validate_by_name") or settings.get("populate_by_name"):
            aliases += [attribute] if attribute not in aliases else []
        roots = tuple(path[0] for path in paths if len(path) > 1)
        node = self.graph.node([Branch(member["schema"], branch.config)])
        return Field(attribute, name, tuple(aliases), roots, node)


def is_plain(core: Core) -> bool:
    """Whether a model gives each value as it was sent, and fills in only constant defaults."""
    settings = {**core.get("config", {}), **core}
    if core.get("type", "any") not in _PLAIN_KINDS or any(map(settings.get, _CONVERTING_SETTINGS)):
        return False
    for keyword in _SUBSCHEMAS & core.keys():
        inner = core[keyword]
        if isinstance(inner, Mapping):
            inner = inner.values() if keyword in ("choices", "fields") else [inner]
        # A union's choice may come with a label, and a dataclass's `fields` are only names.
        schemas = (each[0] if isinstance(each, tuple) else each for each in inner)
        if not all(is_plain(each) for each in schemas if isinstance(each, Mapping)):
            return False
    return True


def _members(core: Core) -> Iterable[tuple[str, Core]]:
    members = core.get("fields", core.get("arguments_schema", []))
    if isinstance(members, Mapping):
        return members.items()
    return [(member["name"], member) for member in members]


def _serializer(schema: Core) -> Callable[[Any], Any] | None:
    if schema["type"] == "to-string":
        return str
    takes_more = schema.get("info_arg") or schema.get("is_field_serializer")
    return schema["function"] if schema["type"] == "function-plain" and not takes_more else None


def _is_from_pydantic(function: Any) -> bool:
    function = getattr(function, "func", function)
    return (getattr(function, "__module__", None) or "").partition(".")[0] == "pydantic"
