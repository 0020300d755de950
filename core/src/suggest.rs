//! The name that was probably meant.

use core::ops::ControlFlow;

/// Longer names get no suggestion, which bounds the work for each candidate.
const LONGEST: usize = 64;

/// A name in lower case, without separators.
type Folded = heapless::Vec<u8, LONGEST>;

/// Writes `name` into `folded`, which is left empty if it is too long.
#[inline]
fn fold(name: &[u8], folded: &mut Folded) {
    for byte in name.iter().take(2 * LONGEST) {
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
    let mut search = Search::new(sent);
    _ = candidates.into_iter().try_for_each(|candidate| search.consider(candidate));
    search.best()
}

/// [`nearest`], given one candidate at a time.
pub(crate) struct Search<'a> {
    sent: Folded,
    best: Option<(usize, &'a [u8])>,
}

impl<'a> Search<'a> {
    #[inline]
    pub(crate) fn new(sent: &[u8]) -> Self {
        let mut search = Self { sent: Folded::new(), best: None };
        fold(sent, &mut search.sent);
        search
    }

    /// Breaks once no other candidate can be nearer.
    pub(crate) fn consider(&mut self, candidate: &'a [u8]) -> ControlFlow<()> {
        if self.sent.is_empty() {
            return ControlFlow::Break(());
        }
        let mut name = Folded::new();
        fold(candidate, &mut name);
        let score = remoteness(&self.sent, &name);
        if let Some(score) = score.filter(|&score| self.best.is_none_or(|best| score < best.0)) {
            self.best = Some((score, candidate));
        }
        if score == Some(0) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub(crate) fn best(&self) -> Option<&'a [u8]> {
        self.best.map(|(_, candidate)| candidate)
    }
}

/// [`nearest`], for text.
pub fn nearest_str<'a>(
    sent: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    core::str::from_utf8(nearest(sent.as_bytes(), candidates.into_iter().map(str::as_bytes))?).ok()
}

fn remoteness(sent: &[u8], name: &[u8]) -> Option<usize> {
    if sent.iter().eq(name) {
        return Some(0);
    }
    let (short, long) = if sent.len() <= name.len() { (sent, name) } else { (name, sent) };
    let (tolerated, surplus) = ((long.len() / 4).min(3), long.len() - short.len());
    if tolerated > 0 && surplus <= tolerated {
        let edits = edit_distance(short, long);
        if edits <= tolerated {
            return Some(edits);
        }
    }
    if surplus > 0 && short.len() >= 2 && (long.ends_with(short) || long.starts_with(short)) {
        return Some(LONGEST + surplus);
    }
    let mut letters = name.iter();
    let abbreviates = sent.len() >= 3
        && sent.first() == name.first()
        && sent.iter().all(|letter| letters.any(|other| other == letter));
    abbreviates.then_some(2 * LONGEST + surplus)
}

/// Insertions, deletions, replacements and swaps of neighbours, up to 15.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    const MOST: u8 = 15;
    // The low half of each cell holds the last row's distance, and the high half the one before.
    let mut row = [0_u8; LONGEST];
    row.iter_mut()
        .zip(1..b.len().min(LONGEST) as u8 + 1)
        .for_each(|(cell, column)| *cell = 0x11 * MOST.min(column));
    let (mut distance, mut previous_a) = (b.len() as u8, None);
    for (&letter_a, line) in a.iter().zip(0..LONGEST as u8) {
        let (mut diagonal, mut left, mut previous_b) = (line, line + 1, None);
        let mut two_rows_up = [0, line.saturating_sub(1)];
        for (&letter_b, cell) in b.iter().zip(&mut row) {
            let (above, higher) = (*cell & MOST, *cell >> 4);
            left =
                (diagonal + u8::from(letter_a != letter_b)).min(above + 1).min(left + 1).min(MOST);
            if previous_a == Some(letter_b) && previous_b == Some(letter_a) {
                left = left.min(two_rows_up[0] + 1);
            }
            (*cell, diagonal, previous_b) = (above << 4 | left, above, Some(letter_b));
            two_rows_up = [two_rows_up[1], higher];
        }
        (distance, previous_a) = (left, Some(letter_a));
    }
    distance.into()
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
    fn a_swap_is_one_edit() {
        assert_eq!(edit_distance(b"abcd", b"bacd"), 1);
        assert_eq!(edit_distance(b"abcd", b"abdc"), 1);
        assert_eq!(edit_distance(b"kitten", b"sitting"), 3);
    }
}
