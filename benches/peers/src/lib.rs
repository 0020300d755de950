//! Other validators, as a shared object that `shapes compare` loads. Each goes over all of a
//! shape's calls at once, so that crossing into this library is not timed for every call.

use std::hint::black_box;

use corvus_json_schema::CompileOptions;
use jsonschema::json::{Json, JsonText, SerdeJson};
use jsonschema::{ValidationError, Validator, options_for};
use serde_json::Value;

/// Checks every call of a shape, and counts the valid ones.
pub struct Round(Box<dyn Fn() -> usize>);

fn validator<J: Json>(schema: &Value) -> Option<Validator<J>> {
    options_for::<J>().should_validate_formats(true).build(schema).ok()
}

fn has_no_messages<'a>(errors: impl Iterator<Item = ValidationError<'a>>) -> bool {
    black_box(errors.map(|error| error.to_string()).collect::<Vec<_>>()).is_empty()
}

fn round(peer: u32, shape: &Value) -> Option<Round> {
    fn over(shape: &Value, is_valid: impl Fn(&str) -> bool + 'static) -> Option<Round> {
        let calls: Vec<String> = serde_json::from_value(shape["calls"].clone()).ok()?;
        Some(Round(Box::new(move || calls.iter().filter(|call| is_valid(black_box(call))).count())))
    }
    let (schema, explains) = (&shape["schema"], shape["group"] == "refusal");
    match peer {
        0 => {
            let validator = validator::<JsonText>(schema)?;
            over(shape, move |call| match JsonText::parse(call.as_bytes()) {
                Ok(text) if explains => has_no_messages(validator.iter_errors(text.root())),
                text => text.is_ok_and(|text| validator.is_valid(text.root())),
            })
        }
        1 => {
            let validator = validator::<SerdeJson>(schema)?;
            over(shape, move |call| match serde_json::from_slice(call.as_bytes()) {
                Ok(value) if explains => has_no_messages(validator.iter_errors(&value)),
                value => value.is_ok_and(|value| validator.is_valid(&value)),
            })
        }
        // Corvus takes a `str`, so it is spared the check for UTF-8.
        2 if !explains => {
            let options = CompileOptions { assert_format: Some(true), ..Default::default() };
            let validator = corvus_json_schema::compile_with(schema, &options).ok()?;
            over(shape, move |call| validator.validate_json(call).unwrap_or(false))
        }
        _ => None,
    }
}

/// A peer's round over the shape whose file is `text`, unless the peer cannot take it. The peers
/// are `JsonText`, `serde_json` and Corvus, from 0.
///
/// # Safety
/// `text` leads to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prepare(peer: u32, text: *const u8, length: usize) -> Option<Box<Round>> {
    // SAFETY: `text` leads to `length` bytes, which are read before this returns.
    let text = unsafe { std::slice::from_raw_parts(text, length) };
    round(peer, &serde_json::from_slice(text).ok()?).map(Box::new)
}

/// Runs a round, and gives the number of valid calls.
#[unsafe(no_mangle)]
pub extern "C" fn run(round: &Round) -> usize {
    round.0()
}
