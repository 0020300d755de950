//! Writes the hash tables in which the one-pass check finds keys and allowed strings.

use argwall_core::image::keys::{KeyDigest, MOST_PROBES};
use argwall_core::image::layout::{Ref, U32, U64};
use argwall_core::image::plan::{KeyEntry, KeyTable, SpeltKey};
use argwall_core::image::tool_index::{PROBES, first_slot};

use super::writer::ImageWriter;

/// Multipliers tried in search of one that gives every key its own slot.
const ATTEMPTS: u64 = 24;

#[derive(Default)]
pub(super) struct PlannedKey<'a> {
    pub(super) name: &'a str,
    pub(super) bit: u64,
    pub(super) faults: u64,
    pub(super) operand: Ref,
    pub(super) is_tallied: bool,
}

fn digest(key: &PlannedKey<'_>) -> KeyDigest {
    KeyDigest::new(key.name.as_bytes())
}

fn entry(writer: &mut ImageWriter, key: &PlannedKey<'_>) -> KeyEntry {
    KeyEntry {
        head: U64::new(digest(key).head),
        tail: U64::new(digest(key).tail),
        length: U32::new(key.name.len() as u32),
        bit: U64::new(key.bit),
        faults: U64::new(key.faults),
        name: writer.text(key.name),
        operand: key.operand,
        tally: key.is_tallied.into(),
        next: Ref::NONE,
    }
}

/// The entry of a member, before the one at `next`.
pub(super) fn spelt(writer: &mut ImageWriter, key: &PlannedKey<'_>, next: Ref) -> SpeltKey {
    let entry = KeyEntry { next, ..entry(writer, key) };
    let mut spelt = SpeltKey { entry, length: SpeltKey::UNSPELT, ..SpeltKey::default() };
    let needs_escapes = key.name.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
    if let Some([quote, name @ .., closing, colon]) = spelt
        .spelling
        .get_mut(..key.name.len() + 3)
        .filter(|_| !needs_escapes && !key.name.is_empty())
    {
        name.copy_from_slice(key.name.as_bytes());
        (*quote, *closing, *colon) = (b'"', b'"', b':');
        spelt.length = key.name.len() as u8 + 3;
    }
    spelt
}

/// Gives each key a slot, as its position plus one, and counts the extra probes. `None` if one
/// would lie too far from home.
fn place(keys: &[KeyDigest], multiplier: u64, bits: u32, slots: &mut Vec<usize>) -> Option<usize> {
    slots.clear();
    slots.resize((1 << bits) + MOST_PROBES, 0);
    keys.iter().enumerate().try_fold(0, |probes, (position, key)| {
        let home = (key.slot_hash(multiplier) >> (64 - bits)) as usize;
        let distance = slots[home..home + MOST_PROBES].iter().position(|&slot| slot == 0)?;
        slots[home + distance] = position + 1;
        Some(probes + distance)
    })
}

/// `None` if the keys are too much alike to be told apart by their ends.
pub(super) fn table(writer: &mut ImageWriter, keys: &[PlannedKey<'_>]) -> Option<KeyTable> {
    let write = |key| {
        let entry = entry(writer, key);
        writer.record(entry)
    };
    let entries: Vec<Ref> = keys.iter().map(write).collect();
    table_of(writer, keys, &entries)
}

/// The table of an object's members, which are in the order that they are likely to be sent, and the
/// entry of the first.
pub(super) fn member_table(
    writer: &mut ImageWriter,
    keys: &[PlannedKey<'_>],
) -> Option<(KeyTable, Ref)> {
    let (mut entries, mut next) = (vec![Ref::NONE; keys.len()], Ref::NONE);
    for (key, entry) in keys.iter().zip(&mut entries).rev() {
        let spelt = spelt(writer, key, next);
        next = writer.record(spelt);
        *entry = next;
    }
    Some((table_of(writer, keys, &entries)?, next))
}

fn table_of(
    writer: &mut ImageWriter,
    keys: &[PlannedKey<'_>],
    entries: &[Ref],
) -> Option<KeyTable> {
    let digests: Vec<KeyDigest> = keys.iter().map(digest).collect();
    let bits = (4 * keys.len()).next_power_of_two().trailing_zeros().max(1);
    let (mut slots, mut best) = (Vec::new(), None);
    for attempt in 1..=ATTEMPTS {
        let multiplier = 0x9E37_79B9_7F4A_7C15_u64.wrapping_pow(attempt as u32);
        let Some(probes) = place(&digests, multiplier, bits, &mut slots) else { continue };
        best = best.filter(|&(fewest, _)| fewest <= probes).or(Some((probes, multiplier)));
        if probes <= keys.len() / 12 {
            break;
        }
    }
    let (_, multiplier) = best?;
    place(&digests, multiplier, bits, &mut slots)?;
    // A search ends at the first empty slot, so one is enough after the last in use.
    let used = slots.iter().rposition(|&slot| slot != 0).map_or(0, |last| last + 2).max(1 << bits);
    let slots: Vec<Ref> = slots
        .iter()
        .take(used)
        .map(|&slot| entries.get(slot.wrapping_sub(1)).copied().unwrap_or_default())
        .collect();
    Some(KeyTable {
        multiplier: U64::new(multiplier),
        shift: (64 - bits) as u8,
        slots: writer.records(&slots),
    })
}

/// The slots in which a tool is found by its name. Most tools get their first.
pub(super) fn tool_index(writer: &mut ImageWriter, directory: &[(&str, Ref)]) -> Ref {
    let bits = (8 * directory.len()).next_power_of_two().trailing_zeros().max(1);
    let shift = 64 - bits;
    let mut slots = vec![Ref::NONE; (1 << bits) + PROBES as usize];
    for &(name, place) in directory {
        let Some(first) = first_slot(name.as_bytes(), shift) else { continue };
        let mut own = slots[first as usize..].iter_mut().take(PROBES as usize);
        own.find(|slot| !slot.is_some()).into_iter().for_each(|slot| *slot = place);
    }
    slots.insert(0, Ref::new(shift));
    writer.records(&slots)
}
