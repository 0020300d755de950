//! Shortens the texts that say what a value must be, for compact images. They repeat each other
//! and the names of fields, so a run of bytes that the image already has becomes a [`quotation`].

use std::ops::Range;

use argwall_core::image::layout::quotation;
use foldhash::HashMap;

/// The shortest run that is longer than its quotation.
const SHORTEST: usize = 4;
/// How many earlier places are tried for each run.
const MOST_TRIES: usize = 64;

#[derive(Default)]
pub(super) struct PhraseWriter {
    /// The places, up to `indexed`, whose quotation would start with these bytes.
    starts: HashMap<[u8; SHORTEST], Vec<usize>>,
    indexed: usize,
    /// One text always gets one form, so that it is stored once.
    known: HashMap<String, Vec<u8>>,
}

impl PhraseWriter {
    pub(super) fn shorten(&mut self, text: &str, image: &[u8]) -> Vec<u8> {
        if let Some(known) = self.known.get(text) {
            return known.clone();
        }
        while self.indexed + SHORTEST <= image.len() && self.indexed <= quotation::LAST_START {
            let mut bytes =
                pieces(image, self.indexed).flat_map(|(piece, _)| piece.iter().copied());
            let start = [(); SHORTEST].map(|()| bytes.next().unwrap_or(0));
            if !start.contains(&0) {
                self.starts.entry(start).or_default().push(self.indexed);
            }
            self.indexed += 1;
        }
        let (mut short, mut rest) = (Vec::new(), text);
        while let Some(first) = rest.chars().next() {
            let (piece, after) = match self.longest(rest, image) {
                Some((run, covered)) => {
                    (&quotation::write(run.start, run.len())[..], &rest[covered..])
                }
                None => (&rest.as_bytes()[..first.len_utf8()], &rest[first.len_utf8()..]),
            };
            short.extend_from_slice(piece);
            rest = after;
        }
        self.known.insert(text.to_owned(), short.clone());
        short
    }

    /// The run in `image` that stands for the longest start of `text`, and the length of that start.
    /// It holds whole characters, but not the last.
    fn longest(&self, text: &str, image: &[u8]) -> Option<(Range<usize>, usize)> {
        let starts = self.starts.get(text.as_bytes().first_chunk::<SHORTEST>()?)?;
        let wanted = &text.as_bytes()[..text.len() - 1];
        let shared = |&start: &usize| {
            let (mut best, mut covered) = ((start..start, 0), 0);
            for (piece, place) in pieces(image, start) {
                let after = covered + piece.len();
                // Each piece is written by itself, and a sink takes only whole characters.
                let is_whole = place.len() == 1
                    || text.is_char_boundary(covered) && text.is_char_boundary(after);
                if !(is_whole && wanted[covered..].starts_with(piece)) {
                    break;
                }
                covered = after;
                if text.is_char_boundary(covered) {
                    best = (start..place.end, covered);
                }
            }
            best
        };
        let runs = starts.iter().take(MOST_TRIES).map(shared);
        runs.filter(|(_, covered)| *covered >= SHORTEST).max_by_key(|(_, covered)| *covered)
    }
}

/// What each byte or quotation from `start` on stands for, and where it lies, as far as one quotation
/// can reach. They end at a zero, which may be room that is yet to be filled, and at a quotation of
/// a quotation.
fn pieces(image: &[u8], start: usize) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let (reach, mut at) = (&image[..image.len().min(start + quotation::LONGEST)], start);
    std::iter::from_fn(move || {
        let (source, size) =
            quotation::split(&reach[at..]).map_or((at..at + 1, 1), |(run, _)| (run, 3));
        let (piece, place) = (image.get(source)?, at..at + size);
        at += size;
        let is_text = !piece.is_empty() && piece.iter().all(|byte| (1..0xF8).contains(byte));
        (is_text && !reach.get(place.clone())?.contains(&0)).then_some((piece, place))
    })
}
