//! A value of the rule language, in four words.

use super::{RunError, RunErrorKind, cost};

/// A value in scratch.
pub(super) type Slot = [u32; cost::SLOT_WORDS];

/// Where a string, list or map lies.
pub mod place {
    /// `args`.
    pub const ARGUMENTS: u8 = 0;
    /// `caller`.
    pub const CALLER: u8 = 1;
    /// The first lookup; the others follow.
    pub const RECORDS: u8 = 2;
    /// The program's constants.
    pub(in crate::rule) const POOL: u8 = 254;
    /// Scratch, after the slots.
    pub(in crate::rule) const HEAP: u8 = 255;
}

pub(super) mod kind {
    pub(in crate::rule) const NULL: u8 = 0;
    pub(in crate::rule) const BOOL: u8 = 1;
    pub(in crate::rule) const INT: u8 = 2;
    pub(in crate::rule) const DOUBLE: u8 = 3;
    /// A double that is still the text it was spelt as, and so compares exactly.
    pub(in crate::rule) const DECIMAL: u8 = 4;
    /// The text of an int beyond 64 bits: it compares exactly, and overflows among ints.
    pub(in crate::rule) const HUGE: u8 = 5;
    pub(in crate::rule) const TEXT: u8 = 6;
    pub(in crate::rule) const TIMESTAMP: u8 = 7;
    pub(in crate::rule) const DURATION: u8 = 8;
    pub(in crate::rule) const LIST: u8 = 9;
    pub(in crate::rule) const MAP: u8 = 10;
    pub(in crate::rule) const ERROR: u8 = 11;
    pub(in crate::rule) const END: u8 = 12;
}

/// A value, as it stands in a slot or among a program's constants. Two words travel in registers.
#[derive(Clone, Copy, Debug)]
pub struct RuleValue {
    /// The kind, the place and which of a document's buffers holds a text, a byte each. The high
    /// half is the [count](Self::count).
    pub(super) head: u64,
    /// A number, or whole seconds. For a text or container the low half is where it starts; a list
    /// being built keeps its last cell in the high half, and a cursor the top of the heap.
    pub(super) bits: u64,
}

impl RuleValue {
    /// The bytes of an encoded value.
    pub const BYTES: usize = 16;
    /// `null`.
    pub const NULL: Self = Self::scalar(kind::NULL, 0);
    /// What a cursor gives when it has no more items.
    pub(super) const END: Self = Self::scalar(kind::END, 0);
    /// A list to append to.
    pub const EMPTY_LIST: Self = Self::at(kind::LIST, place::HEAP, 0, 0);
    /// An optional with no value. It is an error, and so passes through whatever follows it.
    pub const NONE: Self = Self::failure(RunErrorKind::NoValue);
    /// A duration of no length.
    pub const NO_TIME: Self = Self::scalar(kind::DURATION, 0);

    #[inline]
    pub(super) const fn scalar(kind: u8, bits: u64) -> Self {
        Self { head: kind as u64, bits }
    }

    #[inline]
    pub(super) const fn at(kind: u8, place: u8, start: u32, count: u32) -> Self {
        Self { head: kind as u64 | (place as u64) << 8 | (count as u64) << 32, bits: start as u64 }
    }

    /// A bool.
    #[inline]
    pub const fn bool(truth: bool) -> Self {
        Self::scalar(kind::BOOL, truth as u64)
    }

    /// An int.
    #[inline]
    pub const fn int(number: i64) -> Self {
        Self::scalar(kind::INT, number as u64)
    }

    /// A double.
    #[inline]
    pub const fn double(number: f64) -> Self {
        Self::scalar(kind::DOUBLE, number.to_bits())
    }

    /// The double that these bytes of the pool spell.
    pub const fn pooled_decimal(start: u32, length: u32) -> Self {
        Self::at(kind::DECIMAL, place::POOL, start, length)
    }

    /// The string that these bytes of the pool hold.
    pub const fn pooled_text(start: u32, length: u32) -> Self {
        Self::at(kind::TEXT, place::POOL, start, length)
    }

    /// The list whose encoded items follow one another in the pool.
    pub const fn pooled_list(start: u32, items: u32) -> Self {
        Self::at(kind::LIST, place::POOL, start, items)
    }

