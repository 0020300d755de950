//! Shortens the texts that say what a value must be, for compact images. They repeat each other
//! and the names of fields, so a run of bytes that the image already has becomes a [`quotation`].

use argwall_core::image::layout::quotation;
use foldhash::HashMap;

/// The shortest run that is longer than its quotation.
const SHORTEST: usize = 4;
/// How many earlier places are tried for each run.
const MOST_TRIES: usize = 32;

#[derive(Default)]
pub(super) struct PhraseWriter {
    /// Where each run of the shortest length starts, up to `indexed`.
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
        while let Some(run) = image[self.indexed..].first_chunk()
            && self.indexed <= quotation::LAST_START
        {
            self.starts.entry(*run).or_default().push(self.indexed);
            self.indexed += 1;
        }
        let (mut short, mut rest) = (Vec::new(), text);
        while let Some(first) = rest.chars().next() {
            let (piece, after) = match self.longest(rest, image) {
                Some((start, length)) => (&quotation::write(start, length)[..], &rest[length..]),
                None => (&rest.as_bytes()[..first.len_utf8()], &rest[first.len_utf8()..]),
            };
            short.extend_from_slice(piece);
            rest = after;
        }
        self.known.insert(text.to_owned(), short.clone());
        short
    }

    /// The start and length of the longest run in `image` that `text` starts with. It holds whole
    /// characters, but not the last; and no zero, which may be room that is yet to be filled.
    fn longest(&self, text: &str, image: &[u8]) -> Option<(usize, usize)> {
        let starts = self.starts.get(text.as_bytes().first_chunk::<SHORTEST>()?)?;
        let shared = |&start: &usize| {
            let pairs =
                text.bytes().zip(&image[start..]).take(quotation::LONGEST.min(text.len() - 1));
            (start, text.floor_char_boundary(pairs.take_while(|(a, b)| a == *b && *a != 0).count()))
        };
        let runs = starts.iter().take(MOST_TRIES).map(shared);
        runs.filter(|(_, length)| *length >= SHORTEST).max_by_key(|(_, length)| *length)
    }
}
