"""Python values in and out of the native module."""

import collections
import decimal
import enum
import gc
import json
import random
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from support import guard_of

import argwall

ANYTHING = guard_of({"v": {}})
CHARACTERS = 'ab ~!#[]/"\\\x00\x1f\x7f\n\xe9\u2028\U0001f600'


def forwarded(value: Any) -> Any:
    verdict = ANYTHING.check("t", {"v": value})
    assert verdict.ok, verdict
    assert verdict.arguments == json.loads(verdict.arguments_json or "")
    return verdict.arguments["v"]


def random_value(choices: random.Random, depth: int = 0) -> Any:
    def text() -> str:
        return "".join(choices.choices(CHARACTERS, k=choices.randrange(12)))

    size = range(choices.randrange(5) if depth < 4 else 0)
    return choices.choice(
        [
            lambda: choices.choice([None, True, False]),
            lambda: choices.randint(-10, 10 ** choices.randrange(30)),
            lambda: choices.uniform(-1, 1) * 10.0 ** choices.randint(-320, 308),
            text,
            lambda: [random_value(choices, depth + 1) for _ in size],
            lambda: {text(): random_value(choices, depth + 1) for _ in size},
        ]
    )()


def test_random_values_come_back_the_same() -> None:
    choices = random.Random(7)
    for value in (random_value(choices) for _ in range(3000)):
        assert repr(forwarded(value)) == repr(value)


def test_yes_or_no_agrees_with_the_verdict() -> None:
    choices, answers = random.Random(8), collections.Counter[bool]()
    for schema in [
        {"type": "integer", "minimum": 0, "maximum": 10**20},
        {"type": "number", "exclusiveMinimum": -0.5, "multipleOf": 2},
        {"type": ["string", "null"], "minLength": 2, "maxLength": 5},
        {"enum": [True, 1, "", "a", None]},
        {"type": "array", "maxItems": 2, "items": {"type": ["boolean", "number", "array"]}},
        {"type": "object", "required": [""], "additionalProperties": {"pattern": "a"}},
    ]:
        guard, plain = guard_of({"v": schema}, {"standard": True}), argwall.Schema(schema)
        for value in (random_value(choices) for _ in range(2000)):
            is_ok = guard.check("t", {"v": value}).ok
            assert guard.is_valid("t", {"v": value}) == plain.is_valid(value) == is_ok, value
            answers[is_ok] += 1
    assert min(answers.values()) > 1000


def test_two_keys_with_one_text_are_refused() -> None:
    class Apart(str):
        __hash__ = object.__hash__

    value = {"v": {"a": 1, Apart("a"): 2}}
    assert ANYTHING.check("t", value).kind == "malformed" and not ANYTHING.is_valid("t", value)


def test_each_special_character_at_each_place_of_each_length() -> None:
    texts = [
        "x" * place + character + "y" * (length - place - 1)
        for length in range(70)
        for place in range(length)
        for character in CHARACTERS
    ]
    assert forwarded(texts) == texts


def test_integers_stay_exact() -> None:
    edges = [
        sign * base**power + step
        for base, powers in [(10, 25), (2, 70)]
        for power in range(powers)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    ]
    numbers = [*edges, *range(0, 100_000_000, 9_973), *range(10_001), 10**4000]
    assert forwarded(numbers) == numbers
    guard = guard_of({"v": {"type": "integer", "maximum": 2**64}})
    assert guard.is_valid("t", {"v": 2**64}) and not guard.is_valid("t", {"v": 2**64 + 1})


def test_a_number_that_no_float_holds_is_a_decimal() -> None:
    assert ANYTHING.check_json("t", '{"v":1e400}').arguments == {"v": decimal.Decimal("1e400")}


def test_true_is_not_one() -> None:
    guard = guard_of({"n": {"type": "integer"}, "yes": {"const": True}, "one": {"enum": [1]}})
    assert guard.is_valid("t", {"n": 1, "yes": True, "one": 1})
    verdict = guard.check("t", {"n": True, "yes": 1, "one": True})
    assert sorted(problem["path"] for problem in verdict.problems) == ["/n", "/one", "/yes"]


