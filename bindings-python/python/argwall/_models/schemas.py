"""Turns a listed schema into the one to check: the same, less what only the model can judge.

It starts from the listed schema, so what the model lists without enforcing it, and what the server
has edited by hand, stays in force.
"""

import re
from collections.abc import Callable
from typing import Any

from .nodes import Branch, Core, Field, Node

Schema = dict[str, Any]

_ANNOTATIONS = {"$defs", "$schema", "default", "definitions", "deprecated", "description"}
_ANNOTATIONS |= {"examples", "title", "writeOnly"}
_STRUCTURE = {"$ref", "allOf", "anyOf", "items", "prefixItems", "properties"}
_FORMATTED = {"bytes", "date", "datetime", "multi-host-url", "time", "timedelta", "url", "uuid"}
# The keywords that a type's conversion comes before, or that it reads more loosely.
_LEFT_TO_TYPE = {
    "bytes": {"minLength"},
    "decimal": {"pattern", "multipleOf"},
    "float": {"multipleOf"},
    "frozenset": {"maxItems", "uniqueItems"},
    "set": {"maxItems", "uniqueItems"},
}
# For each format, a pattern that finds every spelling that pydantic takes. Text that is
# plainly none is still refused by argwall, together with the call's other problems and with an
# example.
_MOMENT = r"^(\d{4}-\d\d-\d\d|[-+.\deE]+$)"
_SPELLINGS = {
    "date": _MOMENT,
    "date-time": _MOMENT,
    "duration": r"^[-+]?[P\d]",
    "email": "@",
    "ipv6": ":",
    "time": r"^\d\d:\d\d",
    "uri": ":",
    "uuid": r"[\da-fA-F]{8}",
}
_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_LOCAL_REFERENCE = re.compile(r"#/(\$defs|definitions)/([^/~%]+)")


def for_arguments(listed: Schema, root: Node) -> Schema:
    return _Rewriter(listed).whole(root)


def for_results(listed: Any) -> Any:
    """A result is written by the model, so no `format` tells its spelling; nor does an SDK ask."""
    if not isinstance(listed, dict):
        return listed
    schema = _with_subschemas(listed, lambda _, __, inner: for_results(inner))
    if schema.get("format") != "password":
        schema.pop("format", None)
    if "pattern" in schema or "patternProperties" in schema:
        schema["x-argwall-regex"] = "python"
    return schema


def _with_subschemas(schema: Schema, rewrite: Callable[[str, Any, Any], Any]) -> Schema:
    """A copy with `rewrite(keyword, name or index, subschema)` for each subschema."""
    copy = dict(schema)
    for keyword, inner in schema.items():
        if keyword in ("$defs", "definitions", "patternProperties", "properties"):
            if isinstance(inner, dict):
                copy[keyword] = {name: rewrite(keyword, name, each) for name, each in inner.items()}
        elif keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
            if isinstance(inner, list):
                copy[keyword] = [rewrite(keyword, *each) for each in enumerate(inner)]
        elif keyword in ("additionalProperties", "items", "propertyNames"):
            copy[keyword] = rewrite(keyword, None, inner)
    return copy


class _Rewriter:
    def __init__(self, listed: Schema) -> None:
        self._listed = listed
        self._names: dict[tuple[str, Node, bool], str] = {}
        self._definitions: dict[str, Schema] = {"$defs": {}, "definitions": {}}

    def whole(self, root: Node) -> Schema:
        schema: Schema = self._rewrite(self._listed, root, False)
        for keyword, definitions in self._definitions.items():
            if definitions:
                schema[keyword] = schema[keyword] | definitions
        return schema

    def _rewrite(self, listed: Any, node: Node, is_converted: bool) -> Any:
        if not isinstance(listed, dict):
            return listed
        if "contentSchema" in listed and any(branch.is_json_text for branch in node.branches):
            # The policy may name the fields inside the text.
            content = self._rewrite(listed["contentSchema"], node, True)
            return _shape_only(listed) | (content if isinstance(content, dict) else {})
        is_converted = is_converted or node.is_converted
        if "oneOf" in listed and (is_converted or any(b.is_tagged for b in node.branches)):
            # The model picks a branch; once they are loosened, several may match.
            listed = {"anyOf" if key == "oneOf" else key: value for key, value in listed.items()}
        listed = _shape_only(listed) if is_converted else _without_model_keywords(listed, node)
        fields = _fields_for(listed, node)

        def rewrite_inner(keyword: str, key: Any, inner: Any) -> Any:
            if keyword in self._definitions:
                return inner
            if keyword == "properties":
                branches = [b for field in fields.get(key, ()) for b in field.node.branches]
                place = node.graph.node(branches)
                inner = _with_unlisted_types(inner, place)
            elif keyword in ("items", "prefixItems"):
                place = node.item(key)
            elif keyword == "propertyNames":
                place = node.keys
            else:
                place = node if keyword.endswith("Of") else node.values
            return self._rewrite(inner, place, is_converted)

        schema = _with_subschemas(listed, rewrite_inner)
        if isinstance(schema.get("$ref"), str):
            schema["$ref"] = self._reference(schema["$ref"], node, is_converted)
        if not is_converted:
            for name, same_name in fields.items():
                _declare_aliases(schema, name, same_name)
        return schema

    def _reference(self, reference: str, node: Node, is_converted: bool) -> str:
        """A definition is rewritten once for each thing that it means."""
        found = _LOCAL_REFERENCE.fullmatch(reference)
        if found is None or found[2] not in self._listed.get(found[1], ()):
            return reference
        keyword, name = found.groups()
        key, definitions = (reference, node, is_converted), self._definitions[keyword]
        if key not in self._names:
            new = self._names[key] = f"{name}.{len(self._names)}" if name in definitions else name
            definitions[new] = True
            definitions[new] = self._rewrite(self._listed[keyword][name], node, is_converted)
        return f"#/{keyword}/{self._names[key]}"


