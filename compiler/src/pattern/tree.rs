//! A parsed pattern. Its depth is a small multiple of the nesting of groups, which is limited.

use std::ops::Range;

use argwall_core::pattern::syntax::UNBOUNDED;

/// An index into a pattern's sets.
pub(super) type SetId = usize;

/// The set of all code points.
pub(super) const ANY: SetId = 0;

/// Answers of a [`PatternNode::Peek`]: bit `2 * before + after`, where each says "is in the set".
pub(super) mod peek {
    pub const BEFORE: u8 = 0b1100;
    pub const AFTER: u8 = 0b1010;
    /// XOR with this negates.
    pub const NOT: u8 = 0b1111;
    pub const BOUNDARY: u8 = BEFORE ^ AFTER;

    /// The same test for a reader that moves backward.
    pub fn mirrored(answers: u8) -> u8 {
        answers & 0b1001 | (answers & 0b0010) << 1 | (answers & 0b0100) >> 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PatternNode {
    Set(SetId),
    Peek {
        set: SetId,
        answers: u8,
    },
    Sequence(Vec<PatternNode>),
    Choice(Vec<PatternNode>),
    /// `captures` are the captures inside, which each round unsets.
    Repeat {
        body: Box<PatternNode>,
        min: u32,
        max: u32,
        lazy: bool,
        captures: Range<usize>,
    },
    /// Only groups that a backreference reads are captures. They are numbered from 0.
    Capture {
        body: Box<PatternNode>,
        index: usize,
    },
    Reference(usize),
    Look {
        body: Box<PatternNode>,
        behind: bool,
        negated: bool,
    },
}

impl PatternNode {
    pub const START: Self = Self::Peek { set: ANY, answers: peek::BEFORE ^ peek::NOT };
    pub const END: Self = Self::Peek { set: ANY, answers: peek::AFTER ^ peek::NOT };

    /// A sequence with no sequence directly inside, or its only item.
    pub fn sequence(items: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for item in items {
            match item {
                Self::Sequence(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        <[Self; 1]>::try_from(flat).map_or_else(Self::Sequence, |[only]| only)
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Sequence(items) | Self::Choice(items) => items,
            Self::Repeat { body, .. } | Self::Capture { body, .. } | Self::Look { body, .. } => {
                std::slice::from_ref(body)
            }
            Self::Set(_) | Self::Peek { .. } | Self::Reference(_) => &[],
        }
    }

    pub fn visit(&self, each: &mut impl FnMut(&Self)) {
        each(self);
        self.children().iter().for_each(|child| child.visit(each));
    }

    pub fn has(&self, test: fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.has(test))
    }

    /// Its lookarounds that lie in no other.
    pub fn lookarounds(&self) -> Vec<&Self> {
        let (mut found, mut work) = (Vec::new(), vec![self]);
        while let Some(node) = work.pop() {
            match node {
                Self::Look { .. } => found.push(node),
                _ => work.extend(node.children().iter().rev()),
            }
        }
        found
    }

    /// The fewest and the most code points that a match takes. Both saturate at [`UNBOUNDED`].
    pub fn width(&self) -> (u32, u32) {
        match self {
            Self::Set(_) => (1, 1),
            Self::Peek { .. } | Self::Look { .. } => (0, 0),
            Self::Reference(_) => (0, UNBOUNDED),
            Self::Capture { body, .. } => body.width(),
            Self::Sequence(items) => items.iter().map(Self::width).fold((0, 0), |sum, item| {
                (sum.0.saturating_add(item.0), sum.1.saturating_add(item.1))
            }),
            Self::Choice(branches) => {
                let widths = branches.iter().map(Self::width);
                widths.fold((UNBOUNDED, 0), |all, one| (all.0.min(one.0), all.1.max(one.1)))
            }
            Self::Repeat { body, min, max, .. } => {
                let (fewest, most) = body.width();
                (fewest.saturating_mul(*min), most.saturating_mul(*max))
            }
        }
    }

    /// Whether every match begins at the start of the text, or read backward at its end.
    pub fn is_anchored(&self, backward: bool) -> bool {
        match self {
            Self::Peek { .. } => *self == if backward { Self::END } else { Self::START },
            // An anchor holds only if nothing was read before it.
            Self::Sequence(items) => items.iter().any(|item| item.is_anchored(backward)),
            Self::Choice(branches) => branches.iter().all(|branch| branch.is_anchored(backward)),
            Self::Repeat { body, min: 1.., .. } | Self::Capture { body, .. } => {
                body.is_anchored(backward)
            }
            _ => false,
        }
    }
}
