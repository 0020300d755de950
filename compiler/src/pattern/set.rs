//! Sets of code points, and the ones that ECMA-262 names.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// One past the last code point.
pub(super) const END: u32 = 0x11_0000;

/// Inclusive ranges, in order and not touching.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Set(Vec<(u32, u32)>);

impl Set {
    pub fn new(mut ranges: Vec<(u32, u32)>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let touch = later.0 <= earlier.1 + 1;
            if touch {
                earlier.1 = earlier.1.max(later.1);
            }
            touch
        });
        Self(ranges)
    }

    pub fn any() -> Self {
        Self(vec![(0, END - 1)])
    }

    /// All but the line terminators.
    pub fn dot() -> Self {
        Self(vec![(0x0a, 0x0a), (0x0d, 0x0d), (0x2028, 0x2029)]).complement()
    }

    /// `\d`, `\s`, `\w`, or by a capital letter their complement.
    pub fn shorthand(letter: u8, ignore_case: bool) -> Self {
        let set = match letter.to_ascii_lowercase() {
            b'd' => Self(vec![(0x30, 0x39)]),
            b'w' => {
                let word = Self(vec![(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a)]);
                if ignore_case { word.folded() } else { word }
            }
            _ => {
                let singles = [0x20, 0xa0, 0x1680, 0x202f, 0x205f, 0x3000, 0xfeff].map(|c| (c, c));
                Self::new([&singles[..], &[(9, 13), (0x2000, 0x200a), (0x2028, 0x2029)]].concat())
            }
        };
        if letter.is_ascii_uppercase() { set.complement() } else { set }
    }

    /// The set of `\p{name}`, where the name holds only letters, digits, `_` and `=`.
    pub fn property(name: &str) -> Option<Self> {
        match name.split_once('=').unwrap_or(("gc", name)) {
            // No text holds a surrogate.
            ("gc" | "General_Category", "Cs" | "Surrogate") => return Some(Self::default()),
            ("gc" | "General_Category" | "sc" | "Script" | "scx" | "Script_Extensions", _) => {}
            _ => return None,
        }
        match regex_syntax::parse(&format!("\\p{{{name}}}")).ok()?.kind() {
            HirKind::Class(Class::Unicode(class)) => Some(Self::new(ranges_of(class).collect())),
            HirKind::Literal(only) => {
                let only = u32::from(str::from_utf8(&only.0).ok()?.chars().next()?);
                Some(Self(vec![(only, only)]))
            }
            _ => None,
        }
    }

    pub fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.0.iter().map(|(low, high)| (high - low + 1) as usize).sum()
    }

    pub fn complement(&self) -> Self {
        let starts = [0].into_iter().chain(self.0.iter().map(|range| range.1 + 1));
        let ends = self.0.iter().map(|range| range.0).chain([END]);
        let gaps = starts.zip(ends).filter(|(start, end)| start < end);
        Self(gaps.map(|(start, end)| (start, end - 1)).collect())
    }

    /// With all that simple case folding makes equal to a member. The time grows with the size.
    pub fn folded(&self) -> Self {
        let mut class = ClassUnicode::new(self.0.iter().filter_map(|&(low, high)| {
            let low = char::from_u32(low).unwrap_or('\u{e000}');
            let high = char::from_u32(high).unwrap_or('\u{d7ff}');
            (low <= high).then(|| ClassUnicodeRange::new(low, high))
        }));
        class.case_fold_simple();
        Self::new(ranges_of(&class).collect())
    }
}

fn ranges_of(class: &ClassUnicode) -> impl Iterator<Item = (u32, u32)> {
    class.iter().map(|range| (range.start().into(), range.end().into()))
}
