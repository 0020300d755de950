//! The name that was probably meant.

use core::ops::ControlFlow;

use crate::json::lex::starts_with;
use crate::memory::rest;

/// Longer names get no suggestion, which bounds the work for each candidate.
const LONGEST: usize = 64;

/// A name in lower case, without separators.
type Folded = heapless::Vec<u8, LONGEST>;

/// Writes `name` into `folded`, which is left empty if it is too long.
#[inline]
fn fold(name: &[u8], folded: &mut Folded) {
    for byte in name.get(..2 * LONGEST).unwrap_or(name) {
        if !matches!(byte, b'_' | b'-' | b' ' | b'.')
            && folded.push(byte.to_ascii_lowercase()).is_err()
        {
            return folded.clear();
        }
    }
}

/// The candidate that `sent` most likely stands for: another case or separator, a slip of the
/// keys, a part of the name, or an abbreviation. The first wins a tie.
pub fn nearest<'a>(
    sent: &[u8],
    candidates: impl IntoIterator<Item = &'a [u8]>,
) -> Option<&'a [u8]> {
    let mut search = NearestSoFar::new();
    search.start(sent);
    _ = candidates.into_iter().try_for_each(|candidate| search.consider(candidate));
    search.best()
}

/// [`nearest`], given one candidate at a time.
pub(crate) struct NearestSoFar<'a> {
    best: Option<&'a [u8]>,
    /// Its [`remoteness`].
    least: usize,
    sent_bytes: usize,
    sent: Folded,
}

impl<'a> NearestSoFar<'a> {
    /// It is started where it lies, since a device has no stack for a copy.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { best: None, least: 0, sent_bytes: 0, sent: Folded::new() }
    }

    #[inline]
    pub(crate) fn start(&mut self, sent: &[u8]) {
        (self.least, self.sent_bytes) = (UNRELATED, sent.len());
        fold(sent, &mut self.sent);
    }

    /// A bound on the work of considering `candidate`.
    #[inline]
    pub(crate) fn work_for(&self, candidate: &[u8]) -> usize {
        self.sent_bytes.min(LONGEST) * candidate.len().min(LONGEST) + 32
    }

    /// Breaks once no other candidate can be nearer.
    pub(crate) fn consider(&mut self, candidate: &'a [u8]) -> ControlFlow<()> {
        if self.sent.is_empty() {
            return ControlFlow::Break(());
        }
        let mut name = Folded::new();
        fold(candidate, &mut name);
        let score = remoteness(&self.sent, &name);
        if score < self.least {
            (self.least, self.best) = (score, Some(candidate));
        }
        if score == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub(crate) fn best(&self) -> Option<&'a [u8]> {
        self.best
    }
}

/// [`nearest`], for text.
pub fn nearest_str<'a>(
    sent: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    core::str::from_utf8(nearest(sent.as_bytes(), candidates.into_iter().map(str::as_bytes))?).ok()
}

const UNRELATED: usize = usize::MAX;

#[cfg_attr(target_os = "none", inline(never))]
fn remoteness(sent: &[u8], name: &[u8]) -> usize {
    let (short, long) = if sent.len() <= name.len() { (sent, name) } else { (name, sent) };
    let (tolerated, surplus) = ((long.len() / 4).min(3), long.len() - short.len());
    if surplus <= tolerated {
        let edits = bounded_distance(short, long, tolerated);
        if edits <= tolerated {
            return edits;
        }
    }
    // Equal names have had their answer.
    if short.len() >= 2 && (starts_with(long, short) || starts_with(rest(long, surplus), short)) {
        return LONGEST + surplus;
    }
    let mut matched = 0;
    for letter in name {
        if sent.get(matched) == Some(letter) {
            matched += 1;
        } else if matched == 0 {
            break;
        }
    }
    if matched >= 3 && matched == sent.len() { 2 * LONGEST + surplus } else { UNRELATED }
}

