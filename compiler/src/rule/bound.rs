//! Upper bounds on steps, scratch and sizes.
//!
//! A bound is linear in some sizes: that of all the documents (level 0), and that of the current
//! item of each enclosing loop (levels 1 and up). Since the items' sizes add up to their list's, a
//! loop whose body is linear in its own item is linear in its list.

use std::ops::{Add, AddAssign, Mul};

use argwall_core::Linear;

/// Slopes are counted in these parts of one.
const PARTS: u64 = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct UpperBound {
    fixed: u64,
    /// By level.
    slopes: Vec<u64>,
    /// No linear bound is known, and the other fields mean nothing.
    superlinear: bool,
}

impl From<u64> for UpperBound {
    fn from(fixed: u64) -> Self {
        Self { fixed, ..Self::default() }
    }
}

impl UpperBound {
    /// The size at `level` itself.
    pub(super) fn size_at(level: usize) -> Self {
        let slopes = (0..=level).map(|at| if at == level { PARTS } else { 0 }).collect();
        Self { slopes, ..Self::default() }
    }

    pub(super) fn constant(&self) -> Option<u64> {
        (!self.superlinear && self.slopes.iter().all(|slope| *slope == 0)).then_some(self.fixed)
    }

    /// Whether it shrinks with the item of some loop.
    pub(super) fn follows_an_item(&self) -> bool {
        !self.superlinear && self.slopes.iter().skip(1).any(|slope| *slope > 0)
    }

    /// In terms of the documents, outside any loop.
    pub(super) fn linear(&self) -> Option<Linear> {
        let per_byte = self.slopes.first().map_or(0, |slope| slope.div_ceil(PARTS));
        (!self.superlinear).then_some(Linear { fixed: self.fixed, per_byte })
    }

    pub(super) fn of(linear: Option<Linear>, size: &Self) -> Self {
        let unbounded = Self { superlinear: true, ..Self::default() };
        linear.map_or(unbounded, |linear| size.clone() * linear.per_byte + linear.fixed)
    }

    /// Divided, rounding up.
    pub(super) fn over(self, divisor: u64) -> Self {
        self.combine(&Self::default(), |own, _| own.div_ceil(divisor))
    }

    pub(super) fn max(self, other: &Self) -> Self {
        self.combine(other, u64::max)
    }

    /// Either is a bound on the smaller of two values. This is the one that sums best over loops.
    pub(super) fn smaller<'b>(&'b self, other: &'b Self) -> &'b Self {
        let merit = |bound: &Self| {
            let outermost = bound.slopes.iter().position(|slope| *slope > 0).unwrap_or(usize::MAX);
            (!bound.superlinear, outermost, !bound.fixed)
        };
        if merit(self) >= merit(other) { self } else { other }
    }

    pub(super) fn times(self, other: &Self) -> Self {
        match (self.constant(), other.constant()) {
            (Some(factor), _) => other.clone() * factor,
            (_, Some(factor)) => self * factor,
            _ => Self { superlinear: true, ..self },
        }
    }

    /// The sum over the items of `list`, which are at `level`.
    pub(super) fn summed(self, level: usize, list: &SizeBound) -> Self {
        let (each, all) = self.split(level, list);
        each.times(&list.count) + all
    }

    /// The largest over the items of `list`, which are at `level`.
    pub(super) fn largest(self, level: usize, list: &SizeBound) -> Self {
        let (each, all) = self.split(level, list);
        each + all
    }

    /// The part that is the same for each item, and the total of the part that follows its size.
    fn split(mut self, level: usize, list: &SizeBound) -> (Self, Self) {
        let slope = self.slopes.get_mut(level).map_or(0, std::mem::take);
        (self, (list.size.clone() * slope).over(PARTS))
    }

    fn combine(self, other: &Self, join: impl Fn(u64, u64) -> u64) -> Self {
        let slope = |bound: &Self, level| bound.slopes.get(level).copied().unwrap_or(0);
        let levels = 0..self.slopes.len().max(other.slopes.len());
        let slopes: Vec<u64> = levels.map(|at| join(slope(&self, at), slope(other, at))).collect();
        let fixed = join(self.fixed, other.fixed);
        // What has saturated is no longer a bound.
        let saturated = fixed == u64::MAX || slopes.contains(&u64::MAX);
        Self { fixed, slopes, superlinear: self.superlinear || other.superlinear || saturated }
    }
}

impl<T: Into<UpperBound>> Add<T> for UpperBound {
    type Output = Self;
    fn add(self, other: T) -> Self {
        self.combine(&other.into(), u64::saturating_add)
    }
}

impl<T: Into<UpperBound>> AddAssign<T> for UpperBound {
    fn add_assign(&mut self, other: T) {
        *self = std::mem::take(self) + other;
    }
}

impl Mul<u64> for UpperBound {
    type Output = Self;
    fn mul(self, factor: u64) -> Self {
        match factor {
            0 => Self::default(),
            _ => self.combine(&Self::default(), |own, _| own.saturating_mul(factor)),
        }
    }
}

/// How large a value may be.
#[derive(Clone, Debug, Default)]
pub(super) struct SizeBound {
    /// Its bytes. A container's are at least those of its children, and two for each child.
    pub(super) size: UpperBound,
    /// Its items or members.
    pub(super) count: UpperBound,
}

impl SizeBound {
    pub(super) fn of_size(size: impl Into<UpperBound>) -> Self {
        let size = size.into();
        Self { count: size.clone().over(2), size }
    }

    /// The extent of an item of this list, at `level`.
    pub(super) fn item(&self, level: usize) -> Self {
        Self::of_size(
            self.size.constant().map_or_else(|| UpperBound::size_at(level), UpperBound::from),
        )
    }
}
