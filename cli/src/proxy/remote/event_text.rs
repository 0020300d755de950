//! Splits a `text/event-stream` into events, keeping the bytes of each so that it can be passed on as it came.

use bytes::{Bytes, BytesMut};

#[derive(Default)]
pub struct Splitter {
    pub buffer: BytesMut,
    /// Where the line that is still open starts, and how far the buffer has been searched.
    line: usize,
    searched: usize,
    /// The last line ended with a carriage return, whose line feed may be still to come.
    awaits_line_feed: bool,
}

impl Splitter {
    pub fn next_event(&mut self) -> Option<StreamEvent> {
        loop {
            if self.searched < self.buffer.len()
                && std::mem::take(&mut self.awaits_line_feed)
                && self.buffer[self.searched] == b'\n'
            {
                (self.line, self.searched) = (self.searched + 1, self.searched + 1);
                if self.searched == 1 {
                    return Some(self.split());
                }
            }
            let found = memchr::memchr2(b'\r', b'\n', &self.buffer[self.searched..]);
            let Some(end) = found.map(|found| self.searched + found) else {
                self.searched = self.buffer.len();
                return None;
            };
            // A comment that keeps the stream alive need not be followed by a blank line.
            let is_last = end == self.line || (self.line == 0 && self.buffer[0] == b':');
            self.awaits_line_feed = self.buffer[end..] == *b"\r";
            self.searched = end + if self.buffer[end..].starts_with(b"\r\n") { 2 } else { 1 };
            self.line = self.searched;
            if is_last {
                return Some(self.split());
            }
        }
    }

    fn split(&mut self) -> StreamEvent {
        let event = self.buffer.split_to(self.searched).freeze();
        (self.line, self.searched) = (0, 0);
        if self.buffer.is_empty() {
            // An idle stream holds no buffer, however long its last event was.
            self.buffer = BytesMut::new();
        }
        StreamEvent(event)
    }
}

/// An event or a comment, with its line ends.
pub struct StreamEvent(pub Bytes);

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\r', b'\n', text).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
        .filter(|line| !line.is_empty())
}

/// The value of `line`, if it is the field `name`.
fn value_of<'a>(line: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    match line.strip_prefix(name.as_bytes())? {
        [b':', b' ', value @ ..] | [b':', value @ ..] | value @ [] => Some(value),
        _ => None,
    }
}

impl StreamEvent {
    /// An event with no id that holds `message`.
    pub fn of(message: &[u8]) -> Self {
        Self(Bytes::from_static(b"event: message\n")).with_data(Some(message))
    }

    /// The last value of the field `name`.
    pub fn field(&self, name: &str) -> Option<&[u8]> {
        lines(&self.0).filter_map(|line| value_of(line, name)).last()
    }

    /// Its message, unless it has none.
    pub fn data(&self) -> Option<Bytes> {
        let mut values = lines(&self.0).filter_map(|line| value_of(line, "data"));
        let (first, rest) = (values.next()?, values.collect::<Vec<_>>());
        let data = match &*rest {
            [] => self.0.slice_ref(first),
            _ => [first, b"\n", &rest.join(&b'\n')].concat().into(),
        };
        Some(data.slice_ref(data.trim_ascii())).filter(|data| !data.is_empty())
    }

    /// The same event with another message, or with none.
    pub fn with_data(&self, message: Option<&[u8]>) -> Self {
        let mut text = Vec::with_capacity(message.map_or(0, <[u8]>::len) + 64);
        for line in lines(&self.0).filter(|line| value_of(line, "data").is_none()) {
            [line, b"\n"].iter().for_each(|piece| text.extend_from_slice(piece));
        }
        for line in message.into_iter().flat_map(lines) {
            [b"data: ", line, b"\n"].iter().for_each(|piece| text.extend_from_slice(piece));
        }
        text.push(b'\n');
        Self(text.into())
    }
}

#[test]
fn events_are_the_same_however_the_stream_is_cut() {
    let text = "\u{feff}data: 1\n\n: alive\nid: a\r\ndata:{\r\ndata:  }\r\n\r\nid: b\rdata\r\rdatum: 2\ndata: 3\n\n";
    for size in 1..=text.len() {
        let (mut splitter, mut events) = (Splitter::default(), Vec::new());
        for chunk in text.as_bytes().chunks(size) {
            splitter.buffer.extend_from_slice(chunk);
            events.extend(std::iter::from_fn(|| splitter.next_event()));
        }
        assert_eq!(
            events.iter().map(|event| &*event.0).collect::<Vec<_>>().concat(),
            text.as_bytes()
        );
        assert_eq!(
            events.iter().filter_map(StreamEvent::data).collect::<Vec<_>>(),
            ["1", "{\n }", "3"]
        );
        let first = events.iter().find(|event| event.field("id") == Some(b"a")).unwrap();
        assert_eq!(first.with_data(Some(b"[\r]")).0, "id: a\ndata: [\ndata: ]\n\n");
    }
}
