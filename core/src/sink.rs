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
            let last;
            (number, last) = crate::division::by_ten(number);
            *digit = b'0' + last;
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
    /// So many of the first bytes that are put are only counted.
    #[cfg(feature = "device")]
    skipped: usize,
}

impl<'a> Buffer<'a> {
    /// An empty buffer over `bytes`.
    #[inline]
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self {
            bytes,
            needed: 0,
            #[cfg(feature = "device")]
            skipped: 0,
        }
    }

    /// A buffer that holds only what is put after the first `skipped` bytes, so that a long text
    /// can be rendered a piece at a time.
    #[cfg(feature = "device")]
    pub(crate) fn after(skipped: usize, bytes: &'a mut [u8]) -> Self {
        Self { bytes, needed: 0, skipped }
    }

    /// Where the byte at `position` in the text lies; far past the end if it is skipped.
    #[inline(always)]
    fn place(&self, position: usize) -> usize {
        cfg_select! { feature = "device" => { position.wrapping_sub(self.skipped) } _ => { position } }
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
    pub fn shorten(&mut self, length: usize) {
        if self.needed > length {
            let is_edge = |&at: &usize| {
                self.bytes.get(self.place(at)).is_none_or(|&byte| byte as i8 >= -0x40)
            };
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
        #[cfg(feature = "device")]
        if cfg!(target_os = "none") || self.skipped != 0 {
            let mut at = self.place(self.needed);
            self.needed = self.needed.saturating_add(bytes.len());
            for &byte in bytes {
                if let Some(slot) = self.bytes.get_mut(at) {
                    *slot = byte;
                }
                at = at.wrapping_add(1);
            }
            return;
        }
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

/// Writes as much of `bytes` as lies within `out`, from `at` on.
#[cfg(feature = "device")]
#[inline(never)]
pub(crate) fn copy_into(out: &mut [u8], at: usize, bytes: &[u8]) {
    let (room, mut at) = (out.get_mut(at..).unwrap_or_default(), 0);
    let bytes = bytes.get(..room.len()).unwrap_or(bytes);
    while let Some(&byte) = bytes.get(at)
        && let Some(slot) = room.get_mut(at)
    {
        (*slot, at) = (byte, at + 1);
    }
}
