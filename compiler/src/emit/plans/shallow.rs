//! Writes what the shallow scan reads: a call's members that are scalars, or lists of those.

use std::iter::successors;

use argwall_core::image::layout::{Ref, U32};
use argwall_core::image::plan::fault::STOP;
use argwall_core::image::plan::{
    Container, Plan, SHALLOW_BYTES, ShallowCall, ShallowMember, SpeltKey,
};
use argwall_core::{Image, Limits};
use bytemuck::{bytes_of, cast_slice};

use crate::emit::writer::ImageWriter;

/// They are searched one by one, so more are found sooner by their hashes.
const MOST_MEMBERS: usize = 32;

/// The [`ShallowCall`] of the tool whose plan lies at `root`, unless it would not repay the attempt.
pub(in crate::emit) fn write(writer: &mut ImageWriter, root: Ref, limits: &Limits) -> Ref {
    let fits = limits.bytes.min(limits.values) as usize >= SHALLOW_BYTES && limits.depth >= 2;
    let found = read(Image::already_verified(writer.bytes()), root).filter(|_| fits);
    found.map_or(Ref::NONE, |(object, members)| {
        let call = ShallowCall { object, count: members.len() as u8 };
        writer.records(&[bytes_of(&call), cast_slice(&members)].concat())
    })
}

fn read(image: Image<'_>, root: Ref) -> Option<(Container, Vec<ShallowMember>)> {
    let object = *allowed(image, image.optional_record::<Plan>(root)?.object)?;
    let keys = successors(image.optional_record::<SpeltKey>(object.first), |key| {
        image.optional_record(key.entry.next)
    });
    let members: Vec<_> = keys.filter_map(|key| member(image, key)).collect();
    let bits = members.iter().fold(0, |bits, member| bits | member.bit.get());
    let has_required = object.required.get() & !bits == 0 && object.min_count.get() == 0;
    let is_worthwhile = has_required && (1..=MOST_MEMBERS).contains(&members.len());
    (is_worthwhile && !object.tag.is_some()).then_some((object, members))
}

fn member(image: Image<'_>, key: &SpeltKey) -> Option<ShallowMember> {
    let (entry, plan) = (&key.entry, image.optional_record::<Plan>(key.entry.operand)?);
    let is_plain = key.length < 32 && entry.bit.get() != 0 && entry.faults.get() == 0;
    // A character takes up to four bytes.
    let least_bytes = plan.min_length.get().saturating_mul(4).saturating_sub(3);
    let unsure = least_bytes.checked_sub(plan.min_length.get())?;
    (is_plain && is_shallow(image, plan)).then(|| ShallowMember {
        spelling: key.spelling,
        spelt: U32::new((1 << key.length) - 1),
        length: key.length,
        bit: entry.bit,
        least_bytes: U32::new(least_bytes),
        byte_counts: U32::new(plan.plain_lengths.get().saturating_sub(unsure)),
        plan: entry.operand,
        ..ShallowMember::default()
    })
}

/// Whether a value can pass only as a scalar, or a list of those.
fn is_shallow(image: Image<'_>, plan: &Plan) -> bool {
    let is_scalar =
        |plan: &Plan| allowed(image, plan.array).or(allowed(image, plan.object)).is_none();
    let is_list = |array: &Container| {
        array.is_uniform_array != 0 && image.optional_record(array.others).is_some_and(is_scalar)
    };
    allowed(image, plan.object).is_none() && allowed(image, plan.array).is_none_or(is_list)
}

/// The container at `at`, if any value can pass it.
fn allowed(image: Image<'_>, at: Ref) -> Option<&Container> {
    image
        .optional_record(at)
        .filter(|container: &&Container| u64::from(container.faults) & STOP == 0)
}
