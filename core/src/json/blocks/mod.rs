//! Reads long text 64 bytes at a time, with the widest vectors that the processor has.
//!
//! Each algorithm is written once, over masks with a bit for each byte of a [`Block`]. None of them
//! names a fault: where it finds one, the caller's scalar code does.

#![allow(unsafe_code, reason = "vector loads and intrinsics")]

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod utf8;
#[cfg(target_arch = "x86_64")]
mod x86;

use super::scan::{StringEnd, chunk_at};
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::has_avx2;

/// 64 bytes in vector registers.
///
/// Only its loads make one, so holding one proves that the processor has its features.
trait Block: Copy {
    /// # Safety
    /// The processor has the features that the type is named for.
    unsafe fn load(bytes: &[u8; 64]) -> Self;
    /// The 64 bytes of `text` at `at`, with zeros for those past its end.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    unsafe fn load_padded(text: &[u8], at: usize) -> Option<Self> {
        // SAFETY: the caller vouches for the processor.
        unsafe {
            match chunk_at(text, at) {
                Some(bytes) => Some(Self::load(bytes)),
                None => Self::load_last(text.get(at..)?),
            }
        }
    }

    /// The same for a `rest` of fewer than 64 bytes.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    #[inline(always)]
    unsafe fn load_last(rest: &[u8]) -> Option<Self> {
        let mut room = [0; 64];
        room.get_mut(..rest.len())?.copy_from_slice(rest);
        // SAFETY: the caller vouches for the processor.
        Some(unsafe { Self::load(&room) })
    }

    fn equal(self, byte: u8) -> u64;
    /// The bytes that are less than `byte`, when both are signed.
    fn less(self, byte: i8) -> u64;
    /// The bytes whose entry in `table`, by their low four bits, has the bit that their high four
    /// number. That is never so above 0x7F.
    fn among(self, table: &[u8; 16]) -> u64;
}

/// The table for [`Block::among`] that holds the ASCII `bytes`.
#[allow(clippy::indexing_slicing, reason = "evaluated at compile time")]
const fn table(mut bytes: &[u8]) -> [u8; 16] {
    let mut table = [0; 16];
    while let [byte, rest @ ..] = bytes {
        table[(*byte & 15) as usize] |= 1 << (*byte >> 4);
        bytes = rest;
    }
    table
}

const ROWS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];

