//! Lines in and out of a pipe, in bounded memory.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

const BUFFER_BYTES: usize = 1 << 16;
/// The most that is kept of an overlong line.
const OUTLINE_BYTES: usize = 1 << 14;

pub enum Line<'a> {
    Whole(&'a [u8]),
    /// The outermost members of a line that was too long, with containers emptied and long strings
    /// cut. That is enough to find its id, which some SDKs write last.
    Outline(&'a [u8]),
}

pub struct LineReader<R> {
    input: BufReader<R>,
    most_bytes: u64,
    line: Vec<u8>,
}

impl<R: Read> LineReader<R> {
    pub fn new(input: R, most_bytes: u64) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), most_bytes, line: Vec::new() }
    }

    /// The next line, trimmed and perhaps empty. A read error is the end of input.
    pub fn next(&mut self) -> Option<Line<'_>> {
        self.line.clear();
        self.line.shrink_to(BUFFER_BYTES);
        if self.fill(self.most_bytes + 1).ok()? == 0 {
            return None;
        }
        if self.line.ends_with(b"\n") || self.line.len() as u64 <= self.most_bytes {
            let text = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
            return Some(Line::Whole(text.trim_ascii()));
        }
        let mut outline = Outline::default();
        while !self.line.is_empty() {
            let is_last = self.line.ends_with(b"\n");
            self.line.drain(..).for_each(|byte| outline.push(byte));
            if !is_last {
                self.fill(BUFFER_BYTES as u64).ok()?;
            }
        }
        self.line = outline.kept;
        Some(Line::Outline(&self.line))
    }

    fn fill(&mut self, most: u64) -> io::Result<usize> {
        (&mut self.input).take(most).read_until(b'\n', &mut self.line)
    }
}

#[derive(Default)]
struct Outline {
    kept: Vec<u8>,
    depth: usize,
    /// The length so far of the string that is open.
    string: Option<usize>,
    is_escaped: bool,
}

impl Outline {
    fn push(&mut self, byte: u8) {
        let was_outside = self.depth <= 1;
        match (&mut self.string, byte) {
            (Some(_), b'"') if !self.is_escaped => self.string = None,
            (Some(length), _) => {
                // Never cut between a backslash and its letter, or the closing quote is lost.
                *length += usize::from(!self.is_escaped);
                self.is_escaped = byte == b'\\' && !self.is_escaped;
                if *length > OUTLINE_BYTES / 8 {
                    return;
                }
            }
            (None, b'"') => self.string = Some(0),
            (None, b'{' | b'[') => self.depth += 1,
            (None, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (None, ..=b' ') => return,
            (None, _) => {}
        }
        if (was_outside || self.depth <= 1) && self.kept.len() < OUTLINE_BYTES {
            self.kept.push(byte);
        }
    }
}

/// A pipe that is written a whole line at a time. Nothing queues: a writer waits for the reader.
pub struct LineWriter<W: Write>(Option<BufWriter<W>>);

impl<W: Write> LineWriter<W> {
    pub fn new(pipe: W) -> Self {
        Self(Some(BufWriter::with_capacity(BUFFER_BYTES, pipe)))
    }

    /// Writes `message` as one line, and says whether the pipe took it.
    ///
    /// Line breaks, which in JSON are white space, become spaces. Python's text streams end a line
    /// at a lone carriage return, so one could otherwise hide a second message inside the first.
    pub fn send(&mut self, message: &[u8]) -> bool {
        let Some(pipe) = &mut self.0 else { return false };
        let mut start = 0;
        let mut ends = memchr::memchr2_iter(b'\r', b'\n', message).chain([message.len()]);
        let written = ends.try_for_each(|end| {
            pipe.write_all(&message[std::mem::replace(&mut start, end + 1)..end])?;
            pipe.write_all(if end < message.len() { b" " } else { b"\n" })
        });
        if written.and_then(|()| pipe.flush()).is_err() {
            self.0 = None;
        }
        self.0.is_some()
    }
}

#[test]
fn an_overlong_line_leaves_its_outline_and_the_next_line() {
    let long = r#"\"}"#.repeat(50_000);
    let input = format!(r#"{{"params": {{"id":[1],"a":"{long}"}}, "x":"{long}", "id":"a b"}}"#)
        + "\n\u{feff}{}\r\nend";
    let mut reader = LineReader::new(input.as_bytes(), 100);
    let Some(Line::Outline(outline)) = reader.next() else { panic!("it was kept whole") };
    let outline: serde_json::Value = serde_json::from_slice(outline).unwrap();
    assert_eq!((&outline["params"], &outline["id"]), (&serde_json::json!({}), &"a b".into()));
    assert!(matches!(reader.next(), Some(Line::Whole(b"{}"))));
    assert!(matches!(reader.next(), Some(Line::Whole(b"end"))));
    assert!(reader.next().is_none());
}
