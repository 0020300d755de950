"""Times argwall beside jsonschema-rs and Corvus, and a guarded server beside a bare one.

Run it with `scripts/test-python --bench [shapes] [workloads] [corpus] [servers] [load]`. Each
round times every contender once over all of a shape's calls, and a figure is the least of the
rounds. All assert formats, and each contender's answers are tested first. A ratio is the faster
peer's time for a yes or no, over argwall's.
"""

import argparse
import gc
import json
import platform
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter_ns
from typing import Any

import corvus_json_schema_rs
import jsonschema_rs
import report
from report import DATA, table

import argwall

Call = tuple[argwall.Guard, str, Any, Any, Any, bytes, Any]
"""The guard and a tool's name; its jsonschema-rs validators for values and text, and Corvus's; and
the arguments as text and as a value."""

OURS = {
    "bytes": "guard.is_valid_json(name, text)",
    "dict": "guard.is_valid(name, value)",
    "verdict from a dict": "guard.check(name, value)",
}
PEERS = {
    "bytes": ["rs_text.is_valid(text)", "corvus.is_valid_json(text)"],
    "dict": ["rs.is_valid(value)", "corvus.is_valid(value)"],
}
PEERS["verdict from a dict"] = PEERS["dict"]
VARIABLES = "guard, name, rs, rs_text, corvus, text, value"


def loop(statement: str) -> Callable[[Sequence[Call]], None]:
    """A loop around a statement, with no wrapper whose call would be timed too."""
    scope: dict[str, Any] = {}
    exec(f"def run(calls, is_valid=True):\n for {VARIABLES} in calls: {statement}", scope)
    return scope["run"]


def race(calls: Sequence[Call], rounds: int, is_valid: bool = True) -> dict[str, float]:
    """Nanoseconds for each call, and the ratios."""
    loops = {code: loop(code) for code in [*OURS.values(), *PEERS["bytes"], *PEERS["dict"]]}
    for code in loops:
        loop(f"assert bool({code}) == is_valid, ({code!r}, name)")(calls, is_valid)
    best = dict.fromkeys(loops, float("inf"))
    for _ in range(rounds):
        for code, run in loops.items():
            # A shape may have so few calls that fetching the code would be most of its time.
            run(calls[:8])
            start = perf_counter_ns()
            run(calls)
            best[code] = min(best[code], (perf_counter_ns() - start) / len(calls))
    row = {}
    for form, code in OURS.items():
        row[f"{form}, ns"] = best[code]
        row[f"{form}, ratio"] = min(best[peer] for peer in PEERS[form]) / best[code]
    return row


def calls_of(guard: argwall.Guard, name: str, schema: Any, texts: list[bytes]) -> list[Call]:
    peers = (
        jsonschema_rs.validator_for(schema, validate_formats=True),
        jsonschema_rs.JsonTextValidator(schema, validate_formats=True),
        corvus_json_schema_rs.compile(schema, assert_format=True),
    )
    return [(guard, name, *peers, text, json.loads(text)) for text in texts]


def summarise(title: str, rows: dict[str, dict[str, float]]) -> None:
    print(f"{title}, {len(rows)}:")
    for form in OURS:
        ratios = {name: row[f"{form}, ratio"] for name, row in rows.items()}
        worst = min(ratios, key=ratios.__getitem__)
        mean = geometric_mean(ratios.values())
        print(f"- {form}: geometric mean {mean:.2f}, worst {ratios[worst]:.2f} ({worst})")
    table(rows)


def shapes(rounds: int) -> None:
    for group in ("call", "document", "refusal"):
        rows = {}
        for shape in report.shapes(group):
            name, schema = shape["name"], shape["schema"]
            policy = {"standard": group == "document"}
            guard = argwall.Guard([{"name": name, "inputSchema": schema}], policy)
            calls = calls_of(guard, name, schema, [text.encode() for text in shape["calls"]])
            rows[name] = race(calls, rounds, group != "refusal")
        summarise(f"Shapes of the group `{group}`", rows)


def workloads(rounds: int) -> None:
    tools = json.loads((DATA / "workloads/tools.json").read_bytes())["tools"]
    guard, rows = argwall.Guard(tools), {}
    for name, schema in ((tool["name"], tool["inputSchema"]) for tool in tools):
        texts = (DATA / f"workloads/{name}.jsonl").read_bytes().splitlines()
        rows[name] = race(calls_of(guard, name, schema, texts), rounds, name != "invalid")
    table(rows)


def corpus(rounds: int) -> None:
    calls = []
    for file in sorted((DATA / "corpus").glob("*.tools.json")):
        guard, texts = argwall.Guard(file.read_bytes()), defaultdict[str, list[bytes]](list)
        lines = Path(str(file).replace(".tools.json", ".calls.jsonl")).read_bytes().splitlines()
        for call in map(json.loads, lines):
            text = json.dumps(call["arguments"], separators=(",", ":"), ensure_ascii=False)
            texts[call["name"]] += [text.encode()] if call["valid"] else []
        for tool in guard.list_tools():
            calls += calls_of(guard, tool["name"], tool["inputSchema"], texts[tool["name"]])
    table({f"corpus, {len(calls):,} valid calls": race(calls, rounds)})


def servers(rounds: int) -> None:
    """Each major version of `mcp` has an environment, which `scripts/test-python` made."""
    for name in ("mcp2", "mcp1"):
        python = Path(sys.prefix).with_name(name) / "bin/python"
        subprocess.run([python, Path(__file__).with_name("stdio.py"), str(rounds)], check=True)


def load(rounds: int) -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("load.py")], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shapes, workloads, corpus, servers, load)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    peers = ["jsonschema-rs", "corvus-json-schema-rs", "pydantic", "mcp", "fastmcp"]
    versions = [f"{peer} {version(peer)}" for peer in peers]
    print(f"Python {platform.python_version()}", *versions, sep=", ", end="\n\n", flush=True)
    gc.freeze()
    for part in options.parts or parts:
        parts[part](options.rounds)