/// Defines a function that runs `$generic` on the widest [`Block`], or gives `$otherwise`.
macro_rules! widest {
    ($(#[$doc:meta])* fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $generic:ident or $otherwise:expr) => {
        $(#[$doc])*
        #[inline]
        pub(crate) fn $name($($argument: $kind),*) -> $result {
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx512bw,avx512f,bmi1,bmi2,popcnt")]
                fn avx512($($argument: $kind),*) -> $result {
                    // SAFETY: this function runs only where the processor has AVX-512.
                    unsafe { $generic::<x86::Avx512>($($argument),*) }
                }
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn avx2($($argument: $kind),*) -> $result {
                    // SAFETY: this function runs only where the processor has AVX2.
                    unsafe { $generic::<x86::Avx2>($($argument),*) }
                }
                if x86::has_avx512::get() {
                    // SAFETY: the processor has every feature that the function enables.
                    unsafe { avx512($($argument),*) }
                } else if x86::has_avx2::get() {
                    // SAFETY: the processor has every feature that the function enables.
                    unsafe { avx2($($argument),*) }
                } else {
                    $otherwise
                }
            }
            // SAFETY: the module is built only for targets with NEON.
            #[cfg(target_arch = "aarch64")]
            unsafe { $generic::<arm::Neon>($($argument),*) }
        }
    };
}

widest! {
    /// Checks the rest of a string from `from`, which is in no escape, and says whether that is
    /// ASCII. If not, it has yet to be checked as UTF-8.
    fn string_end(text: &[u8], from: usize) -> Option<(StringEnd, bool)> = read_string or None
}

widest! {
    /// An offset up to which `text`, from `from` on, has only the ASCII bytes of `set`, laid out as for
    /// [`Block::among`], and with `takes_others` bytes above 0x7F. The true run may be longer.
    fn run_end(text: &[u8], from: usize, set: &[u8; 16], takes_others: bool) -> usize = read_run or from
}

widest! {
    /// The bytes that start no character, in as much of `text` as fills whole blocks.
    fn continuation_bytes(text: &[u8]) -> Option<usize> = count_continuations or None
}

widest! {
    /// Where the container that starts at `start` ends, going by quotes and brackets alone.
    fn container_end(text: &[u8], start: usize) -> Option<usize> = skip_container or None
}

/// A mask, with that of the block before it.
#[derive(Clone, Copy, Default)]
struct Trail(u64, u64);

impl Trail {
    #[inline(always)]
    fn then(self, mask: u64) -> Self {
        Self(mask, self.0)
    }

    /// The bytes that lie `distance` after one of the mask.
    #[inline(always)]
    fn after(self, distance: u32) -> u64 {
        self.0 << distance | self.1 >> (64 - distance)
    }
}

/// What the blocks so far say about the escapes of the next.
#[derive(Default)]
struct Escapes {
    /// One if its first byte follows the backslash of an escape.
    carry: u64,
    /// The `u` of each `\u`, the `d` of each `\ud`, and the digit after that of each high surrogate.
    units: Trail,
    halves: Trail,
    highs: Trail,
}

impl Escapes {
    /// The bytes that follow the backslash of an escape. Subtracting a run of backslashes from the
    /// same run moved on by one, with every odd bit set, flips the parity of those that start on an
    /// even bit; what is left marks every second byte of each run, and the byte after an odd one.
    #[inline(always)]
    fn letters(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
        let starts = backslashes & !self.carry;
        let marks = (starts << 1 | ODD).wrapping_sub(starts) ^ ODD;
        let letters = marks ^ (backslashes | self.carry);
        self.carry = (marks & backslashes) >> 63;
        letters
    }

    /// Whether a `\u` escape, or the pair that it starts, reaches into the next block.
    #[inline(always)]
    fn has_open_unit(&self) -> bool {
        self.units.0 >> 52 != 0
    }

    /// Gives the bytes at which a `\u` escape goes wrong, and the low surrogates.
    #[inline(always)]
    fn check_units(&mut self, block: impl Block, units: u64) -> (u64, u64) {
        let units = self.units.then(units);
        let digits = units.after(1) | units.after(2) | units.after(3) | units.after(4);
        let mut wrong = digits & !block.among(&const { table(b"0123456789abcdefABCDEF") });
        let halves = self.halves.then(units.after(1) & block.among(&const { table(b"dD") }));
        let (mut highs, mut lows) = (0, 0);
        if halves.after(1) != 0 {
            highs = halves.after(1) & block.among(&const { table(b"89abAB") });
            lows = halves.after(1) & block.among(&const { table(b"cdefCDEF") });
        }
        let highs = self.highs.then(highs);
        // A pair that is cut short by the closing quote goes wrong at the backslash that it lacks.
        wrong |= (highs.after(6) ^ lows) | (highs.after(3) & !block.equal(b'\\'));
        wrong |= highs.after(4) & !units.0;
        (self.units, self.halves, self.highs) = (units, halves, highs);
        (wrong, lows)
    }
}

/// # Safety
/// As for [`Block::load`].
#[inline(always)]
unsafe fn read_string<B: Block>(text: &[u8], from: usize) -> Option<(StringEnd, bool)> {
    let (mut at, mut surplus, mut others, mut escapes) = (from, 0, 0, Escapes::default());
    loop {
        // Any padding is control characters, which end a string that has no closing quote.
        // SAFETY: the caller vouches for the processor.
        let block = unsafe { B::load_padded(text, at)? };
        let (mut quotes, backslashes, high) =
            (block.equal(b'"'), block.equal(b'\\'), block.less(0));
        let mut wrong = block.less(0x20) ^ high;
        let (mut letters, mut units, mut lows) = (0, 0, 0);
        // Once there has been an escape, a test for more in each block would be mispredicted.
        if backslashes | surplus as u64 | escapes.carry != 0 {
            letters = escapes.letters(backslashes);
            quotes &= !letters;
            units = letters & !block.among(&const { table(b"\"\\/bfnrt") });
            if units != 0 || escapes.has_open_unit() {
                let wrong_digits;
                (wrong_digits, lows) = escapes.check_units(block, units);
                wrong |= wrong_digits | units & !block.equal(b'u');
            }
        }
        let surplus_in = |inside: u64| {
            let ones = |mask: u64| (mask & inside).count_ones() as usize;
            ones(letters) + 4 * ones(units) + ones(lows)
        };
        if quotes | wrong == 0 {
            (at, surplus, others) = (at + 64, surplus + surplus_in(u64::MAX), others | high);
            continue;
        }
        let inside = quotes ^ quotes.wrapping_sub(1);
        let quote = at + quotes.trailing_zeros() as usize;
        let end = StringEnd { quote, surplus: surplus + surplus_in(inside) };
        return (wrong & inside == 0).then_some((end, others | high & inside == 0));
    }
}

#[inline]
pub(crate) fn is_utf8(text: &[u8]) -> bool {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx512::get() {
        // SAFETY: the processor has every feature that the function enables.
        return unsafe { utf8::is_utf8(text) };
    } else if x86::has_avx2::get() {
        // SAFETY: the processor has AVX2.
        return unsafe { simdutf8::basic::imp::x86::avx2::validate_utf8(text) }.is_ok();
    }
    simdutf8::basic::from_utf8(text).is_ok()
}

/// # Safety
/// As for [`Block::load`].
#[inline(always)]
unsafe fn skip_container<B: Block>(text: &[u8], mut at: usize) -> Option<usize> {
    let (mut depth, mut in_string, mut escapes) = (0, 0, Escapes::default());
    while at < text.len() {
        // SAFETY: the caller vouches for the processor.
        let block = unsafe { B::load_padded(text, at)? };
        let quotes = block.equal(b'"') & !escapes.letters(block.equal(b'\\'));
        if in_string != 0 && quotes == 0 {
            at += 64;
            continue;
        }
        // Each bit becomes the parity of the quotes up to it.
        let quoted =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes, |sum, shift| sum ^ sum << shift) ^ in_string;
        in_string = ((quoted as i64) >> 63) as u64;
        let opens = (block.equal(b'[') | block.equal(b'{')) & !quoted;
        let all_closes = (block.equal(b']') | block.equal(b'}')) & !quoted;
        let (mut closes, mut closed) = (all_closes, 0);
        while closes != 0 && all_closes.count_ones() >= depth {
            closed += 1;
            if closed >= depth + (opens & (closes ^ (closes - 1))).count_ones() {
                return Some(at + closes.trailing_zeros() as usize + 1);
            }
            closes &= closes - 1;
        }
        (at, depth) = (at + 64, (depth + opens.count_ones()).wrapping_sub(all_closes.count_ones()));
    }
    None
}

