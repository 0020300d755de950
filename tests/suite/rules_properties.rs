//! Seeded random rules, calls and programs.

use argwall_compiler::Document;
use argwall_core::Budget;
use argwall_core::rule::{RuleInputs, RuleOutcome, evaluate};
use fastrand::Rng;

use crate::rules::{CALLER, CUSTOMER, SCHEMA};
use crate::rules_support::{NOW, compiled, document, graph, run, said};

/// A grammar: each capital stands for one of its forms, the first three of which are leaves. `‹›` is
/// round a list that can be either fused with its consumer or built.
const GRAMMAR: [(char, &str); 9] = [
    (
        'B',
        "args.flag;true;has(args.t);N<N;N==N;N>=X;X<X;S==S;S<S;(B&&B);(B||B||B);!(B);(B?B:B);L==L;J==J;\
        N in L;S in W;J in J;S in args.prices;L.all(n,B);L.exists(n,B);L.exists_one(n,B);W.all(s,B);\
        W.exists(s,B);args.items.all(i,B);i.parts.exists(i,B);J.all(j,B);S.contains(S);S.endsWith(S);\
        S.matches('a+b');S.matches('(?=a).b');timestamp(S)<now;[L,[J]]==[L,[J]];J<J;duration(S)>duration('0');\
        M==M;M==J;S in M;D<N;D==J;D==D;N in args.ds;has(M.a);J[?S].hasValue();L.all(n,j,B);M.exists(s,j,B);\
        J.existsOne(j,j,B);cel.bind(s,S,B);J.distinct()==J;[M,J].distinct()==J;J in {1:2,3:N}",
    ),
    (
        'N',
        "n;i.price;args.n;0;3;(N+N);(N*N);(N-N);(N/N);(N%N);size(S);size(L);size(W);L.sum();L[N];(B?N:N);\
        int(X);int(S);N.abs();args.ns[0];S.indexOf(S);S.indexOf(S,N);math.greatest(L);math.least(N,N);\
        L[?N].orValue(N);size(M);timestamp(N).getHours('europe/paris');timestamp(S).getDate(S);{1:N,2:N}[J]",
    ),
    (
        'X',
        "args.x;0.5;args.xs[0];(X*X);(X+N);(J+X);args.xs.sum();double(S);(-X);args.prices[S];args.pay.rate;\
        (D*X);args.ds.sum();math.greatest(args.xs);math.least(X,J,D)",
    ),
    (
        'S',
        "s;args.s;args.t;'ab';i.note;(S+S);S.lowerAscii();W[N];(B?S:S);caller.tenant;S.trim();S.upperAscii();\
        S.substring(N);S.substring(N,N);S.replace(S,'xy');S.replace('',S,N);W.join(S);W.join();string(J);\
        string(X);string(now);args.?t.orValue(S)",
    ),
    ('D', "args.d;args.ds[0];args.ds[1];args.ds[N];args.?d.orValue(N)"),
    ('M', "args.prices;{'a':1,'ab':'x'};{'a':n};{'a':J,'b':L};{'b':M,'':S};(B?M:M)"),
    (
        'L',
        "args.ns;[1,2,3];[n,args.n];‹L.map(n,N)›;‹L.filter(n,B)›;‹args.items.map(i,N)›;‹W.map(s,B,N)›;(L+L);\
        [N,N];(B?L:L);L.distinct();‹L.transformList(n,j,N)›",
    ),
    (
        'W',
        "args.tags;['a','ab'];[s];‹W.map(s,S)›;‹W.filter(s,B)›;‹L.map(n,S)›;‹args.prices.map(s,S)›;(W+W);\
        S.split(S);S.split('',N);S.split('a');W.distinct();‹M.map(s,S)›",
    ),
    (
        'J',
        "j;args.any;args.other;J.a;J[N];J[S];(J+J);customer.limit;M.a;M[S];J.?a.orValue(J);args.xs.distinct()",
    ),
];

fn expand(random: &mut Rng, symbol: char, depth: u32, out: &mut String) {
    let forms: Vec<&str> =
        GRAMMAR.iter().find(|rule| rule.0 == symbol).unwrap().1.split(';').collect();
    let mut previous = ' ';
    for c in forms[random.usize(..if depth == 0 { 3 } else { forms.len() })].chars() {
        // The capitals inside the names of methods follow a small letter.
        match c.is_ascii_uppercase() && !previous.is_ascii_lowercase() {
            true => expand(random, c, depth - 1, out),
            false => out.push(c),
        }
        previous = c;
    }
}

