"""The shared cases, the corpus and the JSON Schema Test Suite give what they give in Rust."""

import json
import os
import subprocess
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest
from support import ROOT, outside_data

import argwall

DIALECTS = {
    "draft2020-12": ("https://json-schema.org/draft/2020-12/schema", 2225, {}),
    "draft2019-09": ("https://json-schema.org/draft/2019-09/schema", 2174, {}),
    "draft7": ("http://json-schema.org/draft-07/schema#", 1721, {"content.json": 4}),
    "draft6": ("http://json-schema.org/draft-06/schema#", 1270, {}),
    "draft4": ("http://json-schema.org/draft-04/schema#", 937, {"zeroTerminatedFloats.json": 1}),
}
"""Each dialect's URI, its number of tests, and the optional ones that fail in Rust too."""


def printed(verdict: argwall.Verdict) -> dict[str, Any]:
    if verdict.ok:
        return {"ok": True, "arguments": verdict.arguments}
    return {
        "ok": False,
        "kind": verdict.kind,
        "message": verdict.message,
        "problems": verdict.problems,
    }


def compare(tools: Path, calls: Path, policy: Path | None = None) -> int:
    command = [os.environ["ARGWALL_BINARY"], "check", "--json", "--tools", tools, calls]
    rust = subprocess.run(
        [*command, *(["--policy", policy] if policy else [])], capture_output=True
    )
    lines = [json.loads(line) for line in calls.read_bytes().splitlines()]
    found: dict[str, Any] = {}
    lookups = {"customer": lambda _: found.get("customer")} if policy else None
    guard = argwall.Guard(json.loads(tools.read_bytes()), policy, lookups=lookups)
    for line, expected in zip(lines, map(json.loads, rust.stdout.splitlines()), strict=True):
        name, caller, found = line["name"], line.get("caller"), line.get("found", {})
        now = datetime.fromisoformat(line["now"].replace("Z", "+00:00")) if "now" in line else None
        if "arguments_text" in line:
            verdict = guard.check_json(name, line["arguments_text"], caller, now=now)
        else:
            verdict = guard.check(name, line.get("arguments"), caller, now=now)
        assert printed(verdict) == expected, line
        if policy:
            assert (verdict.kind or "ok") == line["expect"]["kind"]
        else:
            assert guard.is_valid(name, line["arguments"]) == verdict.ok
    return len(lines)


@pytest.mark.parametrize("folder", ["examples/billing", "tests/cases/field-reports"])
def test_shared_cases(folder: str) -> None:
    assert compare(
        *(ROOT / folder / name for name in ("tools.json", "calls.jsonl", "argwall.toml"))
    )


def test_corpus() -> None:
    files = outside_data("corpus").glob("*.tools.json")
    pairs = [(tools, Path(str(tools).replace(".tools.json", ".calls.jsonl"))) for tools in files]
    assert sum(compare(*pair) for pair in pairs) == 10_821


@pytest.mark.parametrize("folder", DIALECTS)
def test_json_schema_suite(folder: str) -> None:
    suite, (dialect, count, exceptions) = outside_data("json-schema-test-suite"), DIALECTS[folder]
    resources = {
        f"http://localhost:1234/{file.relative_to(suite / 'remotes').as_posix()}": file.read_bytes()
        for file in (suite / "remotes").rglob("*.json")
    }
    failures = Counter[str]()
    for file in (suite / "tests" / folder).rglob("*.json"):
        for group in json.loads(file.read_bytes()):
            schema = argwall.Schema(
                group["schema"],
                dialect=dialect,
                formats=file.parent.name == "format",
                resources=resources if "$" in str(group["schema"]) else None,
            )
            for test in group["tests"]:
                count -= 1
                is_valid = schema.is_valid(test["data"])
                assert schema.is_valid_json(json.dumps(test["data"])) == is_valid
                failures[file.name] += is_valid != test["valid"]
    assert (count, +failures) == (0, exceptions)
