//! The parser against serde_json, and the vector scan against its scalar twin.

use argwall_compiler::Document;
use argwall_core::Limits;
use argwall_core::json::scan::StopBytes;

const PIECES: &[&[u8]] = &[
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b" ",
    b"\n",
    b"\"",
    b"\"a\"",
    b"\"b\":",
    b"\"\\u0061\":",
    b"0",
    b"-",
    b"12",
    b".",
    b".5",
    b"e",
    b"E+2",
    b"true",
    b"false",
    b"null",
    b"NaN",
    b"\\",
    b"\\n",
    b"\\u00e9",
    b"\\ud83d",
    b"\\ude80",
    b"\xc3\xa9",
    b"\xe2\x82",
    b"\xed\xa0\x80",
    b"\xff",
    b"\xf0\x9f\x9a\x80",
    b"\x00",
    b"\x7f",
    b"{\"a\":[1,{}],\"b\":\"sixteen plain bytes\"}",
];

#[test]
fn parser_agrees_with_serde_json_on_what_is_json() {
    let mut rng = fastrand::Rng::with_seed(1);
    let seed = br#"{"a":[1,-2.5e3,{"b":null,"c":[[],{}]}],"d":"x\u00e9\ud83d\ude80\n","e":true}"#;
    let (mut accepted, mut duplicates) = (0, 0);
    for _ in 0..100_000 {
        let mut text = if rng.bool() { seed.to_vec() } else { Vec::new() };
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=text.len());
            let end = (at + rng.usize(..5)).min(text.len());
            text.splice(at..end, PIECES[rng.usize(..PIECES.len())].iter().copied());
        }
        match argwall_tests::invariants::parses_like_serde_json(&text) {
            None => accepted += 1,
            Some(fault) => duplicates += usize::from(fault.starts_with("duplicate key")),
        }
    }
    assert!(accepted > 2_500 && duplicates > 10, "{accepted} accepted, {duplicates} duplicates");
}

#[test]
fn every_cut_of_a_document_is_incomplete() {
    let text = r#"{"a":[1,-2.5e+3,{"b":null}],"é":"\u00e9\ud83d\ude80🚀\n","c":false}"#.as_bytes();
    for end in 0..text.len() {
        let error = Document::parse(&text[..end], &Limits::DEFAULT).unwrap_err();
        assert_eq!(error.message, "the JSON is incomplete", "cut at {end}");
    }
}

#[test]
fn duplicate_keys_are_found_in_objects_of_any_size() {
    for size in 1..70 {
        let members: String = (0..size).map(|i| format!("\"k{i}\":{i},")).collect();
        let parse = |last: &str| {
            Document::parse(format!("[{{{members}\"{last}\":0}}]").as_bytes(), &Limits::DEFAULT)
        };
        assert_eq!(parse("other").unwrap().value_count(), size + 3);
        for twin in 0..size {
            let error = parse(&format!("\\u006b{twin}")).unwrap_err();
            assert_eq!(error.message, format!("duplicate key at \"/0/k{twin}\""));
        }
    }
}

#[test]
fn the_scan_of_a_word_agrees_with_that_of_its_bytes() {
    use argwall_core::json::scan::{StopBytes, first_not_plain};
    for [one, other] in (0..=u16::MAX).map(u16::to_le_bytes) {
        for word in [[one, other, b'a', b'"'], [b' ', b'#', one, other]] {
            let first = word.iter().position(|&byte| StopBytes::NotPlain.holds(byte));
            assert_eq!(first_not_plain(u32::from_le_bytes(word)), first.map(|at| 8 * at as u32));
        }
    }
}

#[test]
fn vector_scan_agrees_with_its_scalar_twin() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..5_000 {
        let usual = b"a7 "[rng.usize(..3)];
        let byte = |rng: &mut fastrand::Rng| if rng.u8(..20) == 0 { rng.u8(..) } else { usual };
        let text: Vec<u8> = (0..rng.usize(..70)).map(|_| byte(&mut rng)).collect();
        for from in 0..=text.len() + 1 {
            for class in [
                StopBytes::NotPlain,
                StopBytes::NotDigit,
                StopBytes::NotSpace,
                StopBytes::Structure,
                StopBytes::Backslash,
            ] {
                let first = (from..text.len()).find(|&at| class.holds(text[at]));
                assert_eq!(class.find(&text, from), first.unwrap_or(text.len()));
            }
        }
    }
}

#[test]
fn long_strings_are_read_and_counted_as_serde_json_does() {
    let mut rng = fastrand::Rng::with_seed(3);
    let exactly: Vec<_> = (0..120)
        .map(|n| {
            argwall::Schema::new(
                format!(r#"{{"minLength":{n},"maxLength":{n}}}"#),
                &Default::default(),
            )
            .unwrap()
        })
        .collect();
    let pieces = ["a", "a", "a", "\\n", "\\\\", "\\\"", "\\/", "é", "\\u00e9", "\\ud83d\\ude80"];
    for _ in 0..5_000 {
        let (length, variety) = (rng.usize(..exactly.len()), rng.usize(4..=pieces.len()));
        let text = format!(
            "\"{}\"",
            (0..length).map(|_| pieces[rng.usize(..variety)]).collect::<String>()
        );
        assert!(exactly[length].tool().accepts_as_sent(text.as_bytes()), "{text}");
        let mut changed = text.into_bytes();
        assert_eq!(argwall_tests::invariants::parses_like_serde_json(&changed), None);
        changed.insert(rng.usize(..changed.len()), b"\\\"\nx\xff"[rng.usize(..5)]);
        argwall_tests::invariants::parses_like_serde_json(&changed);
    }
}

#[test]
fn long_strings_decode_as_serde_json_does() {
    let pieces =
        ["a", "plain text", r"\n", r"\\", r#"\""#, r"\u00e9", r"\ud83d\ude00", "é", "n", "u0041"];
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..2000 {
        let content: String =
            (0..random.usize(..150)).filter_map(|_| random.choice(pieces)).collect();
        let text = format!("\"{content}\"");
        assert_eq!(argwall_tests::invariants::parses_like_serde_json(text.as_bytes()), None);
    }
}