def _is_unannotated(core: Core) -> bool:
    """`mcp` lists a parameter that has no annotation as a string, and takes anything for it."""
    hooks = (core.get("metadata") or {}).get("pydantic_js_annotation_functions", ())
    given = [getattr(getattr(hook, "__self__", None), "json_schema", None) for hook in hooks]
    is_string = any(
        each and {**each, "title": ""} == {"type": "string", "title": ""} for each in given
    )
    return core["type"] == "any" and is_string


def _with_unlisted_types(listed: Any, node: Node) -> Any:
    if not isinstance(listed, dict) or not isinstance(listed.get("type"), str):
        return listed
    if any(_is_unannotated(branch.core) for branch in node.branches):
        return {key: value for key, value in listed.items() if key != "type"}
    if "none" in node.kinds and listed["type"] != "null":  # As with `SkipJsonSchema[None]`.
        values = {"enum": [*listed["enum"], None]} if "enum" in listed else {}
        return listed | values | {"type": [listed["type"], "null"]}
    return listed


def _shape_only(listed: Schema) -> Schema:
    """A schema that takes anything, but still names the fields and says which are secret."""
    schema = {key: value for key, value in listed.items() if key in _ANNOTATIONS | _STRUCTURE}
    if listed.get("format") == "password":
        schema["writeOnly"] = True
    if "properties" in listed or "additionalProperties" in listed:
        rest = listed.get("additionalProperties")
        schema["additionalProperties"] = rest if isinstance(rest, dict) else True
    return schema


def _without_model_keywords(listed: Schema, node: Node) -> Schema:
    left = {keyword for branch in node.branches for keyword in _left_to_model(branch)}
    schema = {key: value for key, value in listed.items() if key not in left - _ANNOTATIONS}
    name = schema.get("format")
    is_parsed = node.kinds & _FORMATTED or any(branch.is_parsed for branch in node.branches)
    if is_parsed and name not in (None, "ipv4", "password"):
        del schema["format"]
        is_naive = any(branch.core.get("tz_constraint") == "naive" for branch in node.branches)
        if name in _SPELLINGS and not is_naive and "pattern" not in schema:
            return schema | {"pattern": _SPELLINGS[name], "x-argwall-format": name}
    if "pattern" in schema:
        schema |= _regex_dialect([schema["pattern"]], node)
    elif "patternProperties" in schema:
        schema |= _regex_dialect(list(schema["patternProperties"]), node.keys)
    return schema


def _left_to_model(branch: Branch) -> set[str]:
    core, config = branch.core, branch.config
    left = set(branch.late_keywords).union(_LEFT_TO_TYPE.get(core["type"], ()))
    if core["type"] == "str":
        if core.get("strip_whitespace", config.get("str_strip_whitespace")):
            left |= {"maxLength", "pattern"}
        if core.get("coerce_numbers_to_str", config.get("coerce_numbers_to_str")):
            left.add("type")
    elif core["type"] == "enum" and _finds_missing_members(core["cls"]):
        left |= {"const", "enum", "type"}
    return left


def _finds_missing_members(enumeration: Any) -> bool:
    return bool(enumeration._missing_.__qualname__ != "Enum._missing_")


def _regex_dialect(listed: list[str], node: Node) -> Schema:
    for core, config, *_ in node.branches:
        pattern = core.get("pattern")
        if isinstance(pattern, re.Pattern) and pattern.pattern in listed:
            flags = "".join(letter for letter, flag in _FLAGS.items() if pattern.flags & flag)
            return {"x-argwall-regex": "python", "x-argwall-flags": flags}
        engine = core.get("regex_engine", config.get("regex_engine"))
        if pattern in listed and engine != "python-re":
            return {"x-argwall-regex": "rust"}
    return {"x-argwall-regex": "python"}


def _fields_for(listed: Schema, node: Node) -> dict[str, list[Field]]:
    """The fields behind the listed properties, from the records that have the most of them."""
    names = listed.get("properties")
    if not isinstance(names, dict) or not node.records:
        return {}
    shared = [[field for field in each.fields if field.name in names] for each in node.records]
    most, fields = max(map(len, shared)), dict[str, list[Field]]()
    for field in (field for each in shared if len(each) == most for field in each):
        fields.setdefault(field.name or "", []).append(field)
    return fields


def _declare_aliases(schema: Schema, name: str, fields: list[Field]) -> None:
    properties = schema["properties"]
    # The policy may make `name` a secret, and cannot know of the others.
    marks = {"x-argwall-alias-of": name, "writeOnly": True}
    same = properties[name] if isinstance(properties[name], dict) else {}
    same = {key: value for key, value in same.items() if key != "default"}
    others = {root: marks for field in fields for root in field.alias_roots}
    others |= {alias: same | marks for field in fields for alias in field.aliases[1:]}
    if not others:
        return
    schema["properties"] = others | properties
    if name in schema.get("required", ()):
        schema["required"] = [other for other in schema["required"] if other != name]
        is_aliased = {"anyOf": [{"required": [other]} for other in others]}
        needed = {"if": is_aliased, "else": {"required": [name]}}
        schema["allOf"] = [*schema.get("allOf", ()), needed]
