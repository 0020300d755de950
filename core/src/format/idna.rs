//! The IDNA2008 rules for one Unicode label (RFC 5891 to 5893), over tables from the image.
//!
//! The tables are [`CLASSES`] little-endian `u16` sets of [`property`] bits, then runs in rising
//! order. A run is a little-endian 24-bit number: its first code point, shifted left by
//! [`CLASS_BITS`], and the index of its class. It ends where the next begins.

use property::*;

/// The low bits of a run, which name its class.
pub const CLASS_BITS: u32 = 6;
/// How many sets of properties the tables begin with.
pub const CLASSES: usize = 1 << CLASS_BITS;

/// What the rules ask about a code point. One that no label may hold has no bit set.
pub mod property {
    /// PVALID, CONTEXTJ or CONTEXTO.
    pub const ALLOWED: u16 = 1;
    /// A combining mark.
    pub const MARK: u16 = 1 << 1;
    /// Combining class 9.
    pub const VIRAMA: u16 = 1 << 2;
    /// Joining type L or D.
    pub const JOINS_NEXT: u16 = 1 << 3;
    /// Joining type R or D.
    pub const JOINS_PREVIOUS: u16 = 1 << 4;
    /// Joining type T.
    pub const TRANSPARENT: u16 = 1 << 5;
    /// In the Greek script.
    pub const GREEK: u16 = 1 << 6;
    /// In the Hebrew script.
    pub const HEBREW: u16 = 1 << 7;
    /// In the Hiragana, Katakana or Han script.
    pub const JAPANESE: u16 = 1 << 8;
    /// Bidi class L.
    pub const LEFT_TO_RIGHT: u16 = 1 << 9;
    /// Bidi class R or AL.
    pub const RIGHT_TO_LEFT: u16 = 1 << 10;
    /// Bidi class AN.
    pub const ARABIC_NUMBER: u16 = 1 << 11;
    /// Bidi class EN.
    pub const EUROPEAN_NUMBER: u16 = 1 << 12;
    /// Bidi class NSM.
    pub const NONSPACING: u16 = 1 << 13;
}

/// What RFC 5893 needs to know about some labels.
#[derive(Clone, Copy, Default)]
pub(super) struct Direction {
    has_right_to_left: bool,
    breaks_bidi_rule: bool,
}

impl Direction {
    /// The direction of a valid label of letters, digits and hyphens.
    pub(super) fn of_ascii(label: &[u8]) -> Self {
        Self { has_right_to_left: false, breaks_bidi_rule: matches!(label, [b'0'..=b'9', ..]) }
    }

    /// `last` leaves out trailing nonspacing marks, and `all` is the union over the label.
    fn of_properties(first: u16, last: u16, all: u16) -> Self {
        const NUMBERS: u16 = ARABIC_NUMBER | EUROPEAN_NUMBER;
        let has_right_to_left = all & (RIGHT_TO_LEFT | ARABIC_NUMBER) != 0;
        let own = if has_right_to_left { RIGHT_TO_LEFT } else { LEFT_TO_RIGHT };
        let breaks_bidi_rule = first & own == 0
            || last & (own | NUMBERS) == 0
            || all & NUMBERS == NUMBERS
            || has_right_to_left && all & LEFT_TO_RIGHT != 0;
        Self { has_right_to_left, breaks_bidi_rule }
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self {
            has_right_to_left: self.has_right_to_left | other.has_right_to_left,
            breaks_bidi_rule: self.breaks_bidi_rule | other.breaks_bidi_rule,
        }
    }

    /// The rule binds every label of a name, but only once one of them runs right to left.
    pub(super) fn is_valid(self) -> bool {
        !(self.has_right_to_left && self.breaks_bidi_rule)
    }
}

#[derive(Clone, Copy)]
pub(super) struct IdnaTables<'a>(&'a [u8]);

impl<'a> IdnaTables<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// The direction of `label`, if it is valid.
    pub(super) fn check_label(self, label: &[u32]) -> Option<Direction> {
        const HYPHEN: u32 = b'-' as u32;
        let first = self.properties(label.first());
        if first & MARK != 0
            || matches!(label, [HYPHEN, ..] | [.., HYPHEN] | [_, _, HYPHEN, HYPHEN, ..])
        {
            return None;
        }
        let (mut all, mut last, mut needed) = (0, 0, 0);
        for (index, point) in label.iter().enumerate() {
            let own = self.properties(Some(point));
            if own & ALLOWED == 0
                || !self.fits(label.get(..index)?, *point, label.get(index + 1..)?)
            {
                return None;
            }
            all |= own;
            if own & NONSPACING == 0 {
                last = own;
            }
            // KATAKANA MIDDLE DOT, whose context is the whole label.
            if *point == 0x30FB {
                needed = JAPANESE;
            }
        }
        (all & needed == needed).then(|| Direction::of_properties(first, last, all))
    }

    /// The rules of RFC 5892 appendix A on a code point's neighbours. Its rule against mixing the
    /// two sets of Arabic-Indic digits follows from the bidi rule: one is AN, the other EN.
    fn fits(self, before: &[u32], point: u32, after: &[u32]) -> bool {
        const SMALL_L: u32 = b'l' as u32;
        let follows = |property| self.properties(before.last()) & property != 0;
        match point {
            // ZERO WIDTH NON-JOINER and JOINER.
            0x200C => {
                follows(VIRAMA)
                    || self.first_opaque(before.iter().rev()) & JOINS_NEXT != 0
                        && self.first_opaque(after.iter()) & JOINS_PREVIOUS != 0
            }
            0x200D => follows(VIRAMA),
            // MIDDLE DOT, as in Catalan.
            0xB7 => matches!((before, after), ([.., SMALL_L], [SMALL_L, ..])),
            // GREEK LOWER NUMERAL SIGN.
            0x375 => self.properties(after.first()) & GREEK != 0,
            // HEBREW PUNCTUATION GERESH and GERSHAYIM.
            0x5F3 | 0x5F4 => follows(HEBREW),
            _ => true,
        }
    }

    fn first_opaque<'b>(self, points: impl Iterator<Item = &'b u32>) -> u16 {
        let mut properties = points.map(|point| self.properties(Some(point)));
        properties.find(|own| own & TRANSPARENT == 0).unwrap_or(0)
    }

    fn properties(self, point: Option<&u32>) -> u16 {
        point.and_then(|&point| self.look_up(point)).unwrap_or(0)
    }

    fn look_up(self, point: u32) -> Option<u16> {
        let (classes, runs) = self.0.split_at_checked(2 * CLASSES)?;
        let (runs, _) = runs.as_chunks::<3>();
        let read = |&[low, middle, high]: &[u8; 3]| u32::from_le_bytes([low, middle, high, 0]);
        let after = runs.partition_point(|run| read(run) >> CLASS_BITS <= point);
        let class = read(runs.get(after.checked_sub(1)?)?) as usize % CLASSES;
        classes.as_chunks().0.get(class).copied().map(u16::from_le_bytes)
    }
}
