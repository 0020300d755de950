//! Where text is written. `core::fmt` would bring panic paths into firmware.

use crate::phrase::{self, Phrase, Phrases};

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
    pub(crate) phrases: Phrases<'a>,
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
            phrases: Phrases::BUILT_IN,
        }
    }

    /// A buffer for a device, whose `image` has the phrases. It holds only what is put after the
    /// first `skipped` bytes, so that a long text can be rendered a piece at a time.
    #[cfg(feature = "device")]
    #[inline(always)]
    pub(crate) fn on_device(bytes: &'a mut [u8], skipped: usize, image: &'a [u8]) -> Self {
        Self { bytes, needed: 0, skipped, phrases: Phrases::of(image) }
    }

    /// Appends a phrase.
    #[cfg_attr(decoder_only, inline(never))]
    #[cfg_attr(not(decoder_only), inline(always))]
    pub(crate) fn say(&mut self, phrase: Phrase) {
        let text = self.phrases.get(phrase);
        if cfg!(target_os = "none") { self.put(text) } else { self.put_here(text) }
    }

    /// Appends an ASCII character.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn byte(&mut self, byte: u8) {
        let at = self.place(self.needed);
        if let Some(slot) = self.bytes.get_mut(at) {
            *slot = byte;
        }
        self.needed = self.needed.saturating_add(1);
    }

    /// Appends `count` in decimal. A device is spared the 64 bits of [`Sink::number`].
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub(crate) fn count(&mut self, count: usize) {
        if cfg!(not(target_os = "none")) {
            return self.number(count as u64);
        }
        each_digit(count, |digit| self.byte(digit));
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
            let mut end = length.saturating_sub(3);
            while end > 0 && self.bytes.get(self.place(end)).is_some_and(|byte| byte & 0xC0 == 0x80)
            {
                end -= 1;
            }
            self.needed = end;
            self.say(phrase::ELLIPSIS);
        }
    }

    /// The text, if all of it fitted.
    #[inline]
    pub fn finish(self) -> Option<&'a [u8]> {
        self.bytes.get(..self.needed)
    }
}

impl Buffer<'_> {
    /// [`put`](Sink::put), inlined, so that a known length needs no call to copy.
    #[inline(always)]
    fn put_here(&mut self, bytes: &[u8]) {
        let at = self.place(self.needed);
        match self.bytes.get_mut(at..).and_then(|rest| rest.get_mut(..bytes.len())) {
            Some(room) if cfg!(not(target_os = "none")) => {
                self.needed = self.needed.saturating_add(bytes.len());
                copy(room, bytes);
            }
            _ => self.put_one_by_one(bytes),
        }
    }

    #[cfg_attr(target_os = "none", inline(always))]
    #[cfg_attr(not(target_os = "none"), cold, inline(never))]
    fn put_one_by_one(&mut self, bytes: &[u8]) {
        if cfg!(not(target_os = "none")) && self.place(0) == 0 && self.needed >= self.bytes.len() {
            self.needed = self.needed.saturating_add(bytes.len());
        } else {
            bytes.iter().for_each(|&byte| self.byte(byte));
        }
    }
}

impl Sink for Buffer<'_> {
    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(never))]
    fn put(&mut self, bytes: &[u8]) {
        self.put_here(bytes);
    }
}

/// Gives the decimal digits of `count`, the first first.
#[inline(always)]
pub(crate) fn each_digit(count: usize, mut put: impl FnMut(u8)) {
    let mut power = 1;
    while power <= count / 10 {
        power *= 10;
    }
    while let Some(leading) = count.checked_div(power) {
        put(b'0' + (leading % 10) as u8);
        power /= 10;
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

/// Writes as much of `bytes` as fits `room`.
#[cfg(feature = "device")]
#[inline(never)]
pub(crate) fn copy_into(room: &mut [u8], bytes: &[u8]) {
    let (count, mut at) = (room.len().min(bytes.len()), 0);
    let (Some(room), Some(bytes)) = (room.get_mut(..count), bytes.get(..count)) else { return };
    while let (Some(slot), Some(word)) = (
        room.get_mut(at..).and_then(<[u8]>::first_chunk_mut::<4>),
        bytes.get(at..).and_then(<[u8]>::first_chunk),
    ) {
        (*slot, at) = (*word, at + 4);
    }
    while let (Some(slot), Some(&byte)) = (room.get_mut(at), bytes.get(at)) {
        (*slot, at) = (byte, at + 1);
    }
}
