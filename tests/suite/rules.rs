//! What rules mean: tables of a rule, a call and the answer.

use argwall_compiler::policy::display_path;
use argwall_compiler::rule::{Rule, Segment};
use argwall_core::json::{Json, Tape, Token};
use argwall_core::rule::{RuleInputs, RuleOutcome, evaluate};
use argwall_core::{Budget, Limit, Limits, Linear};

use crate::rules_support::{compiled, document, graph, run, said};

pub const SCHEMA: &str = r##"{
    "type": "object",
    "properties": {
        "n": {"type": "integer"}, "m": {"type": "integer", "default": 1},
        "x": {"type": "number"}, "y": {"type": "number"},
        "s": {"type": "string"}, "t": {"type": ["string", "null"], "maxLength": 40},
        "flag": {"type": "boolean"}, "any": {}, "other": {},
        "ns": {"type": "array", "items": {"type": "integer"}},
        "xs": {"type": "array", "items": {"type": "number"}, "maxItems": 20},
        "tags": {"type": "array", "items": {"type": "string"}},
        "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
        "prices": {"type": "object", "additionalProperties": {"type": "number"}},
        "d": {"anyOf": [{"type": "number"}, {"type": "string"}]},
        "ds": {"type": "array", "items": {"type": ["number", "string"]}},
        "content-type": {"enum": ["a", "b"]},
        "pay": {"oneOf": [
            {"type": "object", "properties": {"rate": {"type": "number"}}, "required": ["rate"]},
            {"type": "object", "properties": {"iban": {"type": "string"}}, "required": ["iban"]}
        ]}
    },
    "required": ["n", "items"],
    "$defs": {"item": {
        "type": "object",
        "properties": {
            "quantity": {"type": "integer"}, "price": {"type": "integer"}, "note": {"type": "string"},
            "parts": {"type": "array", "items": {"$ref": "#/$defs/item"}}
        },
        "required": ["quantity", "price"]
    }}
}"##;
pub const CALLER: &str = r#"{"id":"u1","tenant":"north","scopes":["read","write"]}"#;
pub const CUSTOMER: &str = r#"{"tenantId":"north","status":"active","limit":100,"plan":null}"#;

#[track_caller]
fn rule(source: &str) -> Rule {
    compiled(&graph(SCHEMA), &["order", "customer"], source)
        .unwrap_or_else(|error| panic!("{source}: {error}"))
}

/// Each line of `table` is a rule, then ` => ` and what it says.
#[track_caller]
pub fn assert_answers(arguments: &str, table: &str) {
    let documents = [arguments, CALLER, "null", CUSTOMER].map(document);
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (source, expected) = line.rsplit_once(" => ").unwrap();
        let rule = rule(source);
        assert_eq!(said(&rule, run(source, &rule, &documents)), expected, "{source}");
    }
}

#[test]
fn fields_are_read_from_every_document() {
    assert_answers(
        r#"{"n":5,"t":null,"content-type":"a","any":{"k\u00e9y":{"b":[1,"x"]}},"s":"kéy","prices":{"a":5}}"#,
        "customer.tenantId == caller.tenant && args.n <= customer.limit => true
        'write' in caller.scopes && !('admin' in caller.scopes) => true
        args['content-type'] == 'a' && args.`content-type` != 'b' => true
        args.any[args.s].b[1] == 'x' && args.s in args.any => true
        args.any.all(key, key == 'kéy') && size(args.any) == 1 => true
        args.prices[args['content-type']] / 2 > 2.4 => true
        has(args.n) && !has(args.t) && !has(args.flag) && 't' in args && args.t == null => true
        has(args.pay.iban) => pay is absent
        args.flag => flag is absent
        args.confirm => confirm is absent
        args.any.c.d == 1 => any.c is absent
        customer.plan.name == 'a' => customer.plan is null
        customer.status.code == 1 => customer.status is not an object
        caller.session == 'a' => caller.session is absent
        has(order.id) => order is null
        args.any[caller.id] == 1 => a key is absent
        caller.scopes[2] == 'a' || caller.scopes[-1] == 'a' => a list has no such item
        args.t.startsWith('a') => a value is null
        customer.status > 1 => a value has the wrong type
        customer.status => a value has the wrong type
        customer.status == 1 => false",
    );
}