/// A rule, and the same rule with every list built before it is used.
fn random_rule(random: &mut Rng) -> [String; 2] {
    let (mut body, depth) = (String::new(), random.u32(1..5));
    expand(random, 'B', depth, &mut body);
    let mut text = body;
    for (variable, value) in
        [("n", "args.n"), ("s", "args.s"), ("i", "args.items[0]"), ("j", "args.any")]
    {
        if text
            .split(|c: char| !c.is_alphanumeric() && c != '.')
            .any(|word| word.split('.').next() == Some(variable))
        {
            text = format!("[{value}].all({variable},{text})");
        }
    }
    [text.replace(['‹', '›'], ""), text.replace('‹', "[").replace('›', "][0]")]
}

fn several(
    random: &mut Rng,
    most: usize,
    mut one: impl FnMut(&mut Rng, usize) -> String,
) -> String {
    (0..random.usize(1..=most)).map(|index| one(random, index)).collect::<Vec<_>>().join(",")
}

fn int(random: &mut Rng) -> String {
    let rare = ["9223372036854775807", "-99999999999999999999", "2.0", "1e2"];
    rare.get(random.usize(..24))
        .map_or_else(|| random.i32(-1..4).to_string(), |text| (*text).into())
}

fn real(random: &mut Rng) -> String {
    let long = format!("0.{}e-320", "7".repeat(90));
    random.choice(["0.5", "3", "1e-300", "-2.25", "1e308", &long]).unwrap().into()
}

fn text(random: &mut Rng, most: usize) -> String {
    let long = "aB".repeat(random.usize(..most / 2));
    format!(
        "\"{}\"",
        random.choice(["a", "ab", "7", "2029-01-01", "1.5h", r"\u00c9", &long]).unwrap()
    )
}

