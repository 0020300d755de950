//! Compiles a generated schema and checks generated values, beside `jsonschema`.

#![no_main]

use argwall_tests::{generate, guard, invariants};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut for_schema, mut for_values) = bytes.split_at(bytes.len() / 2);
    let schema = generate::schema(&mut for_schema);
    let theirs = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    let (standard, by_default) = (guard(&schema, "standard = true"), guard(&schema, ""));
    while !for_values.is_empty() {
        let near = generate::near(&mut for_values, &schema, &schema, 4);
        let value = if near.is_object() { near } else { generate::object(&mut for_values, 3) };
        let text = generate::spelling(&mut for_values, &value);
        assert_eq!(
            invariants::check(&standard, text.as_bytes()).is_ok(),
            theirs.is_valid(&value),
            "{schema} on {text}"
        );
        let text = generate::stringified(&mut for_values, value).to_string();
        if let Some(forwarded) = invariants::check(&by_default, text.as_bytes()).arguments() {
            assert!(standard.is_valid("t", &forwarded), "{schema} on {text}");
        }
    }
});
