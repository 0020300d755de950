"""Times a `Guard` beside cedarpy, on the rules of `cases.json`. Every answer is asserted.

argwall checks the schema too, and words each refusal. cedarpy has its policies and entities parsed
beforehand and no schema. Its figure is the faster of one request at a time and a whole batch.
"""

import json
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns
from typing import Any

import cedarpy

import argwall

ROUNDS = 30
CALLS = 200
CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
CALLER = CASES["caller"]
REQUEST = {
    "principal": {"type": "User", "id": "ada"},
    "action": {"type": "Action", "id": "refund"},
    "resource": {"type": "Server", "id": "shop"},
}

# Says of each call whether it is allowed.
Contender = Callable[[], list[bool]]


def with_argwall(rule: str, calls: list[Any], as_text: bool) -> Contender:
    tools = [{"name": "refund", "inputSchema": CASES["inputSchema"]}]
    guard = argwall.Guard(tools, {"tools": {"refund": {"rules": [{"check": rule}]}}})
    check: Callable[..., argwall.Verdict] = guard.check_json if as_text else guard.check
    inputs = [json.dumps(call).encode() for call in calls] if as_text else calls
    return lambda: [check("refund", call, caller=CALLER).ok for call in inputs]


def with_cedar(rule: str, calls: list[Any], as_text: bool) -> list[Contender]:
    scope = 'principal, action == Action::"refund", resource'
    policies = cedarpy.PolicySet.from_str(f"permit ({scope}) when {{ {rule} }};")
    entities = cedarpy.Entities.from_json_str("[]")
    # It is spared the caller where the rule does not read it.
    caller = {"caller": CALLER} if "context.caller" in rule else {}
    contexts = [{"input": call, **caller} for call in calls]
    requests = [{**REQUEST, "context": json.dumps(each) if as_text else each} for each in contexts]
    return [
        lambda: [cedarpy.is_authorized(each, policies, entities).allowed for each in requests],
        lambda: [
            answer.allowed for answer in cedarpy.is_authorized_batch(requests, policies, entities)
        ],
    ]


def nanoseconds(contender: Contender, expected: bool) -> float:
    start = perf_counter_ns()
    answers = contender()
    elapsed = perf_counter_ns() - start
    assert answers == [expected] * CALLS
    return elapsed / CALLS


def compare(rule: dict[str, Any], is_allowed: bool, as_text: bool) -> str:
    chosen = [
        call
        for index, call in enumerate(CASES["calls"])
        if (index not in rule["refuses"]) is is_allowed
    ]
    calls = (chosen * CALLS)[:CALLS]
    contenders = [
        with_argwall(rule["cel"], calls, as_text),
        *with_cedar(rule["cedar"], calls, as_text),
    ]
    rounds = [[nanoseconds(each, is_allowed) for each in contenders] for _ in range(ROUNDS)]
    ours, *theirs = map(min, zip(*rounds, strict=True))
    return f"{ours:,.0f} | {min(theirs):,.0f} | {min(theirs) / ours:.1f}"


if __name__ == "__main__":
    print("| | dict: argwall | cedarpy | gain | text: argwall | cedarpy | gain |")
    print("|---" * 7 + "|")
    for case in CASES["rules"]:
        for outcome in ["allowed", "refused"]:
            cells = [compare(case, outcome == "allowed", as_text) for as_text in [False, True]]
            print(f"| {case['name']}, {outcome}", *cells, sep=" | ", end=" |\n")
