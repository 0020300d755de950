//! Where text is written. `core::fmt` would bring panic paths into firmware.

/// Takes UTF-8 text, in pieces that hold whole characters.
pub trait Sink {
    /// Appends `bytes`.
    fn put(&mut self, bytes: &[u8]);

    /// Appends `text`.
    #[inline]
    fn text(&mut self, text: &str) {
        self.put(text.as_bytes());
    }

    /// Appends `number` in decimal.
    fn number(&mut self, mut number: u64) {
        let mut digits = [0; 20];
        let mut first = digits.len();
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
            first -= 1;
            if number == 0 {
                break;
            }
        }
        self.put(digits.get(first..).unwrap_or_default());
    }
}

impl<F: FnMut(&[u8])> Sink for F {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self(bytes);
    }
}

/// A sink over lent bytes. It keeps counting once full, so the caller learns the size it needs.
#[derive(Debug)]
pub struct Buffer<'a> {
    pub(crate) bytes: &'a mut [u8],
    pub(crate) needed: usize,
}

impl<'a> Buffer<'a> {
    /// An empty buffer over `bytes`.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, needed: 0 }
    }

    /// What `write` puts into `bytes`, as text; empty if it does not fit.
    pub fn render(bytes: &'a mut [u8], write: impl FnOnce(&mut Buffer<'a>)) -> &'a str {
        let mut buffer = Self::new(bytes);
        write(&mut buffer);
        buffer.finish().and_then(|text| core::str::from_utf8(text).ok()).unwrap_or_default()
    }

    /// The length of all that was put, whether or not it fitted.
    #[inline]
    pub fn needed(&self) -> usize {
        self.needed
    }

    /// Forgets what was put after the first `length` bytes.
    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.needed = self.needed.min(length);
    }

    /// Ends the text with "..." at a character's edge, if it is longer than `length` bytes.
    pub(crate) fn shorten(&mut self, length: usize) {
        if self.needed > length {
            let is_edge = |&at: &usize| self.bytes.get(at).is_none_or(|&byte| byte as i8 >= -0x40);
            self.needed = (0..length.saturating_sub(2)).rev().find(is_edge).unwrap_or(0);
            self.text("...");
        }
    }

    /// The text, if all of it fitted.
    #[inline]
    pub fn finish(self) -> Option<&'a [u8]> {
        self.bytes.get(..self.needed)
    }
}

impl Sink for Buffer<'_> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        let rest = self.bytes.get_mut(self.needed..).unwrap_or_default();
        match rest.get_mut(..bytes.len()) {
            Some(room) => copy(room, bytes),
            None => rest.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = *byte),
        }
        self.needed = self.needed.saturating_add(bytes.len());
    }
}

/// Copies between slices of one length. Built for size, `copy_from_slice` keeps its panic.
#[inline(always)]
pub(crate) fn copy(to: &mut [u8], from: &[u8]) {
    if cfg!(target_os = "none") {
        to.iter_mut().zip(from).for_each(|(slot, byte)| *slot = *byte);
    } else {
        to.copy_from_slice(from);
    }
}
