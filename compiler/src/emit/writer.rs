//! Appends records and blobs to an image. Equal content is stored once, across all tools.

use std::hash::BuildHasher;

use argwall_core::image::layout::{self, Header, NameEntry, Ref, U32};
use bytemuck::{Pod, bytes_of, cast_slice};
use foldhash::HashMap;

use crate::sort;

pub(super) struct ImageWriter {
    bytes: Vec<u8>,
    /// Where content with this hash was first stored.
    stored: HashMap<u64, usize>,
    /// The plans so far, by the key of their place.
    pub(super) plans: HashMap<Vec<u64>, Ref>,
    /// The parts of the core that the image needs so far.
    pub(super) features: u8,
    /// Only for a compact image.
    pub(super) phrases: Option<super::phrases::PhraseWriter>,
}

impl ImageWriter {
    /// Offsets are 32 bits wide, and no one tool comes near the room that this leaves.
    pub(super) const MOST_BYTES: usize = 1 << 30;

    pub(super) fn new() -> Self {
        Self {
            bytes: vec![0; size_of::<Header>()],
            stored: HashMap::default(),
            plans: HashMap::default(),
            features: 0,
            phrases: None,
        }
    }

    /// Makes room for schemas of about `source_bytes`, so that the table is not built many times over.
    pub(super) fn expect_source(&mut self, source_bytes: usize) {
        self.stored.reserve(source_bytes / 48);
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The content of a blob that has been written.
    pub(super) fn blob(&self, at: Ref) -> &[u8] {
        match &self.bytes[at.get() as usize..] {
            _ if !at.is_some() => &[],
            [layout::LONG_BLOB, a, b, c, d, rest @ ..] => {
                &rest[..u32::from_le_bytes([*a, *b, *c, *d]) as usize]
            }
            [length, rest @ ..] => &rest[..usize::from(*length)],
            [] => &[],
        }
    }

    /// Keeps what was appended from `start` on, unless the image has it already.
    fn share(&mut self, start: usize) -> Ref {
        let (earlier, fresh) = self.bytes.split_at(start);
        let first = *self.stored.entry(self.stored.hasher().hash_one(fresh)).or_insert(start);
        if first < start && earlier[first..].starts_with(fresh) {
            self.bytes.truncate(start);
            return Ref::new(first as u32);
        }
        Ref::new(start as u32)
    }

    /// Records side by side, with no length before them.
    pub(super) fn records<T: Pod>(&mut self, records: &[T]) -> Ref {
        let start = self.len();
        self.bytes.extend_from_slice(cast_slice(records));
        self.share(start)
    }

    pub(super) fn record<T: Pod>(&mut self, record: T) -> Ref {
        self.records(&[record])
    }

    /// Room for content that is not known yet. It is never shared.
    pub(super) fn reserve(&mut self, length: usize) -> Ref {
        self.bytes.resize(self.len() + length, 0);
        Ref::new((self.len() - length) as u32)
    }

    pub(super) fn fill(&mut self, at: Ref, content: &[u8]) {
        self.bytes[at.get() as usize..][..content.len()].copy_from_slice(content);
    }

    /// A blob of `parts` joined, even if they are empty.
    pub(super) fn joined(&mut self, parts: &[&[u8]]) -> Ref {
        let start = self.len();
        self.append_blob(parts);
        self.share(start)
    }

    fn append_blob(&mut self, parts: &[&[u8]]) {
        let length = parts.iter().map(|part| part.len()).sum::<usize>();
        match u8::try_from(length) {
            Ok(short) if short != layout::LONG_BLOB => self.bytes.push(short),
            _ => {
                self.bytes.push(layout::LONG_BLOB);
                self.bytes.extend((length as u32).to_le_bytes());
            }
        }
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
    }

    pub(super) fn text(&mut self, text: &str) -> Ref {
        self.joined(&[text.as_bytes()])
    }

    /// A text that says what a value must be.
    pub(super) fn expects(&mut self, text: &str) -> Ref {
        match self.phrases.as_mut().map(|phrases| phrases.shorten(text, &self.bytes)) {
            Some(short) => self.joined(&[&short]),
            None => self.text(text),
        }
    }

    /// A list; an empty one is [`Ref::NONE`].
    pub(super) fn list<T: Pod>(&mut self, items: &[T]) -> Ref {
        if items.is_empty() { Ref::NONE } else { self.joined(&[cast_slice(items)]) }
    }

    pub(super) fn texts<'a>(&mut self, texts: impl IntoIterator<Item = &'a str>) -> Ref {
        let texts: Vec<Ref> = texts.into_iter().map(|text| self.text(text)).collect();
        self.list(&texts)
    }

