//! The bytes that a struct holds before anything is decoded into it: defaults, and empty values.

use std::collections::BTreeMap;

use argwall_core::Limits;
use argwall_core::image::decoding::count_bytes;
use argwall_core::json::{Type, Value};

use crate::Document;
use crate::structs::{Storage, StructMember};

/// Bytes by their offset. The rest of a struct, such as the items past a count, is never read.
#[derive(Default)]
pub(super) struct Bytes(BTreeMap<usize, u8>);

impl Bytes {
    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.0.extend((at..).zip(bytes.iter().copied()));
    }

    /// As [`Inside::initial`](argwall_core::image::decoding::Inside::initial) has them.
    /// Their offsets count from `start`.
    pub(super) fn runs(&self, start: usize) -> Vec<u8> {
        let (mut runs, mut length_at, mut next) = (Vec::new(), 0, None);
        for (&at, &byte) in &self.0 {
            if next != Some(at) || runs[length_at] == u8::MAX {
                runs.extend(((start + at) as u16).to_le_bytes());
                length_at = runs.len();
                runs.push(0);
            }
            runs[length_at] += 1;
            runs.push(byte);
            next = Some(at + 1);
        }
        runs
    }

    fn count(&mut self, storage: &Storage, at: usize, capacity: usize, count: usize) {
        let width = count_bytes(capacity);
        self.put(at + storage.unpadded_size() - width, &count.to_le_bytes()[..width]);
    }

    /// Zero, the empty string or the empty array.
    fn empty(&mut self, storage: &Storage, at: usize) {
        match storage {
            Storage::Text(_) => self.put(at, &[0]),
            Storage::Array(capacity, _) => self.count(storage, at, *capacity, 0),
            Storage::Object(members) => members.iter().for_each(|member| self.absent(member, at)),
            _ => self.put(at, &[0; 8][..storage.size()]),
        }
    }

    fn absent(&mut self, member: &StructMember, base: usize) {
        let default = member.default.as_ref().and_then(|json| parse(json));
        if default.is_none_or(|default| self.member(member, base, default.root()).is_none()) {
            self.empty(&member.storage, base + member.offset);
            self.put(base + member.flags_offset, &[0; 2][..member.flags()]);
        }
    }

    /// `None` if `value` does not fit.
    fn member(&mut self, member: &StructMember, base: usize, value: Value<'_>) -> Option<()> {
        let is_null = value.kind() == Type::Null;
        self.put(
            base + member.flags_offset,
            &[u8::from(!is_null), u8::from(is_null)][..member.flags()],
        );
        let (storage, at) = (&member.storage, base + member.offset);
        match storage {
            _ if is_null => member.is_nullable.then(|| self.empty(storage, at))?,
            Storage::Boolean => self.put(at, &[value.as_bool()?.into()]),
            Storage::Integer { bytes, is_signed } => {
                let (number, bits) =
                    (value.as_decimal()?.to_i128()?, 8 * bytes - usize::from(*is_signed));
                let least = if *is_signed { -(1 << bits) } else { 0 };
                (least..1 << bits)
                    .contains(&number)
                    .then(|| self.put(at, &number.to_le_bytes()[..*bytes]))?
            }
            Storage::Double => self.put(at, &value.as_decimal()?.to_f64()?.to_le_bytes()),
            Storage::Text(capacity) => {
                let text = value
                    .as_bytes()
                    .filter(|text| text.len() <= *capacity && !text.contains(&0))?;
                self.put(at, &[text, &[0]].concat());
            }
            Storage::Choice(strings) => {
                let position =
                    strings.iter().position(|text| Some(text.as_str()) == value.as_str())?;
                self.put(at, &position.to_le_bytes()[..storage.size()]);
            }
            Storage::Array(capacity, item) => {
                (value.kind() == Type::Array && value.count() <= *capacity).then_some(())?;
                self.count(storage, at, *capacity, value.count());
                for (index, child) in value.children().enumerate() {
                    self.member(item, at + index * item.stride(), child)?;
                }
            }
            Storage::Object(members) => {
                (value.kind() == Type::Object).then_some(())?;
                for inner in members {
                    match value.get(&inner.name) {
                        Some(child) => self.member(inner, at, child)?,
                        None => self.absent(inner, at),
                    }
                }
            }
        }
        Some(())
    }
}

fn parse(json: &str) -> Option<Document> {
    Document::parse(json.as_bytes(), &Limits::MAX).ok()
}

/// The bytes of `member` with the value `json`, if that fits.
pub(super) fn of_default(member: &StructMember, json: &str) -> Option<Bytes> {
    let mut bytes = Bytes::default();
    bytes.member(member, 0, parse(json)?.root()).map(|()| bytes)
}

/// What is written before an object is read: its members that may be left out.
pub(super) fn of_members(object: &StructMember) -> Bytes {
    let mut bytes = Bytes::default();
    if let Storage::Object(members) = &object.storage {
        let may_be_absent =
            members.iter().filter(|inner| inner.is_optional || inner.default.is_some());
        may_be_absent.for_each(|inner| bytes.absent(inner, object.offset));
    }
    bytes
}

/// The flags of a value that is present, and not null.
pub(super) fn of_presence(member: &StructMember) -> Bytes {
    let mut bytes = Bytes::default();
    bytes.put(member.flags_offset, &[1, 0][..member.flags()]);
    bytes
}

/// All that null stands for, if it fits.
pub(super) fn of_null(member: &StructMember) -> Bytes {
    of_default(member, "null").unwrap_or_default()
}
