//! A JSON value in a form that key order, spacing and the spelling of numbers do not change, and that
//! no other value has.

use argwall_compiler::document::{quote, to_text};
use argwall_compiler::sort;
use argwall_core::Sink;
use argwall_core::json::{Type, Value};

pub(crate) fn write(root: Value<'_>, out: &mut impl Sink) {
    let mut values = vec![root];
    while let Some(value) = values.pop() {
        let start = values.len();
        values.extend(value.children());
        sort::by_key(&mut values[start..], Value::key_bytes);
        out.text(&quote(value.key().unwrap_or_default()));
        match (value.kind(), value.as_decimal()) {
            (Type::Array, _) => out.text(&format!("[{}", value.count())),
            (Type::Object, _) => out.text(&format!("{{{}", value.count())),
            (_, Some(number)) => number.write_canonical(out),
            _ => out.text(&to_text(value)),
        }
        out.text(";");
    }
}