fn anything(random: &mut Rng, depth: u32) -> String {
    match random.u32(..if depth == 0 { 3 } else { 7 }) {
        0 => int(random),
        1 => real(random),
        2 => text(random, 20),
        3 | 4 => format!("[{}]", several(random, 5, |random, _| anything(random, depth - 1))),
        _ => {
            let mut keys = ["a", "b", "ab", ""];
            random.shuffle(&mut keys);
            let member =
                |random: &mut Rng, at| format!(r#""{}":{}"#, keys[at], anything(random, depth - 1));
            format!("{{{}}}", several(random, 4, member))
        }
    }
}

fn item(random: &mut Rng, depth: u32) -> String {
    let parts =
        if depth == 0 { String::new() } else { several(random, 3, |random, _| item(random, 0)) };
    let (note, price) = (text(random, 30), int(random));
    format!(r#"{{"quantity":1,"note":{note},"parts":[{parts}],"price":{price}}}"#)
}

/// A valid call in which one field may outweigh the rest, since that is what strains a bound.
fn random_call(random: &mut Rng) -> [Document; 3] {
    let large = random.usize(..8);
    let most = |field| if field == large { 150 } else { 3 };
    let any = anything(random, 3);
    let fields = [
        ("n", int(random)),
        ("x", real(random)),
        ("s", text(random, 20 * most(0))),
        ("t", text(random, 40)),
        ("flag", random.bool().to_string()),
        ("ns", format!("[{}]", several(random, most(1), |random, _| int(random)))),
        ("xs", format!("[{}]", several(random, most(2).min(20), |random, _| real(random)))),
        ("tags", format!("[{}]", several(random, most(3), |random, _| text(random, 10)))),
        ("items", format!("[{}]", several(random, most(4).min(20), |random, _| item(random, 1)))),
        ("prices", format!("{{{}}}", several(random, most(5), |_, key| format!(r#""{key}":1.5"#)))),
        ("d", if random.bool() { real(random) } else { text(random, 200) }),
        (
            "ds",
            format!("[{}]", several(random, most(6), |random, _| format!("\"{}\"", real(random)))),
        ),
        ("pay", r#"{"rate":2}"#.into()),
        ("other", if random.bool() { any.clone() } else { anything(random, 3) }),
        ("any", any),
    ];
    let members: Vec<_> =
        fields.iter().map(|(name, value)| format!(r#""{name}":{value}"#)).collect();
    [&format!("{{{}}}", members.join(",")), CALLER, CUSTOMER].map(document)
}

#[test]
fn rules_keep_their_bounds_and_fusing_changes_no_answer() {
    let (schema, mut random) = (graph(SCHEMA), Rng::with_seed(1));
    let calls: Vec<_> = (0..60).map(|_| random_call(&mut random)).collect();
    let (mut holding, mut failing) = (0, 0);
    for _ in 0..4000 {
        let sources = random_rule(&mut random);
        let [Ok(fused), built] =
            sources.each_ref().map(|source| compiled(&schema, &["customer"], source))
        else {
            continue;
        };
        for _ in 0..4 {
            let call = &calls[random.usize(..calls.len())];
            if fused.steps.is_none() && call[0].text().len() > 1500 {
                continue;
            }
            let outcome = run(&sources[0], &fused, call);
            holding += usize::from(outcome == RuleOutcome::Holds);
            failing += usize::from(outcome == RuleOutcome::Fails);
            match built.as_ref().map(|built| run(&sources[1], built, call)) {
                Ok(RuleOutcome::Error(_)) => {
                    assert!(matches!(outcome, RuleOutcome::Error(_)), "{}", sources[0])
                }
                Ok(other) => assert_eq!(outcome, other, "{}", sources[0]),
                Err(error) => {
                    assert!(error.message.contains("grow faster"), "{}: {error}", sources[1])
                }
            }
        }
    }
    assert!(holding > 1500 && failing > 1500, "{holding} held and {failing} failed");
}

#[test]
fn a_shortcut_answers_as_the_machine_does() {
    let (schema, mut random) = (graph(SCHEMA), Rng::with_seed(4));
    let calls: Vec<_> = (0..40).map(|_| random_call(&mut random)).collect();
    let sides = "3;'ab';args.n;args.x;args.s;args.t;args.any;args.any.a;args.pay.rate;caller.id;\
        customer.limit;args.ns.sum();args.xs.sum();args.any.sum();args.ns.map(v, v * v).sum();\
        args.items.map(i, i.price).sum();args.items.map(i, i.quantity * i.price).sum()";
    for (left, right) in sides.split(';').flat_map(|a| sides.split(';').map(move |b| (a, b))) {
        for operator in ["==", "!=", "<", ">="] {
            let short = format!("{left} {operator} {right}");
            let Ok(quick) = compiled(&schema, &["customer"], &short) else { continue };
            let long = format!("{short} || false");
            let general = compiled(&schema, &["customer"], &long).unwrap();
            for call in &calls {
                let answers = [run(&short, &quick, call), run(&long, &general, call)];
                assert_eq!(said(&quick, answers[0]), said(&general, answers[1]), "{short}");
            }
        }
    }
}

#[test]
fn mutated_rules_compile_or_are_refused_with_a_span() {
    let (schema, mut random) = (graph(SCHEMA), Rng::with_seed(2));
    let alphabet: Vec<char> =
        "()[]{}.,'\"`\\-!?:<=&|/*0919exru_ \n\ré\u{1F600}\0".chars().collect();
    let call = random_call(&mut random);
    let mut accepted = 0;
    for _ in 0..6000 {
        let mut chars: Vec<char> = random_rule(&mut random)[0].chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=chars.len());
            let end = (start + random.usize(..4)).min(chars.len());
            let inserted: Vec<_> =
                (0..random.usize(..3)).map(|_| *random.choice(&alphabet).unwrap()).collect();
            chars.splice(start..end, inserted);
        }
        let source: String = chars.into_iter().collect();
        match compiled(&schema, &["customer"], &source) {
            Ok(rule) => accepted += usize::from(run(&source, &rule, &call) != RuleOutcome::Skipped),
            Err(error) => {
                assert!(source.get(error.span.clone()).is_some(), "{source}: {error:?}");
                assert!(!error.to_string().contains(char::is_control), "{source}: {error:?}");
            }
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn damaged_programs_end_without_a_panic() {
    let (schema, mut random) = (graph(SCHEMA), Rng::with_seed(3));
    let call = random_call(&mut random);
    let inputs = RuleInputs {
        unasked: 0,
        marks: 0,
        arguments: call[0].json(),
        caller: call[1].json(),
        records: &[call[2].json()],
        now: Some(NOW),
    };
    let (mut answers, mut limits) = (0, 0);
    for _ in 0..1000 {
        let Ok(whole) = compiled(&schema, &["customer"], &random_rule(&mut random)[1]) else {
            continue;
        };
        let mut scratch: Vec<u32> =
            (0..random.usize(..400)).map(|_| random.u32(..) >> random.u32(..32)).collect();
        for _ in 0..60 {
            let mut rule = whole.clone();
            for _ in 0..random.usize(1..6) {
                let at = random.usize(..rule.program.len().min(600));
                rule.program[at] = if random.bool() { random.u8(..) } else { random.u8(..68) };
            }
            match evaluate(&rule.program, &inputs, &mut scratch, &mut Budget::new(20_000)) {
                Ok(outcome) => answers += usize::from(!said(&rule, outcome).is_empty()),
                Err(_) => limits += 1,
            }
        }
    }
    assert!(answers > 5000 && limits > 5000, "{answers} answers and {limits} limits");
}