/// The state that ASCII `text` leads to from `start`, where `columns` has for each byte the state
/// that follows each of 16.
#[inline(always)]
pub(crate) fn last_state(columns: &[[u8; 16]; 128], start: u8, text: &[u8]) -> Option<u8> {
    cfg_select! {
        target_arch = "x86_64" => {
            // SAFETY: the processor has AVX2, which is all that the function enables.
            x86::has_avx2::get().then(|| unsafe { x86::last_state(columns, start, text) })?
        }
        _ => { arm::last_state(columns, start, text) }
    }
}

/// Decodes the one-letter escapes of `content` from `at` on, moving the text back to `written`. It
/// stops at a `\u`, near the end, or at once on a processor that cannot pack a vector's bytes.
#[inline]
pub(crate) fn unescape_letters(content: &mut [u8], at: &mut usize, written: &mut usize) {
    #[cfg(target_arch = "x86_64")]
    if content.len() - *at >= 64 && x86::has_avx512::get() {
        // SAFETY: the processor has every feature that the function enables.
        (*at, *written) = unsafe { x86::unescape_letters(content, *at, *written) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (content, at, written);
}

/// # Safety
/// As for [`Block::load`].
#[inline(always)]
unsafe fn read_run<B: Block>(
    text: &[u8],
    from: usize,
    set: &[u8; 16],
    takes_others: bool,
) -> usize {
    let (mut end, others) = (from, if takes_others { u64::MAX } else { 0 });
    for bytes in text.get(from..).unwrap_or_default().as_chunks().0 {
        // SAFETY: the caller vouches for the processor.
        let block = unsafe { B::load(bytes) };
        match block.among(set) | block.less(0) & others {
            u64::MAX => end += 64,
            taken => return end + taken.trailing_ones() as usize,
        }
    }
    // The last block overlaps what has been read.
    let Some(bytes) = text.last_chunk() else { return end };
    // SAFETY: as above.
    let block = unsafe { B::load(bytes) };
    let read = end.wrapping_add(64).wrapping_sub(text.len()) as u32;
    end + (block.among(set) | block.less(0) & others).unbounded_shr(read).trailing_ones() as usize
}

/// # Safety
/// As for [`Block::load`].
#[inline(always)]
unsafe fn count_continuations<B: Block>(text: &[u8]) -> Option<usize> {
    let mut count = 0;
    for bytes in text.as_chunks().0 {
        // SAFETY: the caller vouches for the processor.
        count += unsafe { B::load(bytes) }.less(-0x40).count_ones() as usize;
    }
    Some(count)
}

#[cfg(test)]
mod tests {
    use super::super::lex::Lexer;
    use super::*;

    type Reader = fn(&[u8], usize) -> Option<(StringEnd, bool)>;

    /// Every width that this processor has, not only the widest.
    fn readers() -> Vec<Reader> {
        cfg_select! {
            target_arch = "x86_64" => {
                // SAFETY: these are given out only where the processor has AVX2.
                let avx2: Reader = |text, from| unsafe { read_string::<x86::Avx2>(text, from) };
                if x86::has_avx2::get() { vec![string_end, avx2] } else { Vec::new() }
            }
            _ => { vec![string_end] }
        }
    }

    #[test]
    fn strings_end_where_the_scalar_code_says() {
        let good =
            r#"a plain_words_here \n \\ \" \/ é 语 🚀 \u00e9 \uD83D\ude80 \ud7ff \uE000 u d"#;
        let bad = r#"" \ \u \u12 \ud83d \udc00 \ud83d\u0041 \ud83d\n \ud83d\u \ud83d\ud \x \u00g0"#;
        let [good, mut bad] =
            [good, bad].map(|all| Vec::from_iter(all.split(' ').map(str::as_bytes)));
        bad.extend([&b"\n"[..], b"\0", b"\xC3", b"\x80", b"\xED\xA0\x80", b"\xF4\x90\x80\x80"]);
        let (mut rng, mut counts) = (fastrand::Rng::with_seed(1), [0; 2]);
        for _ in 0..40_000 {
            let variety = rng.usize(1..=good.len());
            let mut pieces =
                Vec::from_iter((0..rng.usize(..50)).map(|_| good[rng.usize(..variety)]));
            if rng.bool() {
                let at = if rng.bool() { pieces.len() } else { rng.usize(..=pieces.len()) };
                pieces.insert(at, bad[rng.usize(..bad.len())]);
            }
            pieces.push(if rng.u8(..20) == 0 { b"" } else { b"\"" });
            pieces.extend((0..rng.usize(..4)).map(|_| bad[rng.usize(..bad.len())]));
            let text = pieces.concat();
            let mut lexer = Lexer::new(&text, 0);
            let truth = lexer.characters().ok();
            let truth = truth.map(|()| StringEnd { quote: lexer.at, surplus: lexer.surplus });
            counts[usize::from(truth.is_some())] += 1;
            for read in readers() {
                let end = read(&text, 0)
                    .filter(|(end, is_ascii)| *is_ascii || is_utf8(&text[..end.quote]));
                assert_eq!(end.map(|(end, _)| end), truth, "{}", text.escape_ascii());
            }
        }
        assert!(counts.iter().all(|&count| count > 10_000), "{counts:?}");
    }
}
