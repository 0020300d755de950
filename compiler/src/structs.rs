//! The fixed-capacity struct that a device decodes a tool's arguments into, as C lays it out.

use argwall_core::image::decoding::count_bytes;

use crate::sort;

/// What holds a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// `bool`.
    Boolean,
    /// An integer of 1, 2, 4 or 8 bytes.
    Integer {
        /// Its width.
        bytes: usize,
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// `double`.
    Double,
    /// Up to this many bytes of UTF-8, and a NUL.
    Text(usize),
    /// A position among these strings.
    Choice(Vec<String>),
    /// Up to this many items, and their count.
    Array(usize, Box<StructMember>),
    /// Members, in the schema's order.
    Object(Vec<StructMember>),
}

/// A member of an object, or the item of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructMember {
    /// Its key; empty for an item.
    pub name: String,
    /// The schema's `description`.
    pub description: Option<String>,
    /// What holds its value.
    pub storage: Storage,
    /// Whether it may be null.
    pub is_nullable: bool,
    /// Whether it may be absent, with no default to stand in.
    pub is_optional: bool,
    /// The JSON text of its default.
    pub default: Option<String>,
    /// Where its value lies in the object or the item.
    pub offset: usize,
    /// Where its [`flags`](Self::flags) lie.
    pub flags_offset: usize,
}

impl StructMember {
    /// How many flags it has: one that says whether there is a value and, if there are two ways to
    /// have none, one that says whether it was null.
    pub fn flags(&self) -> usize {
        usize::from(self.is_nullable) + usize::from(self.is_optional)
    }
}

impl Storage {
    /// An object whose members lie widest first, and then their flags. So only its end has padding.
    pub fn object(mut members: Vec<StructMember>) -> Self {
        let mut end = 0;
        for position in Self::widest_first(&members) {
            members[position].offset = end;
            end = members[position].storage.size().saturating_add(end);
        }
        for member in &mut members {
            member.flags_offset = end;
            end = end.saturating_add(member.flags());
        }
        Self::Object(members)
    }

    /// An array whose items each have their flag, if any, after their value.
    pub fn array(capacity: usize, mut item: StructMember) -> Self {
        item.flags_offset = item.storage.size();
        Self::Array(capacity, Box::new(item))
    }

    /// The positions of `members`, in the order that they lie.
    pub fn widest_first(members: &[StructMember]) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..members.len()).collect();
        sort::by_key(&mut positions, |&at| std::cmp::Reverse(members[at].storage.alignment()));
        positions
    }

    /// Its alignment where 64-bit values are aligned to their size.
    pub fn alignment(&self) -> usize {
        match self {
            Self::Boolean | Self::Text(_) => 1,
            Self::Integer { .. } | Self::Double | Self::Choice(_) => self.unpadded_size(),
            Self::Array(capacity, item) => item.storage.alignment().max(count_bytes(*capacity)),
            Self::Object(members) => {
                members.iter().map(|member| member.storage.alignment()).fold(1, usize::max)
            }
        }
    }

    /// Its size without the padding at its end. It saturates far beyond what a device can hold.
    pub fn unpadded_size(&self) -> usize {
        const MOST: usize = 1 << 30;
        MOST.min(match self {
            Self::Boolean => 1,
            Self::Integer { bytes, .. } => *bytes,
            Self::Double => 8,
            Self::Text(capacity) => capacity.saturating_add(1),
            Self::Choice(strings) => count_bytes(strings.len().saturating_sub(1)),
            Self::Array(capacity, item) => {
                let items = capacity.saturating_mul(item.stride()).min(MOST);
                items.next_multiple_of(count_bytes(*capacity)) + count_bytes(*capacity)
            }
            Self::Object(members) => {
                let sizes = members.iter().map(|member| member.storage.size() + member.flags());
                sizes.fold(0, usize::saturating_add)
            }
        })
    }

    /// Its size. C has no empty struct.
    pub fn size(&self) -> usize {
        self.unpadded_size().max(1).next_multiple_of(self.alignment())
    }
}

impl StructMember {
    /// The bytes from this item to the next.
    pub fn stride(&self) -> usize {
        (self.storage.size() + self.flags()).next_multiple_of(self.storage.alignment())
    }
}
