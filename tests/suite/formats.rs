//! String formats, against the official suite, the standard library and the Unicode database.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::{env, fs};

use argwall_compiler::format::{by_name, describe, integer_range, tables};
use argwall_core::format::Format::{self, *};
use argwall_core::format::idna::{CLASS_BITS, CLASSES, property};
use argwall_core::format::time::{parse_date, parse_date_time};
use argwall_tests::{outside_data, project_root};
use icu_properties::props::*;
use icu_properties::{CodePointMapData, CodePointSetData};
use serde_json::Value;

fn matches(format: Format, text: &str) -> bool {
    format.matches(text.as_bytes(), tables(format))
}

#[track_caller]
fn assert_sorts(format: Format, valid: &[&str], invalid: &[&str]) {
    for text in valid {
        assert!(matches(format, text), "{format:?} refuses {text:?}");
    }
    for text in invalid {
        assert!(!matches(format, text), "{format:?} accepts {text:?}");
    }
}

/// Up to `most` pieces, chosen at random and joined.
pub fn jumble(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

#[test]
fn every_official_case_passes() {
    let Some(suite) = outside_data("json-schema-test-suite") else { return };
    let (mut failures, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
    for dialect in ["draft4", "draft6", "draft7", "draft2019-09", "draft2020-12"] {
        let folder = suite.join("tests").join(dialect).join("optional/format");
        for file in fs::read_dir(folder).unwrap() {
            let text = fs::read(file.unwrap().path()).unwrap();
            for group in serde_json::from_slice::<Vec<Value>>(&text).unwrap() {
                let name = group["schema"]["format"].as_str();
                let Some(format) = name.and_then(by_name) else { continue };
                seen.insert(format);
                for case in group["tests"].as_array().unwrap() {
                    if case["data"]
                        .as_str()
                        .is_some_and(|text| matches(format, text) != case["valid"])
                    {
                        failures.push(format!("{dialect} {format:?}: {case}"));
                    }
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(seen.into_iter().eq(Format::ALL));
}

#[test]
fn each_description_shows_a_valid_example() {
    for format in Format::ALL {
        let example = describe(format).split('"').nth(1).unwrap();
        assert_sorts(format, &[example], &[]);
        assert_eq!(Format::from_code(format as u8), Some(format));
    }
    assert_eq!(Format::from_code(Format::ALL.len() as u8), None);
}

#[test]
fn integer_formats_have_their_types_ranges() {
    assert_eq!(integer_range("int8"), Some((-128, 127)));
    assert_eq!(integer_range("uint16"), Some((0, 65_535)));
    assert_eq!(integer_range("int32"), Some((i32::MIN.into(), i32::MAX.into())));
    assert_eq!(integer_range("uint"), Some((0, u64::MAX.into())));
    assert_eq!(integer_range("int128"), Some((i128::MIN, i128::MAX)));
    assert_eq!(integer_range("uint128"), Some((0, i128::MAX)));
    assert_eq!(integer_range("double"), None);
}

#[test]
fn dates_follow_one_another_by_a_day() {
    let mut next = parse_date(b"0000-01-01").unwrap();
    assert_eq!(next, -62_167_219_200);
    for year in 0..=400 {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            if let Some(seconds) = parse_date(format!("{year:04}-{month:02}-{day:02}").as_bytes()) {
                assert_eq!(seconds, next, "{year}-{month}-{day}");
                next += 86_400;
            }
        }
    }
    assert_eq!(parse_date(b"0401-01-01"), Some(next));
}

#[test]
fn instants_are_read_with_offset_and_fraction() {
    for (text, instant) in [
        ("1970-01-01T00:00:00Z", (0, 0)),
        ("2009-02-13T23:31:30.5Z", (1_234_567_890, 500_000_000)),
        ("2009-02-14T05:01:30.0000000019+05:30", (1_234_567_890, 1)),
        ("1969-12-31T15:59:59-08:00", (-1, 0)),
        ("2016-12-31T23:59:60Z", (1_483_228_800, 0)),
        ("9999-12-31T23:59:59Z", (253_402_300_799, 0)),
    ] {
        assert_eq!(parse_date_time(text.as_bytes()), Some(instant), "{text}");
    }
    assert_eq!(parse_date_time(b"2009-02-13T23:31:30.Z"), None);
}

#[test]
fn addresses_are_those_of_the_standard_library() {
    let mut rng = fastrand::Rng::with_seed(1);
    let v6 = ["1:", "0:", "fFfF:", "a:b:c:", "::", ":", "7", "12345", "1.2.3.4", "01", "."];
    let v4 = ["1.", "0.", "255.", "256.", "01.", "9", "25", "0", "."];
    let mut valid = [0; 2];
    for _ in 0..100_000 {
        let text = jumble(&mut rng, &v4, 5);
        assert_eq!(matches(Ipv4, &text), text.parse::<Ipv4Addr>().is_ok(), "{text}");
        valid[0] += usize::from(matches(Ipv4, &text));
        let text = jumble(&mut rng, &v6, 8);
        assert_eq!(matches(Ipv6, &text), text.parse::<Ipv6Addr>().is_ok(), "{text}");
        valid[1] += usize::from(matches(Ipv6, &text));
    }
    assert!(valid.iter().all(|&count| count > 200), "{valid:?}");
}

#[test]
fn a_uuid_takes_only_hex_digits_and_its_four_hyphens() {
    for (place, byte) in (0..36).flat_map(|place| (0..=255u8).map(move |byte| (place, byte))) {
        let mut text = *b"3f2b8c1e-7a4d-4e9b-9c55-0d6e1f2a3b4c";
        let fits = if text[place] == b'-' { byte == b'-' } else { byte.is_ascii_hexdigit() };
        text[place] = byte;
        assert_eq!(Uuid.matches(&text, &[]), fits, "{byte} at {place}");
    }
}

#[test]
fn corners_of_the_grammars() {
    let long_local_part = format!("{}@example.com", "a".repeat(65));
    assert_sorts(
        Email,
        &[r#""a\"b"@example.com"#, r#"""@example.com"#, "a@localhost", "a@[ipv6:::1]"],
        &[&long_local_part, r#""a\"@example.com"#, "a@example.com.", "a@-b.c", "é@example.com"],
    );
    assert_sorts(IdnEmail, &["é.ü@bücher.example"], &["é..ü@example.com", "a@☃.example"]);
    assert_sorts(
        Uri,
        &["a:", "a://", "a://h:", "a://u:p@[::1]:80/?#", "a://[v1.x]", "a:/?/?#/?"],
        &["a://h#a#b", "a://[v.x]", "a://[v1.]", "a://[::1]x", "a://u@h@i", "a://h:8x"],
    );
    assert_sorts(Iri, &["a:?\u{E000}"], &["a:\u{E000}", "a:#\u{E000}", "a:\u{1FFFE}", "a:\u{85}"]);
    assert_sorts(UriTemplate, &["{a.b:9,c*}[#]"], &["{a.}", "{a*:1}", "{a:1.b}", "{{a}}", "%4"]);
    assert_sorts(Duration, &["P1M2DT3M4S"], &["P1D1D", "PT1S1M", "PTS", "PW", "P1DT1HT1M"]);
    assert_sorts(RelativeJsonPointer, &["0+1", "2-10/a", "0-1#"], &["0+", "0+01", "0+-1"]);
    assert_sorts(Hostname, &["XN--BCHER-KVA.example"], &["bücher.example", "xn--", "xn--99999999"]);
}

/// The `idna` crate encodes, so this tests both the decoder and the length of the encoding.
#[test]
fn a_label_is_valid_when_its_encoded_form_is() {
    let mut rng = fastrand::Rng::with_seed(2);
    let pieces = ["a", "z9", "ü", "ß", "я", "λ", "中", "文", "𠀀", "한", "üüüü"];
    let mut outcomes = [0; 2];
    for _ in 0..5_000 {
        let label = format!("é{}", jumble(&mut rng, &pieces, 40));
        let encoded = format!("xn--{}", idna::punycode::encode_str(&label).unwrap());
        let fits = encoded.len() <= 63;
        assert_eq!(matches(IdnHostname, &label), fits, "{label}");
        assert_eq!(matches(Hostname, &encoded), fits, "{encoded}");
        outcomes[usize::from(fits)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
}

#[test]
fn no_text_or_table_causes_a_panic() {
    let mut rng = fastrand::Rng::with_seed(3);
    let pieces =
        ["xn--", "9", "zz", "-", ".", "@", ":", "%", "[", "{", "\u{10FFFF}", "\u{200C}", "ب"];
    for _ in 0..10_000 {
        let text = jumble(&mut rng, &pieces, 30);
        let noise: Vec<u8> = (0..rng.usize(..200)).map(|_| rng.u8(..)).collect();
        for format in Format::ALL {
            format.matches(text.as_bytes(), &noise);
            format.matches(&noise, tables(format));
        }
    }
    assert!(!IdnHostname.matches("bücher.example".as_bytes(), &[]));
}

/// With `ARGWALL_BLESS` set, this writes the tables instead.
#[test]
fn idna_tables_match_unicode() {
    let (mut classes, mut runs, mut previous) = (vec![0], Vec::new(), 0);
    for point in '\0'..=char::MAX {
        let properties = if is_allowed(point) { idna_properties(point) } else { 0 };
        if properties != previous {
            if !classes.contains(&properties) {
                classes.push(properties);
            }
            let class = classes.iter().position(|&known| known == properties).unwrap();
            let [run @ .., spare] = (u32::from(point) << CLASS_BITS | class as u32).to_le_bytes();
            assert!(spare == 0 && class < CLASSES, "{point:?} does not fit the layout");
            runs.extend(run);
            previous = properties;
        }
    }
    classes.resize(CLASSES, 0);
    let derived: Vec<u8> = classes.into_iter().flat_map(u16::to_le_bytes).chain(runs).collect();
    if env::var_os("ARGWALL_BLESS").is_some() {
        fs::write(project_root().join("compiler/src/format/idna.bin"), derived).unwrap();
    } else {
        assert!(derived == tables(IdnHostname), "Unicode has changed; run with ARGWALL_BLESS=1");
    }
}

/// Whether RFC 5892 section 3 derives PVALID, CONTEXTJ or CONTEXTO.
fn is_allowed(point: char) -> bool {
    use GeneralCategory::*;
    match u32::from(point) {
        0x2D | 0x200C | 0x200D => true,
        // Its exceptions.
        0xB7 | 0xDF | 0x375 | 0x3C2 | 0x5F3 | 0x5F4 | 0x6FD | 0x6FE | 0xF0B | 0x3007 | 0x30FB => {
            true
        }
        0x640 | 0x7FA | 0x302E | 0x302F | 0x3031..=0x3035 | 0x303B => false,
        // The blocks of marks for symbols and music.
        0x20D0..=0x20FF | 0x1_D100..=0x1_D24F => false,
        _ => {
            matches!(
                CodePointMapData::<GeneralCategory>::new().get(point),
                LowercaseLetter | UppercaseLetter | OtherLetter | ModifierLetter | DecimalNumber
                    | NonspacingMark | SpacingMark
            )
            // This property also holds for what is ignorable by default.
            && !CodePointSetData::new::<ChangesWhenNfkcCasefolded>().contains(point)
            && !matches!(
                CodePointMapData::<HangulSyllableType>::new().get(point),
                HangulSyllableType::LeadingJamo | HangulSyllableType::VowelJamo
                    | HangulSyllableType::TrailingJamo
            )
        }
    }
}

fn idna_properties(point: char) -> u16 {
    use property::*;
    let category = CodePointMapData::<GeneralCategory>::new().get(point);
    let combining = CodePointMapData::<CanonicalCombiningClass>::new().get(point);
    let mark = if GeneralCategoryGroup::Mark.contains(category) { MARK } else { 0 };
    let virama = if combining == CanonicalCombiningClass::Virama { VIRAMA } else { 0 };
    let joining = match CodePointMapData::<JoiningType>::new().get(point) {
        JoiningType::DualJoining => JOINS_NEXT | JOINS_PREVIOUS,
        JoiningType::LeftJoining => JOINS_NEXT,
        JoiningType::RightJoining => JOINS_PREVIOUS,
        JoiningType::Transparent => TRANSPARENT,
        _ => 0,
    };
    let script = match CodePointMapData::<Script>::new().get(point) {
        Script::Greek => GREEK,
        Script::Hebrew => HEBREW,
        Script::Han | Script::Hiragana | Script::Katakana => JAPANESE,
        _ => 0,
    };
    let direction = match CodePointMapData::<BidiClass>::new().get(point) {
        BidiClass::LeftToRight => LEFT_TO_RIGHT,
        BidiClass::RightToLeft | BidiClass::ArabicLetter => RIGHT_TO_LEFT,
        BidiClass::ArabicNumber => ARABIC_NUMBER,
        BidiClass::EuropeanNumber => EUROPEAN_NUMBER,
        BidiClass::NonspacingMark => NONSPACING,
        _ => 0,
    };
    ALLOWED | mark | virama | joining | script | direction
}