#[test]
fn logic_absorbs_errors_on_either_side_but_stages_do_not() {
    assert_answers(
        r#"{"n":0,"ns":[1,0],"tags":[],"items":[{"quantity":1,"price":2}]}"#,
        "args.flag || true => true
        args.flag && false => false
        false || args.flag || false => flag is absent
        !(1 / args.n > 0) => a number is divided by zero
        (args.flag ? 1 : 1) == 1 => flag is absent
        args.ns.exists(v, 1 / v == 1) && !args.ns.all(v, 1 / (1 - v) == 5) => true
        args.ns.map(v, 1 / v).exists(v, v == 1) => a number is divided by zero
        1 in args.ns.map(v, 1 / v) => a number is divided by zero
        args.ns.filter(v, 1 / v == 1).all(v, false) => a number is divided by zero
        args.tags.all(v, v == args.s) => true
        args.s in args.tags.map(v, v) => s is absent
        args.xs.all(v, false) => xs is absent
        args.items.all(i, i.note == '') => items[*].note is absent",
    );
}

#[test]
fn lists_are_built_and_compared() {
    assert_answers(
        r#"{"n":7,"ns":[1,2,3],"tags":["A","b"],"xs":[],
            "items":[{"quantity":2,"price":3,"parts":[{"quantity":4,"price":1}]},{"quantity":1,"price":1,"parts":[]}],
            "any":{"a":[1,{"b":2.0,"c":null}],"d":"e"},"other":{"d":"e","a":[1e0,{"c":null,"b":2}]}}"#,
        "args.items.map(i, i.quantity * i.price).sum() == args.n => true
        args.items.map(i, i.parts.map(i, i.quantity).sum()) == [4, 0] => true
        args.ns.map(v, v > 1, v * 2) == [4, 6] && args.ns.filter(v, v > 1)[1] == 3 => true
        args.ns + [args.n] == [1, 2, 3, 7] && [args.ns, [[args.n]]] == [[1, 2, 3], [[7]]] => true
        [args.ns, [[args.n]]] == [[1, 2, 3], [[8]]] => false
        args.ns.map(a, [1, 2].map(b, a * b)) == [[1, 2], [2, 4], [3, 6]] => true
        args.tags.map(v, v.lowerAscii() + '!') == ['a!', 'b!'] => true
        args.ns.all(a, args.ns.exists_one(b, a == b)) && args.xs.sum() < 0.1 => true
        args.any == args.other && args.any in [1, args.other] && args.any.a != args.ns => true
        args.any == args.items[0] || args.items[0] == args.items[1] => false
        [duration('1h'), duration('30m')].sum() == duration('1.5h') => true",
    );
    let object = |keys: &mut dyn Iterator<Item = u32>| {
        format!(
            "{{{}}}",
            keys.map(|key| format!(r#""k{key}":{key}"#)).collect::<Vec<_>>().join(",")
        )
    };
    let both = |a: String, b: String| format!(r#"{{"any":{a},"other":{b}}}"#);
    assert_answers(
        &both(object(&mut (0..500)), object(&mut (0..500))),
        "args.any == args.other => true",
    );
    assert_answers(
        &both(object(&mut (0..64)), object(&mut (0..64).rev())),
        "args.any == args.other => true",
    );
    assert_answers(
        &both(object(&mut (0..64)), object(&mut (1..65))),
        "args.any == args.other => false",
    );
    assert_answers(
        &both(object(&mut (0..65)), object(&mut (0..65).rev())),
        "args.any != args.other => two objects are too large to compare",
    );
}

#[test]
fn the_schema_decides_between_int_and_double() {
    assert_answers(
        r#"{"n":5.0,"x":5,"any":5e0,"other":0.1,"xs":[5],"pay":{"rate":5},"s":"-12.50e1"}"#,
        "args.n / 2 == 2 && args.any / 2 == 2 && args.any % 2 == 1 => true
        args.x / 2 > 2.4 && args.xs[0] / 2 > 2.4 && args.pay.rate / 2 > 2.4 => true
        args.xs.all(v, v / 2 > 2.4) && (args.xs + args.xs).all(v, v / 2 > 2.4) => true
        args.x == args.n && args.other == 0.1 && (args.other * 3 - 0.3).abs() < 1e-9 => true
        double(args.s) == -125 && int('+7') == 7 && int(-args.other) == 0 => true
        int(args.s) == 1 || double('NaN') > 0 || double('') > 0 => a string is not a number",
    );
}

#[test]
fn large_and_long_numbers_are_never_rounded_into_a_pass() {
    assert_answers(
        r#"{"n":9223372036854775808,"m":9007199254740993,"x":9007199254740993,"y":100.00000000000000000001,
            "any":100000000000000000001,"other":1e400,"xs":[6.02e23,100000000000000000001,-1e400]}"#,
        "args.n > 9223372036854775807 && args.n < args.any && args.any < args.other => true
        args.n - 1 > 0 => a number or time is out of range
        args.any <= 1e20 || args.y <= 100 || args.y <= 100.0 || args.y <= 50.0 * 2.0 => false
        args.x <= 9007199254740992.0 || args.m <= 9007199254740992.0 => false
        args.x + 0.0 <= 9007199254740992.0 => a number is too large to use exactly
        args.m * 1.0 <= 9007199254740992.0 => a number is too large to use exactly
        args.xs[1] <= 1e10 * 1e10 => a number is too large to use exactly
        args.xs[0] * 2 > 1e24 && args.xs[2] < -1e308 && double(args.m) == 9007199254740992 => true
        args.xs[2] * 0 < 1 => a number or time is out of range
        9223372036854775807 < 4611686018427387904.0 * 2.0 => true
        [9223372036854775807, 1].sum() > 0 => a number or time is out of range
        (-9223372036854775808).abs() > 0 => a number or time is out of range",
    );
    let long = format!(r#"{{"x":0.{}}}"#, "1".repeat(99));
    assert_answers(&long, "args.x < 1 => a number has too many digits\n has(args.x) => true");
}

#[test]
fn strings_and_times() {
    assert_answers(
        r#"{"s":"2030-01-01T02:30:00.5+02:00","t":"North/É.TXT","any":"2029-12-31","other":"-1h0.5s"}"#,
        r"timestamp(args.s) - now == duration('30m500ms') => true
        timestamp(args.any) + duration('24h') == now && -duration(args.other) == duration('3600.5s') => true
        timestamp(args.t) > now => a string is not an RFC 3339 date or time
        duration(args.t) > duration('0') => a string is not a duration such as 1h30m
        args.t.lowerAscii().startsWith(caller.tenant + '/') && size(args.t) == 11 => true
        args.t.lowerAscii() == 'north/É.txt' && args.t.contains('/É') && args.t < 'a' => true
        args.t.matches(r'\.TXT$') && !(args.t + 'x').matches('^(?=N).*T$') => true",
    );
}

/// Runs a rule with no clock and no caller.
fn run_bare(
    rule: &Rule,
    arguments: Json<'_>,
    words: usize,
    steps: u64,
) -> Result<RuleOutcome, Limit> {
    let inputs =
        RuleInputs { unasked: 0, marks: 0, arguments, caller: Json::NULL, records: &[], now: None };
    evaluate(&rule.program, &inputs, &mut vec![0; words], &mut Budget::new(steps))
}

#[test]
fn a_missing_clock_or_caller_is_said() {
    for (source, expected) in [
        ("now > timestamp(0)", "the server has no clock"),
        ("has(caller.id)", "false"),
        ("caller.id == 'a'", "caller.id is absent"),
    ] {
        let rule = rule(source);
        assert_eq!(said(&rule, run_bare(&rule, Json::NULL, 64, 1000).unwrap()), expected);
    }
}

#[test]
fn a_limit_is_never_absorbed() {
    let arguments = document(&format!(r#"{{"ns":{:?},"s":"{}"}}"#, [1; 200], "a".repeat(999)));
    let quadratic = rule("args.ns.all(a, args.ns.all(b, a == b)) || true");
    assert_eq!(quadratic.steps, None);
    assert_eq!(run_bare(&quadratic, arguments.json(), 64, 100_000), Err(Limit::Steps));
    let copying = rule("args.s + args.s == '' || true");
    assert_eq!(run_bare(&copying, arguments.json(), 64, 100_000), Err(Limit::Workspace));
}

#[test]
fn a_rule_that_touches_what_failed_the_schema_is_skipped() {
    // The marks that the schema check leaves in the first word of a token.
    let (faulty, holds_fault, incomplete) = (1 << 11, 1 << 12, 1 << 13);
    let text = br#"{"n":"x","ns":[1,"y",3],"items":[{"price":1}],"s":"a"}"#;
    let mut tokens = [Token::EMPTY; 10];
    let mut tape = Tape::new(text, &mut tokens, &mut []);
    tape.parse(&Limits::DEFAULT, &mut [0; 64], &mut Budget::new(u64::MAX)).unwrap();
    let marks = [holds_fault, faulty, holds_fault, 0, faulty, 0, holds_fault, incomplete];
    for (token, mark) in tokens.iter_mut().zip(marks) {
        bytemuck::cast_slice_mut::<Token, u32>(std::slice::from_mut(token))[0] |= mark;
    }
    for (source, expected) in [
        ("args.n > 0 && false", "skipped"),
        ("args.flag || has(args.n)", "skipped"),
        ("args.ns.exists(v, v == 9)", "skipped"),
        ("1 in args.ns", "skipped"),
        ("args.n == args.ns.sum()", "skipped"),
        ("args.ns.sum() == 4", "skipped"),
        ("[args.ns] == [[1]]", "skipped"),
        ("args.items.all(i, i.quantity > 0)", "skipped"),
        ("args.items[0] != args.items[0]", "skipped"),
        (
            "args.ns[2] == 3 && size(args.ns) == 3 && has(args.ns) && args.items[0].price == 1",
            "true",
        ),
        ("args.s == 'b' || has(args.flag)", "false"),
    ] {
        let rule = rule(source);
        let outcome = run_bare(&rule, Json::new(text, &tokens, &[]), 64, 10_000).unwrap();
        assert_eq!(said(&rule, outcome), expected, "{source}");
    }
}

fn shown(paths: &[Vec<Segment>]) -> String {
    paths.iter().map(|path| display_path(path)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_rule_reports_what_it_reads() {
    let plain = rule(
        "args.items.filter(i, has(i.note)).map(j, j.parts[0]).all(p, p.price < args.prices[caller.id])",
    );
    assert_eq!(
        shown(&plain.reads),
        "items items[*].note items[*].parts[0] items[*].parts[0].price prices[*]"
    );
    assert_eq!((plain.lookups, plain.reads_caller, plain.reads_now), (0, true, false));
    let timed = rule("timestamp(customer.since) < now");
    assert_eq!((timed.lookups, timed.reads_caller, timed.reads_now), (0b10, false, true));

    for (source, unguarded) in [
        ("args.n > args.m && args.x > 0", "x"),
        ("!has(args.x) || args.x > args.y", "y"),
        ("args.x > 0 && has(args.x)", ""),
        ("has(args.x) || args.x > 0", "x"),
        ("!(has(args.x) && 'y' in args) || args.x > args.y", ""),
        ("has(args.x) ? args.x > 0 : args.y > 0", "y"),
        ("has(args.pay.iban) && args.pay.iban != ''", "pay"),
        (
            "args.items.filter(i, has(i.note)).all(j, j.note != '' && size(j.parts) > 0)",
            "items[*].parts",
        ),
    ] {
        assert_eq!(shown(&rule(source).unguarded_optional_reads), unguarded, "{source}");
    }
}

#[test]
fn common_rules_have_linear_steps_and_fixed_scratch() {
    for source in [
        "args.items.map(i, i.quantity * i.price).sum() == args.n",
        "args.items.filter(i, i.price > args.n).all(i, i.parts.all(p, p.price <= i.price))",
        "args.items.all(i, i.price * 2 <= args.items.map(j, j.price).sum())",
        "args.tags.all(tag, tag in ['a', 'b'] || tag.startsWith(caller.tenant))",
        "customer.tenantId == caller.tenant && customer.group in caller.groups",
        "args.t.lowerAscii().endsWith('.txt')",
    ] {
        let Rule { steps, scratch_words, .. } = rule(source);
        assert!(steps.is_some(), "{source}");
        assert!(
            matches!(scratch_words, Linear { fixed: ..=48, per_byte: 0 }),
            "{source}: {scratch_words:?}"
        );
    }
}