def test_subclasses_are_read_as_their_base_type() -> None:
    class Colour(str, enum.Enum):
        RED = "red"

    class Liar(dict[str, int]):
        def items(self) -> Any:
            raise AssertionError

    size = enum.IntEnum("size", {"HUGE": 2**70, "SMALL": 1})
    value = [Colour.RED, *size, (1, 2), Liar(a=1), collections.OrderedDict({Colour.RED: 1.5})]
    assert forwarded(value) == ["red", 2**70, 1, [1, 2], {"a": 1}, {"red": 1.5}]


def cycle() -> list[Any]:
    items: list[Any] = [0]
    items.append({"again": items})
    return items


@pytest.mark.parametrize(
    ("value", "kind", "cause"),
    [
        ([0, float("nan")], "malformed", "v[1] is NaN"),
        (float("-inf"), "malformed", "v is -inf"),
        ({'a"b': {1, 2}}, "malformed", 'v.a"b is of type set'),
        (b"bytes", "malformed", "v is of type bytes"),
        ({1: 2}, "malformed", "v has a key of type int"),
        ("\ud800", "malformed", "v has a lone surrogate"),
        ({"\ud800": 1}, "malformed", "v has a lone surrogate"),
        (cycle(), "limit", "v[1].again closes a cycle"),
    ],
    ids=range(8),
)
def test_what_json_cannot_hold_is_refused_by_name(value: Any, kind: str, cause: str) -> None:
    for verdict in (ANYTHING.check("t", {"v": value}), ANYTHING.admit("t", {"v": value})):
        assert (verdict.kind, verdict.arguments) == (kind, None)
        assert f"are not valid JSON: {cause}." in verdict.message
    assert not ANYTHING.is_valid("t", {"v": value})
    with pytest.raises(argwall.Undecided, match=re.escape(cause)) as raised:
        argwall.Schema(True).is_valid({"v": value})
    assert raised.value.kind == kind


def test_a_verdict_keeps_what_was_checked() -> None:
    text = "é" * 100
    sent: Any = {"v": [{"a": text, "b": [1, -0.0, None, True]}, [], {}]}
    references, expected = (
        sys.getrefcount(text),
        json.dumps(sent, separators=(",", ":"), ensure_ascii=False),
    )
    verdict = ANYTHING.check("t", sent)
    sent["v"][0]["b"].append(2)
    sent["v"].append(text)
    assert repr(verdict.arguments) == repr(json.loads(expected))
    verdict.arguments.clear()
    assert verdict.arguments_json == expected.encode()
    assert not ANYTHING.check("t", {"v": [text, "\ud800"]})
    del verdict
    assert sys.getrefcount(text) == references + 1


def test_limits_hold_for_values() -> None:
    guard = guard_of({"v": {}}, {"limits": {"bytes": 1000, "depth": 3}})
    shared: Any = ["x"] * 1000
    assert guard.check("t", {"v": "x" * 992}).ok and guard.check("t", {"v": [[]]}).ok
    for value in ("x" * 993, "\xe9" * 100_000, [[[]]], [shared] * 1000):
        assert guard.check("t", {"v": value}).kind == "limit"
        assert not guard.is_valid("t", {"v": value})
    for _ in range(100):
        shared = [shared, shared]
    assert ANYTHING.check("t", {"v": shared}).kind == "limit"
    assert not ANYTHING.is_valid("t", {"v": shared})
    for _ in range(100_000):
        shared = [shared]
    assert "nested too deeply" in ANYTHING.check("t", {"v": shared}).message


def test_every_kind_of_text() -> None:
    text = '{"v": "\xe9"}'
    for form in (text, text.encode(), bytearray(text.encode()), memoryview(text.encode())):
        assert ANYTHING.check_json("t", form).arguments == {"v": "\xe9"}
    for bad in ('{"v": "\ud800"}', b'{"v": "\xff"}', '{"v": 1, "v": 2}', '{"v":'):
        assert ANYTHING.check_json("t", bad).kind == "malformed"
    assert ANYTHING.check("\ud800", {}).kind == "unknown_tool"
    with pytest.raises(TypeError, match="bytes or str, not dict"):
        ANYTHING.check_json("t", {})


