//! Mistakes in rules are found at set-up, underlined and explained.

use argwall_compiler::rule::{DEEPEST, LONGEST};

use crate::rules::SCHEMA;
use crate::rules_support::{compiled, graph};

/// Each mistake is a rule with `«»` round what is underlined, and on the next line what is said.
const MISTAKES: &str = r"
«»
    expected a value, found the end of the rule
args.n + «*» 2
    expected a value, found `*`
(args.n > 1«»
    expected `)`, found the end of the rule
args.n «=» 1
    unexpected `=`; did you mean `==`?
args.flag «and» true
    expected an operator, found `and`; did you mean `&&`?
args.s == «'é»
    this string has no closing quote
args.s.matches('«\d»')
    invalid escape; double the backslash, or use a raw string such as r'\d+'
args.n < «9223372036854775808»
    this number does not fit a 64-bit int
now + «12h» > now
    `12h` is not a number; write `duration('12h')`
args.s in {'a'«,» 1}
    expected `:`, found `,`
«custmer».status == 'a'
    unknown name `custmer`; did you mean `customer`?
«flag»
    unknown name `flag`; did you mean `args.flag`?
args.items.all(i, true) && «i».price > 0
    unknown name `i`; there are: `args`, `caller`, `now`, `tool`, `customer`, `true`, `false`, `null`
args.items.all(i, i.«qty» > 0)
    the schema has no field `qty` here; did you mean `quantity`?
has(args.pay.«zone»)
    the schema has no field `zone` here; there are: `rate`, `iban`
args[«'Confirm'»]
    the schema has no field `Confirm` here; did you mean `confirm`?
args.items.«length» > 0
    a list has no field `length`; use `size()`
«args.n + 1»
    a rule must be a bool, not an int
«args.s» && true
    each side of `&&` must be a bool, not a string; compare it, or test that it is there with `has()`
«args.n == '5'»
    an int never equals a string; read the string with `int()` or `double()`
«args.pay.iban == true»
    a string never equals a bool
«args.s != null»
    a string never equals null; test for an absent field with `has()`
«true in args.tags»
    a bool never equals a string
«args.s > now»
    `>` does not take a string and a timestamp; read the string with `timestamp()`
«args.x % 2» == 0
    `%` does not take a double and an int
'a' in «args.s»
    `in` needs a list or an object on its right, not a string; use `contains()`
«(args.flag ? 1 : 'a')» == 1
    one side of `:` is an int and the other a string
«args.xs.sum() == args.x»
    `==` on a double computed from the arguments depends on rounding; allow a tolerance, as in `(a - b).abs() < 0.005`, or work in whole units
«(args.n * 0.1).abs() in [1.0]»
    `in` on a double computed from the arguments depends on rounding; allow a tolerance, as in `(a - b).abs() < 0.005`, or work in whole units
«args.tags.sum()» > 0
    `sum` cannot add items that are each a string
args.s.«startswith»('a')
    unknown function `startswith`; did you mean `startsWith`?
args.ns.«any»(v, v > 0)
    unknown function `any`; write `list.exists(x, condition)`
«abs»(args.n) > 0
    `abs` is not called this way; write `number.abs()`
args.s.matches(«args.t»)
    the pattern must be a literal string
has(«args»)
    `has` takes a field, as in `has(args.name)`; for a computed key, write `key in object`
duration(«'1w'») > duration('0')
    a string is not a duration such as 1h30m; the units are d, h, m, s, ms, us and ns, or write `P1DT2H`; the most is 292 years
«args.ns.map(a, args.ns.map(b, a)) == []»
    the rule builds a value that can grow faster than the call; use what `map` gives at once, with `all`, `exists`, `sum`, `size` or `in`
";

#[test]
fn each_mistake_is_underlined_and_explained() {
    let schema = graph(SCHEMA);
    let lines: Vec<&str> = MISTAKES.trim().lines().collect();
    for [marked, expected] in lines.as_chunks().0 {
        let source = marked.replace(['«', '»'], "");
        let error = compiled(&schema, &["customer"], &source).expect_err(marked);
        let (start, end) = (error.span.start, error.span.end);
        assert_eq!(
            format!("{}«{}»{}", &source[..start], &source[start..end], &source[end..]),
            *marked
        );
        assert_eq!(error.to_string(), expected.trim(), "{marked}");
    }
}

#[test]
fn size_and_depth_are_limited() {
    let schema = graph(SCHEMA);
    let message = |source: String| compiled(&schema, &[], &source).err().map(|error| error.message);
    let nestings = [
        ("(", "true", ")"),
        ("!", "true", ""),
        ("[", "true", "][0]"),
        ("true?true:", "true", ""),
        ("", "true", "==true"),
        ("[1].all(v,", "true", ")"),
    ];
    for (open, inner, close) in nestings {
        let nested = |depth: usize| format!("{}{inner}{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(message(nested(DEEPEST / 2 - 1)), None, "{open}");
        assert_eq!(message(nested(700)).unwrap(), "the rule is nested over 100 deep", "{open}");
    }
    assert_eq!(message(format!("{}true", "args.flag||".repeat(700))), None);
    assert_eq!(message(" ".repeat(LONGEST + 1)).unwrap(), "the rule is over 8192 bytes long");
    let doubling = format!("[args.any]{} == []", ".map(v, args.flag ? v.a : v.b)".repeat(40));
    assert_eq!(message(doubling).unwrap(), "the rule is too complex");
}

#[test]
fn layout_changes_nothing() {
    let schema = graph(SCHEMA);
    let laid_out = compiled(&schema, &[], "\u{FEFF}\r\nargs.n // the count\r\n\r\n\t> 1\r\n");
    assert_eq!(laid_out.unwrap(), compiled(&schema, &[], "args.n>1").unwrap());
}
