//! Where a server's replies go.

use crate::Sink;
use crate::json::write;

/// A device's side of its connection.
pub trait Link {
    /// Sends the next piece of a reply. A reply is one line, and its last piece ends in a newline.
    fn send(&mut self, bytes: &[u8]);

    /// For rates: milliseconds from any origin, by a clock that never goes back. While it stands
    /// still, no call is ever forgotten.
    fn clock_ms(&mut self) -> u64 {
        0
    }

    /// For rules: the Unix time in seconds, if it is known. Without it, a rule that reads `now`
    /// refuses the call.
    fn unix_seconds(&mut self) -> Option<i64> {
        None
    }
}

impl<F: FnMut(&[u8])> Link for F {
    fn send(&mut self, bytes: &[u8]) {
        self(bytes);
    }
}

pub(super) struct LinkSink<'a>(pub(super) &'a mut dyn Link);

impl LinkSink<'_> {
    /// Writes the content of a JSON string.
    #[inline(never)]
    pub(super) fn escaped(&mut self, text: &[u8]) {
        write::string_content(text, self);
    }
}

impl Sink for LinkSink<'_> {
    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.0.send(bytes);
        }
    }
}
