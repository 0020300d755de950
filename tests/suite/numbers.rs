//! Exact decimals, against 128-bit integer arithmetic.

use argwall::{Schema, SchemaOptions};
use fastrand::Rng;

/// `thousandths / 1000`, in one of its many spellings.
fn spell(thousandths: i128, rng: &mut Rng) -> String {
    let (sign, digits) =
        (if thousandths < 0 { "-" } else { "" }, format!("{:04}", thousandths.unsigned_abs()));
    let (whole, fraction) = digits.split_at(digits.len() - 3);
    match rng.u8(..4) {
        0 if fraction == "000" => format!("{sign}{whole}"),
        1 => format!("{thousandths}e-3"),
        2 => format!("{sign}0.00{digits}0E+{}", digits.len() - 1),
        _ => format!("{sign}{whole}.{fraction}"),
    }
}

fn is_valid(schema: String, value: &str) -> bool {
    Schema::new(schema, &SchemaOptions::default()).unwrap().is_valid(value).unwrap()
}

#[test]
fn comparison_division_and_equality_are_exact() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..3000 {
        let size = 10_i128.pow(rng.u32(1..30));
        let b = rng.i128(-size..size) * if rng.bool() { 1000 } else { 1 };
        let a = b * [1, 1, rng.i128(-999..999)][rng.usize(..3)]
            + [0, 0, 1, -1, 1000, -1000][rng.usize(..6)];
        let (value, bound) = (spell(a, &mut rng), spell(b, &mut rng));
        for (keyword, holds) in [
            ("minimum", a >= b),
            ("exclusiveMinimum", a > b),
            ("maximum", a <= b),
            ("exclusiveMaximum", a < b),
            ("const", a == b),
        ] {
            assert_eq!(
                is_valid(format!(r#"{{"{keyword}":{bound}}}"#), &value),
                holds,
                "{value} {keyword} {bound}"
            );
        }
        if b > 0 {
            assert_eq!(
                is_valid(format!(r#"{{"multipleOf":{bound}}}"#), &value),
                a % b == 0,
                "{value} / {bound}"
            );
        }
        assert_eq!(is_valid(r#"{"type":"integer"}"#.into(), &value), a % 1000 == 0, "{value}");
        assert_eq!(
            is_valid(r#"{"uniqueItems":true}"#.into(), &format!("[{value},{bound}]")),
            a != b,
            "{value} {bound}"
        );
    }
}

#[test]
fn thousands_of_digits_and_huge_exponents_stay_exact() {
    let nines = "9".repeat(5000);
    assert!(is_valid(format!(r#"{{"maximum":{nines}}}"#), &nines));
    assert!(!is_valid(format!(r#"{{"maximum":{nines}}}"#), &format!("{nines}.0001")));
    assert!(is_valid(r#"{"multipleOf":0.09}"#.into(), &nines));
    assert!(!is_valid(r#"{"multipleOf":7}"#.into(), &nines));
    assert!(is_valid(format!(r#"{{"multipleOf":{}}}"#, &nines[..100]), &nines));
    assert!(is_valid(r#"{"type":"integer","multipleOf":0.125}"#.into(), &format!("1e{nines}")));
    assert!(!is_valid(r#"{"multipleOf":3}"#.into(), &format!("1e{nines}")));
    assert!(is_valid(
        format!(r#"{{"exclusiveMinimum":0,"exclusiveMaximum":2e-{nines}}}"#),
        &format!("1e-{nines}")
    ));
}