    /// A name table of distinct names; an empty one is [`Ref::NONE`].
    pub(super) fn names(&mut self, names: &[(&str, Ref)]) -> Ref {
        if names.is_empty() {
            return Ref::NONE;
        }
        let entry = |&(name, operand): &(&str, Ref)| NameEntry {
            length: name.len().min(255) as u8,
            name: self.text(name),
            operand,
        };
        let entries: Vec<NameEntry> = names.iter().map(entry).collect();
        let indexed =
            if names.len() > argwall_core::steps::UNINDEXED_NAMES { names.len() as u32 } else { 0 };
        let mut sorted: Vec<U32> = (0..indexed).map(U32::new).collect();
        sort::by_key(&mut sorted, |position| {
            let name = names[position.get() as usize].0;
            (name.len(), name)
        });
        self.joined(&[
            &(names.len() as u32).to_le_bytes(),
            cast_slice(&entries),
            cast_slice(&sorted),
        ])
    }

    /// Names for a device, each after its length and before its payload; or else the first that is
    /// too long.
    pub(super) fn packed<'n, T: Pod>(&mut self, names: &[(&'n str, T)]) -> Result<Ref, &'n str> {
        let mut bytes = Vec::new();
        for (name, payload) in names {
            if name.len() > argwall_core::image::decoding::LONGEST_NAME {
                return Err(name);
            }
            bytes.extend([&[name.len() as u8], name.as_bytes(), bytes_of(payload)].concat());
        }
        Ok(self.list(&bytes))
    }

    /// A blob of `name`. If the packed names at `list` have it, it takes no more room.
    pub(super) fn name_within(&mut self, list: Ref, name: &[u8]) -> Ref {
        let wanted = [&[name.len().min(255) as u8], name].concat();
        let near = &self.bytes[list.get() as usize..][..self.blob(list).len() + 1];
        match near.windows(wanted.len()).position(|bytes| bytes == wanted) {
            Some(at) if name.len() < layout::LONG_BLOB.into() => Ref::new(list.get() + at as u32),
            _ => self.joined(&[name]),
        }
    }

    /// `record`, and just after it a list, to which the result leads.
    pub(super) fn list_after<R: Pod, T: Pod>(&mut self, record: R, items: &[T]) -> Ref {
        let start = self.len();
        self.bytes.extend_from_slice(bytes_of(&record));
        self.append_blob(&[cast_slice(items)]);
        Ref::new(self.share(start).get() + size_of::<R>() as u32)
    }

    /// The finished image; `header` supplies the directory and the settings.
    pub(super) fn finish(mut self, header: Header) -> Vec<u8> {
        let (magic, version, features) = (layout::MAGIC, layout::VERSION, self.features);
        let mut header =
            Header { magic, version, features, length: U32::new(self.len() as u32), ..header };
        self.fill(Ref::NONE, bytes_of(&header));
        header.checksum =
            U32::new(argwall_core::image::checksum(&self.bytes[layout::UNCHECKED_BYTES..]));
        self.fill(Ref::NONE, bytes_of(&header));
        self.bytes
    }
}

/// A count as the image holds it. No input can reach the largest.
pub(super) fn count(count: u64) -> U32 {
    U32::new(count.try_into().unwrap_or(u32::MAX))
}
