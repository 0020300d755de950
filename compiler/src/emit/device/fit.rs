//! The steps that refuse a value which its schemas allow and its storage cannot hold, and that work
//! out what is stored. They are left out where the schemas leave no such value.

use argwall_core::Code;
use argwall_core::image::decoding::{DecodeAction, SHORT};
use argwall_core::image::layout::{Assertion, Ref};

use super::coverage::AppliedSchema;
use super::numbers::scaled;
use super::steps::{Packing, StepList, count, in_doubt};
use crate::emit::facts::{listed, type_of};
use crate::schema::{RangeEnd, SchemaNode, Types};
use crate::structs::{Storage, StructMember};

/// The least and the greatest integer of a storage.
fn range(bytes: usize, is_signed: bool) -> (i128, i128) {
    let bits = 8 * bytes - usize::from(is_signed);
    (if is_signed { -(1 << bits) } else { 0 }, (1 << bits) - 1)
}

/// What fits `storage`, to follow "must be ".
fn fits(storage: &Storage) -> String {
    match storage {
        Storage::Integer { bytes, is_signed } => {
            let (least, most) = range(*bytes, *is_signed);
            format!("an integer from {least} to {most}")
        }
        Storage::Double => "a number that a double can hold, of at most 100 digits".into(),
        Storage::Text(bytes) => format!("a string of at most {bytes} bytes, with no NUL"),
        Storage::Array(capacity, _) => format!("an array of at most {capacity} items"),
        Storage::Boolean => "a boolean (true or false)".into(),
        Storage::Choice(_) | Storage::Object(_) => "one of the values that its schema lists".into(),
    }
}

/// Whether each number that passes `nodes` is whole and [`SHORT`] once scaled, as is the scale.
fn is_short_decimal(nodes: &[&SchemaNode], decimals: u8) -> bool {
    let is_short = |number: &String| scaled(number, decimals).unsigned_abs() < SHORT.into();
    let has = |bound: fn(&SchemaNode) -> &Option<RangeEnd>| {
        nodes.iter().filter_map(|node| bound(node).as_ref()).any(|bound| is_short(&bound.number))
    };
    let is_stepped = nodes.iter().any(|node| node.multiple_of.is_some())
        && has(|node| &node.minimum)
        && has(|node| &node.maximum);
    let is_listed = nodes
        .iter()
        .filter_map(|node| listed(node))
        .any(|values| values.iter().filter(|json| type_of(json) == Types::NUMBER).all(is_short));
    10_u64.pow(decimals.into()) < SHORT.into() && (is_stepped || is_listed)
}

/// The exclusive bounds of `nodes`. A number inside one can have it as its nearest double.
fn excluded_doubles(nodes: &[&SchemaNode]) -> Vec<[u8; 8]> {
    let bounds = nodes.iter().flat_map(|node| [&node.minimum, &node.maximum]).flatten();
    let excluded = bounds.filter(|bound| bound.exclusive);
    let doubles = excluded.filter_map(|bound| bound.number.parse::<f64>().ok());
    let zeros = |double: f64| [Some(double), (double == 0.0).then_some(-double)];
    doubles.flat_map(zeros).flatten().map(f64::to_le_bytes).collect()
}

/// Adds them for `member`, after the steps of its `schemas`. With no schemas, the evaluator has
/// checked the value.
pub(super) fn add(
    steps: &mut StepList<'_, '_>,
    member: &StructMember,
    schemas: &[AppliedSchema],
) -> Packing<()> {
    let graph = &steps.nodes.prepared.graph;
    let nodes: Vec<&SchemaNode> = schemas.iter().map(|applied| &graph[applied.inner]).collect();
    let describe = |steps: &mut StepList<'_, '_>| {
        let words = steps.writer.expects(&fits(&member.storage));
        steps.describe(DecodeAction::DescribeIfSound, 0, words);
    };
    let test = |steps: &mut StepList<'_, '_>, action, types, operand| {
        describe(steps);
        steps.test(action, Code::Type, types, operand);
    };
    let held = match member.storage {
        Storage::Boolean => Types::BOOLEAN,
        Storage::Integer { .. } => Types::INTEGER,
        Storage::Double => Types::NUMBER,
        Storage::Text(_) | Storage::Choice(_) => Types::STRING,
        Storage::Array(..) => Types::ARRAY,
        Storage::Object(_) => Types::OBJECT,
    };
    let null = if member.is_nullable { Types::NULL } else { Types::NONE };
    let unfit = Types::ANY.without(held | null | steps.refused);
    if unfit != Types::NONE {
        describe(steps);
        steps.refuse(unfit);
    }
    // Under the schemas' own bounds a value fits, unless it is a long number or holds a NUL.
    let doubtful = if nodes.is_empty() { held } else { in_doubt(held) };
    match &member.storage {
        Storage::Integer { bytes, is_signed } if *bytes == 8 || nodes.is_empty() => {
            let (least, most) = range(*bytes, *is_signed);
            describe(steps);
            steps.limit(Assertion::Minimum, (Code::Type, doubtful), least);
            steps.limit(Assertion::Maximum, (Code::Type, doubtful), most);
        }
        Storage::Double if is_short_decimal(&nodes, steps.decimals) => {
            steps.needs.add("multiples", "an `enum` of fractions");
            steps.act(DecodeAction::Quotient, held, Ref::new(10_u32.pow(steps.decimals.into())));
        }
        Storage::Double => {
            steps.needs.add("doubles", "a `number` with no `multipleOf`, or no bounds");
            let excluded = steps.writer.list(&excluded_doubles(&nodes));
            test(steps, DecodeAction::Double, held, excluded);
        }
        // A capacity that comes from a format or a pattern is not relied on: a time can have any
        // number of decimals.
        Storage::Text(capacity) => {
            let fits = |most: Option<u64>, bytes: u64| {
                most.is_some_and(|most| most.saturating_mul(bytes) <= *capacity as u64)
            };
            if !nodes.iter().any(|node| fits(node.max_bytes, 1)) {
                let is_counted = nodes.iter().any(|node| fits(node.max_length, 4));
                let types = if is_counted { doubtful } else { held };
                test(steps, DecodeAction::FitsBytes, types, count(*capacity as u64));
            }
        }
        Storage::Choice(strings) => {
            let strings: Vec<_> = strings.iter().map(|text| (text.as_str(), ())).collect();
            let strings = steps.writer.packed(&strings)?;
            // The last list that a string is found in gives the position that is stored.
            if steps.strings != Some(strings) {
                test(steps, DecodeAction::ListedText, held, strings);
            }
        }
        // Items that must differ can have less room than `maxItems` says.
        Storage::Array(capacity, _)
            if nodes
                .iter()
                .all(|node| node.max_items.is_none_or(|most| most > *capacity as u64)) =>
        {
            test(steps, DecodeAction::HasRoom, held, count(*capacity as u64));
        }
        _ => {}
    }
    Ok(())
}