/// The [`edit_distance`], or any number over `most` if it is.
#[inline(always)]
fn bounded_distance(mut a: &[u8], mut b: &[u8], most: usize) -> usize {
    // Most pairs need no table, or a small one. A device has no flash to find that out.
    if cfg!(not(target_os = "none")) {
        while let ([x, rest_a @ ..], [y, rest_b @ ..]) = (a, b)
            && x == y
        {
            (a, b) = (rest_a, rest_b);
        }
        while let ([rest_a @ .., x], [rest_b @ .., y]) = (a, b)
            && x == y
        {
            (a, b) = (rest_a, rest_b);
        }
        if a.is_empty() || b.is_empty() {
            return a.len() + b.len();
        }
        // An edit takes away one letter at most, and brings one.
        let letters = |name: &[u8]| name.iter().fold(0_u32, |all, letter| all | 1 << (letter % 32));
        if most == 0 || (letters(a) ^ letters(b)).count_ones() as usize > 2 * most {
            return UNRELATED;
        }
    }
    edit_distance(a, b)
}

/// Insertions, deletions, replacements and swaps of neighbours, up to 15.
#[cfg_attr(target_os = "none", inline(never))]
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    const MOST: usize = 15;
    /// Equals no pair of letters.
    const NO_PAIR: usize = 0x100;
    // The low half of each cell holds the last row's distance, and the high half the one before.
    let mut row = Folded::new();
    (0..b.len()).for_each(|column| _ = row.push(MOST.min(column + 1) as u8));
    // The last two letters of each, those of `b` swapped.
    let (mut left, mut pair_a) = (b.len(), NO_PAIR);
    for (line, &letter_a) in a.iter().enumerate() {
        pair_a = (pair_a & 0x1FF) << 9 | usize::from(letter_a);
        // The last two cells, as they were before this row.
        let (mut earlier, mut pair_b) =
            (MOST.min(line) | MOST.min(line.wrapping_sub(1)) << 4, NO_PAIR << 9);
        left = line + 1;
        for (&letter_b, cell) in b.iter().zip(&mut row) {
            pair_b = pair_b >> 9 | usize::from(letter_b) << 9;
            let above = usize::from(*cell) & MOST;
            let swapped = if pair_a == pair_b { earlier >> 12 & MOST } else { MOST };
            left = (left.min(above).min(swapped) + 1).min(MOST);
            left = left.min((earlier & MOST) + usize::from(letter_a != letter_b));
            earlier = earlier << 8 | usize::from(*cell);
            *cell = (above << 4 | left) as u8;
        }
    }
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_was_meant() {
        let names = ["description", "quantity", "unitPriceCents", "dry_run", "email", "path"];
        for (sent, meant) in [
            ("dryRun", Some("dry_run")),
            ("quantitiy", Some("quantity")),
            ("pahT", Some("path")),
            ("qty", Some("quantity")),
            ("customer_email", Some("email")),
            ("unit_price", Some("unitPriceCents")),
            ("approvedBy", None),
            ("", None),
        ] {
            assert_eq!(nearest_str(sent, names), meant, "{sent}");
        }
    }

    #[test]
    fn distances_are_those_of_the_full_table() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [a, b] =
                [0; 2].map(|_| Vec::from_iter((0..random.usize(..20)).map(|_| random.u8(..3))));
            let mut table: Vec<Vec<usize>> =
                (0..=a.len()).map(|i| (i..=i + b.len()).collect()).collect();
            for (i, j) in (1..=a.len()).flat_map(|i| (1..=b.len()).map(move |j| (i, j))) {
                let replaced = table[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
                table[i][j] = replaced.min(table[i - 1][j] + 1).min(table[i][j - 1] + 1);
                if i > 1 && j > 1 && (a[i - 1], a[i - 2]) == (b[j - 2], b[j - 1]) {
                    table[i][j] = table[i][j].min(table[i - 2][j - 2] + 1);
                }
            }
            assert_eq!(
                edit_distance(&a, &b).min(15),
                table[a.len()][b.len()].min(15),
                "{a:?} {b:?}"
            );
            for most in 0..4 {
                let distance = bounded_distance(&a, &b, most).min(most + 1);
                assert_eq!(distance, table[a.len()][b.len()].min(most + 1), "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn a_swap_is_one_edit() {
        assert_eq!(edit_distance(b"abcd", b"bacd"), 1);
        assert_eq!(edit_distance(b"abcd", b"abdc"), 1);
        assert_eq!(edit_distance(b"kitten", b"sitting"), 3);
    }
}