def test_a_verdict_does_not_follow_its_input() -> None:
    value, text = {"v": [1]}, bytearray(b'{"v":[1]}')
    verdicts = [ANYTHING.check("t", value), ANYTHING.check_json("t", text)]
    value["v"].append(2)
    text[6] = ord("2")
    assert [verdict.arguments for verdict in verdicts] == [{"v": [1]}] * 2


def test_threads_share_a_guard_and_its_rates() -> None:
    guard = guard_of({"n": {"maximum": 99}, "pad": {}}, {"tools": {"t": {"rate": "50/h"}}})

    def work(n: int) -> bool:
        arguments = {"n": n, "pad": "x" * 40_000}
        verdict = guard.check("t", arguments)
        assert verdict.arguments == arguments if n < 100 else f"received {n}" in verdict.message
        verdict = guard.admit("t", arguments, {"id": "ada"})
        return verdict.ok and guard.finish(verdict, {"content": []}) == {"content": []}

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(200))) == 50


def test_a_large_input_lets_other_threads_run() -> None:
    text, may_run, ran = json.dumps({"v": [0] * 500_000}), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(may_run.wait()))
    interval = sys.getswitchinterval()
    other.start()
    # Now this thread keeps the GIL until it lets go by itself.
    sys.setswitchinterval(1000)
    try:
        may_run.set()
        assert any(ANYTHING.is_valid_json("t", text) and ran for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat() -> None:
    def resident_bytes() -> int:
        gc.collect()
        with open("/proc/self/statm") as pages:
            return int(pages.read().split()[1]) * 4096

    def work(rounds: int) -> None:
        for n in range(rounds):
            guard = guard_of({"n": {"maximum": n}})
            for _ in range(24):
                guard.is_valid("t", {"n": n})
                guard.is_valid_json("t", b'{"n":%d}' % n)
                guard.check("t", {"n": n})
                guard.check_json("t", b'{"n":%d}' % n)
            assert guard.check("t", {"n": n}).arguments == {"n": n}
            assert guard.check("t", {"n": n + 1}).problems
            assert guard.check("t", {"n": {n}}).result
            guard.finish(guard.admit("t", {"n": n}), {"content": []})

    work(200)
    before = resident_bytes()
    work(10_000)
    # A million checks and 10,000 compilations: 100 bytes lost on each compilation would show.
    assert resident_bytes() - before < 1_000_000


def test_a_long_text_that_nothing_reads_is_handed_on_as_it_is():
    fields = {"body": {"type": "string", "maxLength": 9000}, "n": {"type": "integer", "default": 1}}
    table = {"fill_defaults": True, "rules": [{"check": "args.n < 5"}]}
    guard, body = guard_of(fields, {"tools": {"t": table}}), 'é"\n' * 2000
    for decide in (guard.check, guard.admit):
        verdict = decide("t", {"body": body})
        assert verdict.arguments == json.loads(verdict.arguments_json) == {"body": body, "n": 1}
        assert verdict.arguments["body"] is body
        assert decide("t", {"body": body, "n": 5}).kind == "invalid"
        assert decide("t", {"body": body * 2}).kind == "invalid"
        assert decide("t", {"body": body + "\ud800"}).kind == "malformed"
    small = guard_of(fields, {"limits": {"bytes": 9000}, "tools": {"t": table}})
    assert small.check("t", {"body": body}).kind == "limit"


def test_an_admitted_dict_stays_what_was_checked_and_is_counted():
    guard, sent = (
        guard_of({"list": {"items": {"type": "number"}}}, {"rate": "1/h"}),
        {"list": [0.5]},
    )
    verdict = guard.admit("t", sent, {"id": "ada"})
    sent["list"].append("later")
    assert verdict.arguments == {"list": [0.5]}
    assert guard.finish(verdict, {"content": []}) == {"content": []}
    assert guard.admit("t", {"list": []}, {"id": "ada"}).kind == "rate_limited"
