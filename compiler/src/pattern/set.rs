//! Sets of code points, and the ones that ECMA-262 names.

use std::ops::Deref;

use crate::sort;
use foldhash::HashMap;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// One past the last code point.
pub(super) const END: u32 = 0x11_0000;

/// The effort of copying one range.
pub(super) const RANGE_EFFORT: usize = 16;

/// The sets of one pattern, each once. The first holds every code point.
pub(super) struct Sets {
    list: Vec<Set>,
    positions: HashMap<Set, usize>,
}

impl Sets {
    pub fn new() -> Self {
        Self { list: vec![Set::any()], positions: HashMap::from_iter([(Set::any(), 0)]) }
    }

    /// The position of `set`.
    pub fn add(&mut self, set: Set) -> usize {
        *self.positions.entry(set).or_insert_with_key(|set| {
            self.list.push(set.clone());
            self.list.len() - 1
        })
    }
}

impl Deref for Sets {
    type Target = [Set];
    fn deref(&self) -> &[Set] {
        &self.list
    }
}

/// Inclusive ranges, in order and not touching.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Set(Vec<(u32, u32)>);

impl Set {
    pub fn new(mut ranges: Vec<(u32, u32)>) -> Self {
        sort::by(&mut ranges, Ord::cmp);
        ranges.dedup_by(|later, earlier| {
            let touch = later.0 <= earlier.1 + 1;
            if touch {
                earlier.1 = earlier.1.max(later.1);
            }
            touch
        });
        Self(ranges)
    }

    pub fn of(members: &[char]) -> Self {
        Self::new(members.iter().map(|&member| (member.into(), member.into())).collect())
    }

    pub fn of_class(class: &Class) -> Self {
        Self::new(match class {
            Class::Unicode(class) => ranges_of(class).collect(),
            Class::Bytes(class) => {
                class.iter().map(|range| (range.start().into(), range.end().into())).collect()
            }
        })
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
        Self::in_rust_syntax(&format!("\\p{{{name}}}"))
    }

    /// A set of another language, by the name that a translated pattern gives it.
    pub fn foreign(name: &str) -> Option<Self> {
        match name.split_once('=')? {
            // Rust reads an unknown name as a class of its letters and a colon.
            ("posix", name) => regex_syntax::ast::ClassAsciiKind::from_name(name)
                .and_then(|_| Self::in_rust_syntax(&format!("[[:{name}:]]"))),
            ("unicode", letter) | ("python", letter @ "d") => {
                Self::in_rust_syntax(&format!(r"\{letter}"))
            }
            ("ascii", letter) => Self::in_rust_syntax(&format!(r"(?-u)\{letter}")),
            ("python", "s") => Self::in_rust_syntax(r"[\s\x1c-\x1f]"),
            ("python", "w") => Self::in_rust_syntax(r"[\pL\pN_]"),
            // Java's is ASCII with `$+<=>^|~` and the backtick; Unicode's lacks those.
            ("java", "Punct") => Self::in_rust_syntax(r"[\pP[:punct:]]"),
            ("java", "LetterOrDigit") => Self::in_rust_syntax(r"[\pL\d]"),
            _ => None,
        }
    }

    fn in_rust_syntax(class: &str) -> Option<Self> {
        match regex_syntax::parse(class).ok()?.kind() {
            HirKind::Class(class) => Some(Self::of_class(class)),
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
