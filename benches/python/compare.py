"""Times argwall beside jsonschema-rs, pydantic and msgspec, and a guarded server beside a bare one.

Run it with `bindings-python/test --bench [checks] [corpus] [servers]`. Inputs come from
`$ARGWALL_DATA`. Each round times every contender once over all of a workload's inputs, and a figure
is the least of the rounds. All assert formats, and each contender's answers are tested first.
"""

import argparse
import gc
import json
import platform
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter_ns
from typing import Any

import jsonschema_rs
import models
from report import DATA, table

import argwall

Contender = tuple[str, dict[str, Any], Sequence[Any]]
"""An expression of `x`, the names that it uses, and the values of `x`."""


def compiled(expression: str, names: dict[str, Any]) -> Callable[[Sequence[Any]], None]:
    """A loop around an expression, with no wrapper whose call would be timed too."""
    scope = dict(names)
    exec(
        f"def run(inputs):\n for x in inputs:\n  try: {expression}\n  except Exception: pass", scope
    )
    return scope["run"]


def race(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    """Nanoseconds for each call."""
    loops = {name: compiled(code, names) for name, (code, names, _) in contenders.items()}
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, (_, _, inputs) in contenders.items():
            # A workload may have so few inputs that fetching the code would be most of its time.
            loops[name](inputs[:8])
            start = perf_counter_ns()
            loops[name](inputs)
            best[name] = min(best[name], (perf_counter_ns() - start) / len(inputs))
    return best


def accepts(code: str, names: dict[str, Any], value: Any) -> bool:
    try:
        return bool(eval(code, names, {"x": value}))
    except models.REFUSALS:
        return False


def add_ratios(times: dict[str, float]) -> None:
    for form in ("bytes", "dict"):
        peer = min(
            time for name, time in times.items() if name.startswith(f"{form}: jsonschema-rs")
        )
        times[f"{form}: ratio to jsonschema-rs"] = peer / times[f"{form}: argwall, yes or no"]


def checks(rounds: int) -> None:
    tools = json.loads((DATA / "workloads/tools.json").read_bytes())["tools"]
    guard, columns = argwall.Guard(tools), {}
    for tool in tools:
        name, schema = tool["name"], tool["inputSchema"]
        texts = (DATA / f"workloads/{name}.jsonl").read_bytes().splitlines()
        values = [json.loads(text) for text in texts]
        names = models.checkers(name) | {
            "name": name,
            "guard": guard,
            "loads": json.loads,
            "peer": jsonschema_rs.validator_for(schema, validate_formats=True),
            "text_peer": jsonschema_rs.JsonTextValidator(schema, validate_formats=True),
        }
        contenders: dict[str, Contender] = {
            "bytes: argwall, yes or no": ("guard.is_valid_json(name, x)", names, texts),
            "bytes: argwall, verdict": ("guard.check_json(name, x)", names, texts),
            "bytes: jsonschema-rs, text": ("text_peer.is_valid(x)", names, texts),
            "bytes: jsonschema-rs, json.loads": ("peer.is_valid(loads(x))", names, texts),
            "bytes: pydantic": ("model.validate_json(x)", names, texts),
            "bytes: msgspec": ("decoder.decode(x)", names, texts),
            "dict: argwall, yes or no": ("guard.is_valid(name, x)", names, values),
            "dict: argwall, verdict": ("guard.check(name, x)", names, values),
            "dict: jsonschema-rs": ("peer.is_valid(x)", names, values),
            "dict: pydantic": ("model.validate_python(x)", names, values),
            "dict: msgspec": ("convert(x, struct)", names, values),
        }
        for label, (code, _, inputs) in contenders.items():
            assert all(accepts(code, names, x) == (name != "invalid") for x in inputs), (
                name,
                label,
            )
        columns[name] = race(contenders, rounds)
        add_ratios(columns[name])
    table(columns)
    ratios = [
        c["bytes: ratio to jsonschema-rs"] for name, c in columns.items() if name != "invalid"
    ]
    print(f"Geometric mean from bytes, valid workloads: {geometric_mean(ratios):.2f}\n")


def corpus(rounds: int) -> None:
    calls = []
    for file in sorted((DATA / "corpus").glob("*.tools.json")):
        listing = json.loads(file.read_bytes())
        guard = argwall.Guard(listing)
        schemas = {tool["name"]: tool["inputSchema"] for tool in guard.list_tools()}
        peers = {
            name: [
                make(schema, validate_formats=True)
                for make in (jsonschema_rs.validator_for, jsonschema_rs.JsonTextValidator)
            ]
            for name, schema in schemas.items()
        }
        lines = Path(str(file).replace(".tools.json", ".calls.jsonl")).read_bytes().splitlines()
        for call in map(json.loads, lines):
            if call["valid"]:
                name, value = call["name"], call["arguments"]
                text = json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
                calls.append((guard, name, *peers[name], value, text))
    codes = {
        "bytes: argwall, yes or no": "x[0].is_valid_json(x[1], x[5])",
        "bytes: argwall, verdict": "x[0].check_json(x[1], x[5])",
        "bytes: jsonschema-rs, text": "x[3].is_valid(x[5])",
        "dict: argwall, yes or no": "x[0].is_valid(x[1], x[4])",
        "dict: argwall, verdict": "x[0].check(x[1], x[4])",
        "dict: jsonschema-rs": "x[2].is_valid(x[4])",
    }
    assert all(accepts(code, {}, call) for code in codes.values() for call in calls)
    times = race({label: (code, {}, calls) for label, code in codes.items()}, rounds)
    add_ratios(times)
    table({f"corpus, {len(calls):,} valid calls": times})


def servers(rounds: int) -> None:
    """Each major version of `mcp` has an environment, which `bindings-python/test` made."""
    script = Path(__file__).with_name("round_trip.py")
    sys.stdout.flush()
    for name in ("mcp2", "mcp1"):
        python = Path(sys.prefix).with_name(name) / "bin/python"
        subprocess.run([python, script, str(rounds * 5)], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (checks, corpus, servers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--rounds", type=int, default=40)
    options = parser.parse_args()
    peers = ["jsonschema-rs", "pydantic", "msgspec", "mcp", "fastmcp"]
    print(f"Python {platform.python_version()}", *(f"{p} {version(p)}" for p in peers), sep=", ")
    print("Nanoseconds for each call.\n")
    gc.freeze()
    for part in options.parts or parts:
        parts[part](options.rounds)