    /// The map whose encoded keys and values alternate in the pool.
    pub const fn pooled_map(start: u32, members: u32) -> Self {
        Self::at(kind::MAP, place::POOL, start, members)
    }

    /// An error that names no field.
    pub const fn failure(error: RunErrorKind) -> Self {
        Self::scalar(kind::ERROR, error as u64)
    }

    #[inline]
    #[cfg(feature = "extended-rules")]
    pub(super) fn is_none(self) -> bool {
        self.kind() == kind::ERROR && self.bits == Self::NONE.bits
    }

    #[inline]
    pub(super) fn error(fault: RunError) -> Self {
        Self::scalar(kind::ERROR, fault.pack().into())
    }

    #[inline]
    pub(super) fn kind(self) -> u8 {
        self.head as u8
    }

    /// The bytes of a text, the children of a container, or the nanoseconds of a time.
    #[inline]
    pub(super) fn count(self) -> u32 {
        (self.head >> 32) as u32
    }

    #[inline]
    pub(super) fn with_count(self, count: u32) -> Self {
        Self { head: u64::from(self.head as u32) | u64::from(count) << 32, ..self }
    }

    #[inline]
    pub(super) fn with_kind(self, kind: u8) -> Self {
        Self { head: self.head & !0xFF | u64::from(kind), ..self }
    }

    #[inline]
    pub(super) fn place(self) -> u8 {
        (self.head >> 8) as u8
    }

    #[inline]
    pub(super) fn start(self) -> u32 {
        self.bits as u32
    }

    #[inline]
    pub(super) fn high(self) -> u32 {
        (self.bits >> 32) as u32
    }

    #[inline]
    pub(super) fn with_halves(self, start: u32, high: u32) -> Self {
        Self { bits: u64::from(start) | u64::from(high) << 32, ..self }
    }

    #[inline]
    pub(super) fn as_bool(self) -> Option<bool> {
        (self.kind() == kind::BOOL).then_some(self.bits != 0)
    }

    #[inline]
    pub(super) fn as_int(self) -> Option<i64> {
        (self.kind() == kind::INT).then_some(self.bits as i64)
    }

    #[inline]
    pub(super) fn is_number(self) -> bool {
        matches!(self.kind(), kind::INT..=kind::HUGE)
    }

    #[inline]
    pub(super) fn is_container(self) -> bool {
        matches!(self.kind(), kind::LIST | kind::MAP)
    }

    #[inline]
    pub(super) fn is_in_document(self) -> bool {
        self.place() < place::POOL
    }

    /// The fault of giving this value to an operation that does not take it. An error stays itself.
    #[cold]
    pub(super) fn type_error(self) -> RunError {
        match self.kind() {
            kind::ERROR => RunError::unpack(self.start()),
            kind::NULL => RunErrorKind::Null.into(),
            _ => RunErrorKind::WrongType.into(),
        }
    }

    /// As [`Self::type_error`] for a pair, naming the more telling cause.
    #[cold]
    pub(super) fn type_error_with(self, other: Self) -> RunError {
        if matches!(self.kind(), kind::ERROR | kind::NULL) { self } else { other }.type_error()
    }

    #[inline]
    pub(super) fn from_words(words: Slot) -> Self {
        let [head, bits] = bytemuck::cast(words);
        Self { head, bits }
    }

    #[inline]
    pub(super) fn to_words(self) -> Slot {
        bytemuck::cast([self.head, self.bits])
    }

    #[inline]
    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let all = u128::from_le_bytes(*bytes.first_chunk()?);
        Some(Self { head: all as u64, bits: (all >> 64) as u64 })
    }

    /// The value as a program holds it.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        (u128::from(self.head) | u128::from(self.bits) << 64).to_le_bytes()
    }
}

/// An integer spelt with this many bytes cannot overflow.
pub(super) const SHORT_INT: u32 = 18;

/// The value of a plainly spelt integer of at most [`SHORT_INT`] bytes.
#[inline]
pub(super) fn short_int(text: &[u8]) -> i64 {
    let (mut size, mut sign) = (0_i64, 1);
    for byte in text {
        match byte {
            b'-' => sign = -1,
            _ => size = size.wrapping_mul(10).wrapping_add(i64::from(byte & 15)),
        }
    }
    size.wrapping_mul(sign)
}
